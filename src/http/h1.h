/* Reading HTTP/1 messages (RFC 9112), both requests and responses.
 *
 * For each message: ow_h1_read_head until it is done, ow_h1_parse_head, then ow_h1_read_body until
 * that is done. The readers take bytes from the front of `*input`, and leave what belongs to the
 * next message. After OW_H1_ERROR the connection is desynchronized and must be closed. */
#pragma once

#include "http/body_buffer.h"
#include "http/message.h"

#include <llhttp.h>

constexpr int OW_MAX_HEADERS = 256;

typedef enum ow_h1_result { OW_H1_NEED_MORE, OW_H1_DONE, OW_H1_ERROR } ow_h1_result;

typedef enum ow_h1_state : uint8_t {
    OW_H1_BETWEEN_MESSAGES,
    OW_H1_IN_HEAD,
    OW_H1_IN_SIZED_BODY,
    OW_H1_UNTIL_CLOSE,
    OW_H1_CHUNK_START,
    OW_H1_CHUNK_SIZE,
    OW_H1_CHUNK_AFTER_SIZE,
    OW_H1_CHUNK_EXTENSION,
    OW_H1_CHUNK_DATA,
    OW_H1_CHUNK_END,
    OW_H1_TRAILER_START,
    OW_H1_TRAILER_NAME,
    OW_H1_TRAILER,
} ow_h1_state;

/* A zeroed reader is ready for a message. */
typedef struct ow_h1_reader {
    struct ow_h1_partial *partial; /* a head that takes more than one read; or NULL */
    union {
        uint64_t remaining; /* of the body or of the chunk */
        const char *reason; /* after OW_H1_ERROR; static */
    };
    uint16_t error_status; /* after OW_H1_ERROR: the status that a server responds with */
    uint16_t field_count;
    uint16_t overhead; /* bytes of chunk framing since the last data */
    ow_h1_state state;
    bool after_cr;

    /* What llhttp has parsed of the start line so far. */
    uint16_t status;
    uint8_t type, method, major, minor;
    bool saw_h2_preface; /* llhttp rejected the preface; what follows stays in the input */
} ow_h1_reader;

/* What the head says about its connection and its body. */
typedef struct ow_message_framing {
    bool http_1_0;
    bool keep_alive;
    bool expects_continue;
    bool chunked, has_length;
    uint64_t length;
    uint8_t
        compression_count; /* gzip or deflate, as a transfer or (response only) content coding */
    bool transfer_compressed, unknown_content_coding;
    int64_t keep_alive_ms; /* the peer's idle timeout, or OW_NO_TIMEOUT if it gave none */
} ow_message_framing;

/* On OW_H1_DONE, `*head` is valid until the head is parsed or the reader is reset. */
ow_h1_result ow_h1_read_head(ow_h1_reader *reader, llhttp_type_t type, size_t limit, ow_str *input,
                             ow_str *head);

/* Copies the head into `arena` as `*message`, and prepares for the body. `bodiless` is for the
 * response to a HEAD request. Never OW_H1_NEED_MORE. */
ow_h1_result ow_h1_parse_head(ow_h1_reader *reader, ow_str head, bool bodiless, ow_arena *arena,
                              ow_message *message, ow_message_framing *framing);

/* Gives the next chunk of the body, which may be empty, and points into the input. Call it even
 * with no input, since a body may be empty, and then again while input is left. */
ow_h1_result ow_h1_read_body(ow_h1_reader *reader, ow_str *input, ow_str *chunk);

/* Where to read the next bytes: `default_buffer`, a part of it or, for a sized body, the free span
 * of `buffer`. Pass NULL for `buffer` unless the next chunk will be added directly to it. */
ow_mutable_span ow_h1_get_read_buffer(const ow_h1_reader *reader, const ow_body_buffer *buffer,
                                      ow_mutable_span default_buffer);

/* Frees what the reader holds, and readies it for a message. */
void ow_h1_reset(ow_h1_reader *reader);

static inline ow_h1_result ow_h1_set_error(ow_h1_reader *reader, int status, const char *reason) {
    reader->error_status = (uint16_t)status;
    reader->reason = reason;
    return OW_H1_ERROR;
}

/* Reads the headers that frame a message, for ow_h1_parse_head. */
ow_h1_result ow_h1_parse_framing(ow_h1_reader *reader, const ow_message *message, bool bodiless,
                                 ow_message_framing *framing);

/* Writes `name: value` and its line end. */
static inline void ow_h1_write_header(ow_buf *out, ow_str name, ow_str value) {
    ow_buf_add(out, name);
    ow_buf_add(out, OW_STR(": "));
    ow_buf_add(out, value);
    ow_buf_add(out, OW_STR("\r\n"));
}

static inline void ow_h1_write_length(ow_buf *out, size_t length) {
    ow_buf_add(out, OW_STR("Content-Length: "));
    ow_buf_add_uint(out, length);
    ow_buf_add(out, OW_STR("\r\n"));
}
