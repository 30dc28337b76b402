/* The response that a transport sends for a request that it rejects. */
#pragma once

#include "server/exchange.h"

#include <stdio.h>

typedef struct ow_error_response {
    ow_response response;
    ow_response_header retry_after;
    char text[256];
} ow_error_response;

/* The response points into `storage`. */
static inline const ow_response *ow_error_response_init(ow_error_response *storage, int status,
                                                        const char *reason) {
    int len = snprintf(storage->text, sizeof storage->text, "%d %s: %.200s\n", status,
                       ow_status_get_reason_phrase(status).data, reason);
    storage->retry_after = (ow_response_header){.entry = {OW_STR("Retry-After"), OW_STR("1")}};
    storage->response = (ow_response){.status = status,
                                      .content_type = OW_STR("text/plain; charset=utf-8"),
                                      .body = {storage->text, (size_t)len},
                                      .headers = status == 503 ? &storage->retry_after : NULL};
    return &storage->response;
}
