/* Text for HTML. */
#pragma once

#include "base/buf.h"

/* Appends `text` so that it stays text, between tags and in an attribute with either quote. */
void ow_buf_add_html(ow_buf *out, ow_str text);

/* How a value is written, according to its HTML context. */
typedef enum ow_html_escape : uint8_t {
    OW_ESCAPE_NONE,
    OW_ESCAPE_TEXT,
    OW_ESCAPE_FIRST_TEXT, /* at the start of a textarea or pre, where browsers drop a newline */
    OW_ESCAPE_URL_PART,   /* percent-encoded */
    OW_ESCAPE_URL,        /* relative, http, https, mailto or tel; or else `#unsafe-url` */
    OW_ESCAPE_CSS,        /* one number, word or colour; or else `unsafe` */
} ow_html_escape;

/* For a URL or a part of one, `out` must end with as much of the attribute as precedes `text`. */
void ow_buf_add_html_as(ow_buf *out, ow_str text, ow_html_escape escape);

static inline bool ow_is_scheme_char(char c) {
    return ow_is_alnum(c) || ow_is_one_of(c, "+-.");
}
