/* A parser of multipart/form-data that takes the body in chunks of any size.
 *
 * Text fields are copied. For a file only its offset and size are recorded, so the caller must
 * store the body. Parsing takes linear time, and the result does not depend on chunk boundaries. */
#pragma once

#include "format/form/multipart_head.h"

#include <outwait/upload.h>

constexpr int OW_MAX_BOUNDARY = 200; /* RFC 2046 says 70, which some clients exceed */
constexpr size_t OW_MAX_PART_HEAD = 16 * 1024;

typedef struct ow_multipart_form {
    ow_entries fields;
    ow_upload *files; /* `offset_` is from the start of the body */
    size_t file_count;
} ow_multipart_form;

/* Why a body was rejected: an HTTP status, and a message for the client. */
typedef struct ow_multipart_error {
    int status;
    const char *reason;
} ow_multipart_error;

typedef struct ow_multipart {
    const ow_multipart_error *error; /* static; sticky */
    ow_arena *arena;
    size_t text_remaining;
    uint64_t offset; /* of the next byte */

    char delimiter[sizeof "\r\n--" - 1 + OW_MAX_BOUNDARY];
    size_t delimiter_len;
    size_t matched;         /* bytes of `delimiter` matched so far */
    uint64_t delimiter_end; /* offset after the last complete match */
    uint8_t state;

    size_t part_count;
    ow_part_head head; /* zeroed in the preamble */
    uint64_t content_start;
    ow_buf pending;       /* the headers being read, or the text field */
    ow_buf fields, files; /* arrays of ow_entry and of ow_upload */
} ow_multipart;

/* `max_text` bounds the bytes of all text fields and headers. The result is in `arena`. */
void ow_multipart_init(ow_multipart *parser, ow_arena *arena, ow_str content_type, size_t max_text);

/* Both return false once `error` is set. */
bool ow_multipart_feed(ow_multipart *parser, ow_str chunk);
bool ow_multipart_finish(ow_multipart *parser, ow_multipart_form *form);

void ow_multipart_free(ow_multipart *parser);
