/* Percent-encoding, and the pairs of queries and forms, as in the WHATWG URL standard.
 *
 * Decoding gives the bytes that were sent: they may hold NUL, and need not be UTF-8. Every string
 * returned is a copy with a NUL after it. */
#pragma once

#include "base/buf.h"

/* The maximum number of pairs in one query or form. */
constexpr int OW_MAX_FIELDS = 10000;

/* Appends `text` with every byte escaped but RFC 3986's unreserved ones. */
void ow_percent_encode(ow_buf *out, ow_str text);

/* A `%` without two hexadecimal digits after it is unchanged. `data` is NULL if out of memory. */
ow_str ow_percent_decode(ow_arena *arena, ow_str text, bool plus_is_space);

/* Parses application/x-www-form-urlencoded. Returns OW_OK, or else OW_BAD_INPUT for more than
 * OW_MAX_FIELDS pairs or OW_NO_MEMORY, with no pairs. */
ow_status ow_urlencoded_parse(ow_arena *arena, ow_str text, ow_entries *pairs);
