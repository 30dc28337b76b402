/* HTTP/1.1 for the client: the transport, and its messages as bytes. */
#pragma once

#include "client/attempt.h"

/* Its context is this loop's ow_connection_pool_shard of a connection pool. */
extern const ow_http_transport ow_h1_transport;

void ow_h1_write_request_head(const ow_attempt *attempt, ow_buf *out);

typedef enum ow_h1_progress {
    OW_H1_RESPONSE_PARTIAL,
    OW_H1_RESPONSE_COMPLETE, /* the caller finishes the attempt */
    OW_H1_RESPONSE_FAILED,   /* the attempt must not be touched */
    OW_H1_RESPONSE_408,      /* only with `stops_at_408`; the rest of it is not read */
} ow_h1_progress;

/* Parses the response's next bytes into the attempt, and leaves in `input` those that follow it. */
ow_h1_progress ow_h1_read_response(ow_attempt *attempt, ow_str *input, bool stops_at_408);
