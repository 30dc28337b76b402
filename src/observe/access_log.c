/* A line has no query, header or body, since any of those may hold a secret. */
#include "observe/access_log.h"

#include "base/log/log.h"
#include "http/trace_context.h"
#include "web/pipeline/request.h"

#include <outwait/peer.h>

static void on_finished(ow_request_observer *, const ow_request *req, ow_time now) {
    const ow_exchange *exchange = &req->exchange;
    ow_log_field fields[8], *next = fields;
    if (*exchange->request.method)
        *next++ = ow_field("method", exchange->request.method);
    if (exchange->request.target.len)
        *next++ = ow_field("path", exchange->request.target);
    if (*exchange->scope.name)
        *next++ = ow_field("route", exchange->scope.name);
    if (req->pipeline.client_disconnected) {
        *next++ = ow_field("abandoned", (bool)true);
    } else if (req->pipeline.step == OW_STEP_RECEIVING) {
        *next++ = ow_field("status", exchange->response.status);
        *next++ = ow_field("refused", (bool)true);
    } else {
        uint64_t length = ow_response_get_length(&exchange->response);
        bool has_body = ow_status_has_body(exchange->response.status) &&
                        strcmp(exchange->request.method, "HEAD") != 0;
        *next++ = ow_field("status", exchange->response.status);
        if (length != OW_UNKNOWN_LENGTH)
            *next++ = ow_field("bytes", has_body ? length : 0);
    }
    *next++ = ow_field("duration_us", (now - exchange->arrived_at) / 1000);
    *next++ = ow_field("client", ow_client_address((ow_request *)req));
    char trace_id[OW_TRACE_ID_SIZE];
    if (exchange->scope.trace)
        *next++ = ow_field("trace", ow_trace_id_write(trace_id, &exchange->scope.trace->context));
    ow_log_write_access(exchange->scope.request_id, fields, (size_t)(next - fields));
}

void ow_access_log_configure(ow_request_observer *observer, ow_web_service *web_service) {
    if (!ow_config_get_bool(web_service->config, "log.access", false,
                            "Write a line for each request, and send its id in X-Request-Id"))
        return;
    *observer = (ow_request_observer){.on_finished = on_finished};
    ow_web_service_add_observer(web_service, observer);
    web_service->sends_request_id = true;
}
