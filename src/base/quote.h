/* Text in JSON's string syntax. Whatever the input, the output is valid UTF-8: each byte that is
 * not becomes U+FFFD. */
#pragma once

#include "base/buf.h"

/* A JSON string with its quotes. Escapes `"`, `\`, the C0 controls and DEL. */
void ow_buf_add_quoted(ow_buf *out, ow_str text);

/* The inside of a JSON string, for a log or a terminal. Also escapes what could break a line or
 * disguise one there: the C1 controls, U+2028, U+2029 and the bidirectional overrides. */
void ow_buf_add_escaped(ow_buf *out, ow_str text);

/* As ow_buf_add_escaped, but leaves `"` and `\` alone: for prose, which nothing will unescape. */
void ow_buf_add_printable(ow_buf *out, ow_str text);

/* Whether ow_buf_add_printable would leave `text` as it is. */
bool ow_str_is_printable(ow_str text);
