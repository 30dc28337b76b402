/* The request and the response that pass between the client's four steps:
 *
 *     call.h -> interceptor.h -> upstream/dispatch.h -> attempt.h -> a transport
 *
 * Each step knows only the next. A request goes down by function calls, and a response or a failure
 * comes back by the events of the step above. */
#pragma once

#include "async/future.h"
#include "client/url.h"
#include "http/body_buffer.h"
#include "http/h1.h"
#include "net/pool/pool.h"

constexpr size_t OW_MAX_RESPONSE_HEAD = 64 * 1024;

typedef enum ow_protocol { OW_PROTOCOL_AUTO, OW_PROTOCOL_HTTP1, OW_PROTOCOL_HTTP2 } ow_protocol;

/* The settings of one upstream, or of every origin of one-off URLs. */
typedef struct ow_client_options {
    ow_connection_pool_options pool; /* `tls_context` is set even where there is no TLS */
    size_t max_response_size;
    ow_protocol protocol;
    const struct ow_http_transport *transport; /* in place of HTTP/1 and HTTP/2; or NULL */
} ow_client_options;

/* It is in the call's arena, and does not change while a later step has it. */
typedef struct ow_client_request {
    const char *method;
    const ow_origin *origin; /* for an upstream, its first address */
    ow_str target;
    ow_entries headers; /* without those that request_headers.h adds */
    ow_str body;

    ow_future *future;           /* whose memory, deadline and trace it uses */
    const ow_upstream *upstream; /* NULL for a one-off URL, and once redirected to another origin */
    const ow_client_options *options;

    uint16_t expected_statuses[4];
    uint8_t max_redirects, redirect_count;
    bool expects_any_status : 1;
    bool is_read_only : 1; /* whatever its method says */
    bool is_rpc : 1;       /* a 500 carries an application's error, from a healthy server */
    bool streams_response : 1;
    bool sends_deadline : 1;
} ow_client_request;

/* It is allocated when the first byte arrives, so that a waiting call is small. */
typedef struct ow_client_response {
    ow_message message;
    ow_h1_reader reader;
    ow_message_framing framing;
    ow_body_buffer body_buffer;
    ow_json *json;
    /* Set if it is delivered at its head, while its attempt goes on to receive the body. */
    struct ow_attempt *streaming_attempt;
    struct ow_body_consumer *consumer;
    bool has_head; /* `message` has the final head */
    bool was_read; /* ow_read_reply has returned the buffered body */
} ow_client_response;

static inline ow_arena *ow_client_request_get_arena(const ow_client_request *request) {
    return request->future->scope->arena;
}

static inline bool ow_client_request_has_header(const ow_client_request *request, ow_str name) {
    return request->headers.count && ow_headers_find(request->headers, name.data);
}

static inline bool ow_client_request_is_write(const ow_client_request *request) {
    return !request->is_read_only && !ow_method_is_safe(request->method);
}

static inline bool ow_client_request_is_idempotent(const ow_client_request *request) {
    return request->is_read_only || ow_method_is_idempotent(request->method);
}

static inline ow_str ow_client_request_get_path(const ow_client_request *request) {
    ow_str target = request->target;
    return ow_str_cut(&target, '?');
}

/* Whether the caller named `status` in `.expect`. */
bool ow_client_request_lists_status(const ow_client_request *request, int status);

/* Whether a response with `status` settles the call as a success. */
bool ow_client_request_accepts_status(const ow_client_request *request, int status);

/* Whether `status` says that the request's write was not performed, and belongs at another URL. */
bool ow_client_request_is_write_redirected(const ow_client_request *request, int status);

/* Whether a gateway sent `status`, possibly after it had forwarded the request. */
bool ow_is_gateway_failure(int status);
