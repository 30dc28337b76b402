/* The interface to simdjson: converts text to a flat list of tokens. */
#pragma once

#include "format/json/json.h"

/* A key or a value. Its first byte in the text gives its type, and a container's token is followed
 * by the tokens of its contents. */
typedef struct ow_json_token {
    uint32_t offset;
    uint32_t size; /* a scalar's bytes, with a string's quotes; a container's keys and values */
} ow_json_token;

/* Appends the tokens of `text` to `tokens`. On OW_OK the text is UTF-8 and one value, properly
 * punctuated, no deeper than OW_JSON_MAX_DEPTH and with no control character in a string. Numbers,
 * literals and escapes are for the caller to check. Sets `*error` for OW_BAD_INPUT; the other
 * failure is OW_NO_MEMORY. Any thread. */
ow_status ow_json_scan(ow_str text, ow_buf *tokens, ow_json_error *error);
