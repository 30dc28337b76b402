/* Collects a body as it arrives, decompressing it if asked, up to a limit on the result. */
#pragma once

#include "base/buf.h"

/* A zeroed buffer stores bytes without decoding. */
typedef struct ow_body_buffer {
    ow_buf bytes;
    struct ow_inflater *inflater;
    uint64_t content_length; /* from the Content-Length header, if any */
} ow_body_buffer;

/* Decodes gzip or zlib from here on. False for lack of memory. */
bool ow_body_buffer_enable_inflate(ow_body_buffer *buffer);

/* OW_OK, OW_NO_MEMORY, OW_REPLY_TOO_LARGE past `limit`, or OW_BAD_REPLY for corrupt data. */
ow_status ow_body_buffer_add(ow_body_buffer *buffer, ow_str chunk, size_t limit);

/* The buffer's unused capacity. ow_body_buffer_add does not copy a chunk that was read into it. The
 * byte after the span, which is reserved for a NUL, may be written too. */
ow_mutable_span ow_body_buffer_get_free_span(const ow_body_buffer *buffer);

/* For an inflating buffer: decodes from the front of `*input`, until it is consumed or the buffer
 * holds more than `target_size` bytes. Even an empty input may produce output. */
ow_status ow_body_buffer_decode(ow_body_buffer *buffer, ow_str *input, size_t target_size);

/* Whether compressed data has begun and not ended. */
bool ow_body_buffer_is_truncated(const ow_body_buffer *buffer);

/* Moves the body to `arena`, and frees `buffer`. OW_BAD_REPLY if compressed data is truncated. */
ow_status ow_body_buffer_finish(ow_body_buffer *buffer, ow_arena *arena, ow_str *body);

void ow_body_buffer_free(ow_body_buffer *buffer);
