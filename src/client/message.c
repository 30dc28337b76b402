/* What a response's status means for its request. */
#include "client/message.h"

bool ow_client_request_lists_status(const ow_client_request *request, int status) {
    bool is_listed = false;
    for (size_t i = 0; i < OW_ARRAY_SIZE(request->expected_statuses); i++)
        is_listed |= request->expected_statuses[i] == status;
    return is_listed;
}

/* A 302 or 303 is the usual response to a form that was processed. */
bool ow_client_request_is_write_redirected(const ow_client_request *request, int status) {
    return (status == 301 || status == 307 || status == 308) && !ow_method_is_safe(request->method);
}

bool ow_client_request_accepts_status(const ow_client_request *request, int status) {
    return status < 300 || request->expects_any_status ||
           ow_client_request_lists_status(request, status) ||
           (status < 400 && !ow_client_request_is_write_redirected(request, status));
}

/* 520 and 524 are Cloudflare's. */
bool ow_is_gateway_failure(int status) {
    return status == 502 || status == 504 || status == 520 || status == 524;
}
