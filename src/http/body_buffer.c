/* Buffers a body. New allocations are proportional to the bytes received, never to the declared
 * Content-Length. */
#include "http/body_buffer.h"

#include "base/memory/block.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

/* A small body's capacity may be this multiple of the bytes received; a large body only doubles. */
enum { SMALL_GROWTH_FACTOR = 8 };
enum { AUTO_DETECT_HEADER = 32, INFLATE_CHUNK_SIZE = 16 * 1024 };

typedef struct ow_inflater {
    z_stream stream;
    size_t received; /* limited too, since empty blocks can go on for ever */
    bool in_member;  /* a member has begun and not ended */
} ow_inflater;

bool ow_body_buffer_enable_inflate(ow_body_buffer *buffer) {
    ow_inflater *inflater = calloc(1, sizeof *inflater);
    if (!inflater || inflateInit2(&inflater->stream, MAX_WBITS + AUTO_DETECT_HEADER) != Z_OK) {
        free(inflater);
        return false;
    }
    buffer->inflater = inflater;
    return true;
}

static ow_status inflate_step(ow_inflater *inflater, ow_buf *bytes) {
    z_stream *stream = &inflater->stream;
    stream->next_out = (Bytef *)ow_buf_reserve(bytes, INFLATE_CHUNK_SIZE);
    stream->avail_out = INFLATE_CHUNK_SIZE;
    if (!stream->next_out)
        return OW_NO_MEMORY;
    int result = inflate(stream, Z_NO_FLUSH);
    bytes->len += INFLATE_CHUNK_SIZE - stream->avail_out;
    inflater->in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END) /* RFC 1952, section 2.2: more members may follow */
        result = inflateReset(stream);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return OW_OK;
    return result == Z_MEM_ERROR ? OW_NO_MEMORY : OW_BAD_REPLY;
}

ow_status ow_body_buffer_decode(ow_body_buffer *buffer, ow_str *input, size_t target_size) {
    ow_inflater *inflater = buffer->inflater;
    z_stream *stream = &inflater->stream;
    stream->next_in = (const Bytef *)input->data;
    stream->avail_in = (uInt)input->len;
    while ((stream->avail_in || (inflater->in_member && !stream->avail_out)) &&
           buffer->bytes.len <= target_size)
        OW_TRY(inflate_step(inflater, &buffer->bytes));
    *input = (ow_str){(const char *)stream->next_in, stream->avail_in};
    return OW_OK;
}

bool ow_body_buffer_is_truncated(const ow_body_buffer *buffer) {
    return buffer->inflater && buffer->inflater->in_member;
}

/* If a body is both corrupt and too large, the error that comes first is reported. */
static ow_status add_compressed(ow_body_buffer *buffer, ow_str chunk, size_t limit) {
    ow_str allowed = {chunk.data, OW_MIN(chunk.len, limit - buffer->inflater->received)};
    bool all_allowed = allowed.len == chunk.len;
    buffer->inflater->received += allowed.len;
    ow_status status = ow_body_buffer_decode(buffer, &allowed, limit);
    bool too_large = buffer->bytes.len > limit || (status == OW_OK && !all_allowed);
    return too_large ? OW_REPLY_TOO_LARGE : status;
}

/* Grows directly to `content_length`, to avoid repeated copies, once enough bytes have been
 * received or a block of that size is cached. */
static void reserve_content_length(ow_body_buffer *buffer, size_t needed) {
    uint64_t content_length = buffer->content_length;
    if (content_length < needed || content_length < buffer->bytes.cap)
        return;
    size_t max_capacity = OW_MAX(2 * needed, SMALL_GROWTH_FACTOR * OW_MIN(needed, OW_BLOCK_SMALL));
    bool is_within_growth = needed >= buffer->bytes.cap && content_length <= max_capacity;
    if (is_within_growth || (needed >= OW_BLOCK_SMALL && content_length < OW_BLOCK_MAX &&
                             ow_block_is_cached(content_length + 1)))
        (void)ow_buf_grow_to(&buffer->bytes, content_length + 1);
}

ow_mutable_span ow_body_buffer_get_free_span(const ow_body_buffer *buffer) {
    const ow_buf *bytes = &buffer->bytes;
    if (buffer->inflater || !bytes->data)
        return (ow_mutable_span){0};
    return (ow_mutable_span){bytes->data + bytes->len, bytes->cap - bytes->len - 1};
}

ow_status ow_body_buffer_add(ow_body_buffer *buffer, ow_str chunk, size_t limit) {
    if (!chunk.len)
        return OW_OK;
    if (buffer->inflater)
        return add_compressed(buffer, chunk, limit);
    if (chunk.len > limit - buffer->bytes.len)
        return OW_REPLY_TOO_LARGE;
    if (chunk.data == ow_body_buffer_get_free_span(buffer).data) {
        buffer->bytes.len += chunk.len;
        reserve_content_length(buffer, buffer->bytes.len);
    } else {
        reserve_content_length(buffer, buffer->bytes.len + chunk.len);
        ow_buf_add(&buffer->bytes, chunk);
    }
    return buffer->bytes.failed ? OW_NO_MEMORY : OW_OK;
}

ow_status ow_body_buffer_finish(ow_body_buffer *buffer, ow_arena *arena, ow_str *body) {
    bool is_truncated = ow_body_buffer_is_truncated(buffer);
    ow_str bytes = is_truncated ? OW_STR("") : ow_buf_finish(&buffer->bytes, arena);
    ow_body_buffer_free(buffer);
    if (!bytes.data)
        return OW_NO_MEMORY;
    *body = bytes;
    return is_truncated ? OW_BAD_REPLY : OW_OK;
}

void ow_body_buffer_free(ow_body_buffer *buffer) {
    ow_buf_free(&buffer->bytes);
    if (buffer->inflater) {
        inflateEnd(&buffer->inflater->stream);
        free(buffer->inflater);
        buffer->inflater = NULL;
    }
}
