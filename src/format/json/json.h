/* JSON for the framework's own use: reading and writing that involve no scope. */
#pragma once

#include "base/buf.h"

#include <outwait/json.h>

typedef struct ow_json_error {
    const char *reason; /* static */
    size_t offset;      /* SIZE_MAX if unknown */
} ow_json_error;

/* Parses `text` into `arena`. Returns OW_OK, or else OW_BAD_INPUT or OW_NO_MEMORY with `*value`
 * NULL and `*error` set. `text` needs no padding, and need not outlive the call. */
ow_status ow_json_read(ow_arena *arena, ow_str text, ow_json **value, ow_json_error *error);

/* Appends `value`. Returns OW_OK, OW_NO_MEMORY, or OW_MISUSE for a value that is cyclic or nests
 * deeper than OW_JSON_MAX_DEPTH. A failure may leave part of the value in `out`. */
ow_status ow_json_append(ow_buf *out, const ow_json *value);

/* Makes `*value` last as long as `arena`, copying it if necessary. Fails as ow_json_append does. */
ow_status ow_json_copy_to_arena(ow_arena *arena, ow_json **value);
