/* The escapes of JSON strings. */
#pragma once

#include "base/common.h"

/* Decodes the `*len` bytes at `text` in place, stores their new length and puts a NUL after them.
 * An unpaired surrogate becomes U+FFFD. On false `*len` is the bad escape's offset. */
bool ow_json_unescape(char *text, size_t *len);
