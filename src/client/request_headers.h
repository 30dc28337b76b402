/* The headers of a request, whichever transport carries it. */
#pragma once

#include "client/message.h"
#include "http/deadline.h"
#include "http/trace_context.h"

/* The name lasts as long as the call, and the value only until this returns. */
typedef void ow_header_writer(void *out, ow_str name, ow_str value);

/* A macro, so that each name is copied as a constant. */
#define OW_WRITE_DEFAULT_(name, value)                                                             \
    if ((value).len && !ow_client_request_has_header(request, name))                               \
    write(out, name, value)

/* Writes every header but Host and those that frame the body. The caller's own header replaces a
 * default of the same name. */
[[gnu::always_inline]] static inline void
ow_client_request_write_headers(const ow_client_request *request, ow_header_writer *write,
                                void *out) {
    /* A range counts the coded bytes (RFC 9110, section 14.1.2), and part of a gzip is no use. */
    bool is_uncompressed =
        request->streams_response || ow_client_request_has_header(request, OW_STR("Range"));
    ow_str coding = is_uncompressed ? OW_STR("identity") : OW_STR("gzip");
    OW_WRITE_DEFAULT_(OW_STR("User-Agent"), OW_STR("outwait"));
    OW_WRITE_DEFAULT_(OW_STR("Accept-Encoding"), coding);
    if (request->upstream) {
        char digits[OW_DECIMAL_SIZE];
        ow_str time_left = ow_deadline_write(
            digits, request->sends_deadline ? ow_future_get_deadline(request->future) : OW_NEVER);
        OW_WRITE_DEFAULT_(OW_DEADLINE_HEADER, time_left);
        const ow_trace *trace = request->future->scope->trace;
        if (trace && !ow_client_request_has_header(request, OW_STR("traceparent"))) {
            char parent[OW_TRACEPARENT_SIZE];
            write(out, OW_STR("traceparent"),
                  ow_traceparent_write(parent, &trace->context,
                                       ow_trace_get_span_id(request->future)));
            OW_WRITE_DEFAULT_(OW_STR("tracestate"), trace->context.state);
        }
    }
    for (size_t i = 0; i < request->headers.count; i++)
        write(out, request->headers.items[i].name, request->headers.items[i].value);
}

/* Whether the request has a Content-Length, which some servers need even if it is 0. */
static inline bool ow_client_request_has_length(const ow_client_request *request) {
    const char *method = request->method;
    return request->body.len ||
           (request->future->writes &&
            (!strcmp(method, "POST") || !strcmp(method, "PUT") || !strcmp(method, "PATCH")));
}
