/* For actions on a route with .stream_body. It uses the public API alone. */
#pragma once

#include <outwait.h>

/* Streams the request body back as the response, chunk by chunk. */
static inline ow_status echo_body(ow_request *req) {
    OW_TRY(ow_start_stream(req, .content_type = "text/plain"));
    ow_str chunk;
    do {
        OW_TRY(ow_read(req, &chunk));
        OW_TRY(ow_write(req, chunk));
    } while (chunk.len);
    return OW_OK;
}
