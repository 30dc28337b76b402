/* The URLs of outbound calls: built from templates, split into origin and target, and resolved. */
#pragma once

#include "base/buf.h"

#include <outwait/client.h>

typedef struct ow_origin {
    ow_str text;      /* "https://example.com:8443", in lower case, with no default port */
    ow_str authority; /* the end of `text`, for the Host header */
    const char *host; /* with no brackets */
    uint16_t port;
    bool secure;
} ow_origin;

/* Zeroed on success. */
typedef struct ow_url_error {
    ow_status status;   /* OW_BAD_INPUT, OW_NO_MEMORY, or OW_MISUSE for an invalid template */
    const char *reason; /* static */
} ow_url_error;

#define OW_URL_OK ((ow_url_error){OW_OK, NULL})
#define OW_URL_NO_MEMORY ((ow_url_error){OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY)})

static inline ow_url_error ow_url_make_error(const char *reason) {
    return (ow_url_error){OW_BAD_INPUT, reason};
}

/* Appends `target` with its values substituted, percent-encoding characters that are invalid in a
 * URL and omitting any fragment. An allocation failure is reported only in `out->failed`. */
ow_url_error ow_url_expand(ow_buf *out, ow_target target);

/* Splits an expanded URL. `*rest` is its path and query, and may be empty. */
ow_url_error ow_url_split(ow_str url, ow_arena *arena, ow_origin *origin, ow_str *rest);

/* Appends `location`, resolved against the URL of `target` at `origin`. */
ow_url_error ow_url_resolve(ow_buf *out, const ow_origin *origin, ow_str target,
                            const char *location);
