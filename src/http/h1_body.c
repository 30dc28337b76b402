/* The body of an HTTP/1 message: sized, chunked, or up to the connection's close.
 *
 * llhttp rejects chunk extensions that RFC 9112, section 7.1.1 says a recipient must accept (blanks
 * around `;` and `=`, escapes in quotes), so chunks are read here. Extensions and trailers are
 * dropped. Every line must end in CRLF. */
#include "http/h1.h"

enum {
    MAX_OVERHEAD = 16 * 1024,
    FIRST_READ_SIZE = 16 * 1024,     /* body bytes read with the head must be copied */
    MAX_IN_PLACE_READ = 1024 * 1024, /* so that one fast peer cannot monopolize the loop */
};

static ow_h1_result reject_chunk(ow_h1_reader *reader) {
    return ow_h1_set_error(reader, 400, "the chunked framing is not valid");
}

static ow_h1_result set_state(ow_h1_reader *reader, ow_h1_state state) {
    reader->state = state;
    return state == OW_H1_BETWEEN_MESSAGES ? OW_H1_DONE : OW_H1_NEED_MORE;
}

static ow_h1_result end_line(ow_h1_reader *reader) {
    switch (reader->state) {
    case OW_H1_CHUNK_SIZE:
    case OW_H1_CHUNK_AFTER_SIZE:
    case OW_H1_CHUNK_EXTENSION:
        return set_state(reader, reader->remaining ? OW_H1_CHUNK_DATA : OW_H1_TRAILER_START);
    case OW_H1_CHUNK_END:
        return set_state(reader, OW_H1_CHUNK_START);
    case OW_H1_TRAILER:
        return set_state(reader, OW_H1_TRAILER_START);
    case OW_H1_TRAILER_START:
        return set_state(reader, OW_H1_BETWEEN_MESSAGES);
    default:
        return reject_chunk(reader);
    }
}

static ow_h1_result read_after_size(ow_h1_reader *reader, char c) {
    if (c == ';')
        return set_state(reader, OW_H1_CHUNK_EXTENSION);
    return c == ' ' || c == '\t' ? set_state(reader, OW_H1_CHUNK_AFTER_SIZE) : reject_chunk(reader);
}

static ow_h1_result read_size(ow_h1_reader *reader, char c) {
    int digit = ow_hex_parse_digit(c);
    if (digit < 0)
        return reader->state == OW_H1_CHUNK_SIZE ? read_after_size(reader, c)
                                                 : reject_chunk(reader);
    if (reader->remaining > INT64_MAX / 16)
        return reject_chunk(reader);
    reader->remaining = reader->remaining * 16 + (unsigned)digit;
    return set_state(reader, OW_H1_CHUNK_SIZE);
}

static ow_h1_result read_in_line(ow_h1_reader *reader, char c) {
    bool in_name = ow_is_token((ow_str){&c, 1});
    switch (reader->state) {
    case OW_H1_CHUNK_START:
    case OW_H1_CHUNK_SIZE:
        return read_size(reader, c);
    case OW_H1_CHUNK_AFTER_SIZE:
        return read_after_size(reader, c);
    case OW_H1_TRAILER_START:
        return in_name ? set_state(reader, OW_H1_TRAILER_NAME) : reject_chunk(reader);
    case OW_H1_TRAILER_NAME:
        if (c == ':')
            return set_state(reader, OW_H1_TRAILER);
        return in_name ? OW_H1_NEED_MORE : reject_chunk(reader);
    case OW_H1_CHUNK_EXTENSION:
    case OW_H1_TRAILER:
        return ow_is_header_value((ow_str){&c, 1}) ? OW_H1_NEED_MORE : reject_chunk(reader);
    default:
        return reject_chunk(reader);
    }
}

static ow_h1_result read_framing(ow_h1_reader *reader, char c) {
    if (++reader->overhead > MAX_OVERHEAD)
        return ow_h1_set_error(reader, 431, "chunk extensions or trailers are over 16 KiB");
    if (reader->after_cr) {
        reader->after_cr = false;
        return c == '\n' ? end_line(reader) : reject_chunk(reader);
    }
    reader->after_cr = c == '\r';
    return reader->after_cr ? OW_H1_NEED_MORE : read_in_line(reader, c);
}

static ow_str take_bytes(ow_str *input, uint64_t max_size) {
    ow_str chunk = {input->data, OW_MIN(input->len, max_size)};
    *input = ow_str_skip(*input, chunk.len);
    return chunk;
}

ow_h1_result ow_h1_read_body(ow_h1_reader *reader, ow_str *input, ow_str *chunk) {
    *chunk = (ow_str){0};
    if (reader->state == OW_H1_UNTIL_CLOSE) {
        *chunk = take_bytes(input, input->len);
        return OW_H1_NEED_MORE;
    }
    while (reader->state != OW_H1_IN_SIZED_BODY && reader->state != OW_H1_CHUNK_DATA) {
        if (!input->len)
            return OW_H1_NEED_MORE;
        ow_h1_result result = read_framing(reader, *take_bytes(input, 1).data);
        if (result != OW_H1_NEED_MORE)
            return result;
    }
    *chunk = take_bytes(input, reader->remaining);
    reader->remaining -= chunk->len;
    reader->overhead = 0;
    if (reader->remaining)
        return OW_H1_NEED_MORE;
    return set_state(reader,
                     reader->state == OW_H1_CHUNK_DATA ? OW_H1_CHUNK_END : OW_H1_BETWEEN_MESSAGES);
}

ow_mutable_span ow_h1_get_read_buffer(const ow_h1_reader *reader, const ow_body_buffer *buffer,
                                      ow_mutable_span default_buffer) {
    if (reader->state == OW_H1_BETWEEN_MESSAGES)
        return (ow_mutable_span){default_buffer.data, FIRST_READ_SIZE};
    if (!buffer || reader->state != OW_H1_IN_SIZED_BODY)
        return default_buffer;
    ow_mutable_span free_span = ow_body_buffer_get_free_span(buffer);
    free_span.size = OW_MIN(OW_MIN(free_span.size, MAX_IN_PLACE_READ), reader->remaining);
    if (!free_span.size || free_span.size < OW_MIN(default_buffer.size, reader->remaining))
        return default_buffer;
    /* One byte more shows whether anything follows a response, before its connection is reused. */
    free_span.size += reader->type == HTTP_RESPONSE && free_span.size == reader->remaining;
    return free_span;
}
