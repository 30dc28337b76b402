/* Sealing bytes into a cookie's value, in the format that docs/sessions.md gives. Any thread. */
#pragma once

#include "base/buf.h"

typedef struct ow_session_payload {
    int64_t expires_ms; /* since 1970 */
    ow_str content;
} ow_session_payload;

/* The value for the cookie `name`; or NULL if memory or OpenSSL failed. */
const char *ow_session_seal(ow_arena *arena, ow_str key, ow_str name, ow_session_payload payload);

/* OW_OK; OW_BAD_INPUT unless `value` was sealed with this key and name; or OW_NO_MEMORY. The expiry
 * is the caller's to check. */
ow_status ow_session_unseal(ow_arena *arena, ow_str key, ow_str name, ow_str value,
                            ow_session_payload *payload);
