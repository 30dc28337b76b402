/* A call: the future that a program holds, with its request and its final response.
 *
 * request_builder.c makes the request, call.c sends it and settles the future, redirect.c follows
 * redirects, and result.c reads the result. message.h has the steps below it. */
#pragma once

#include "client/response_stream.h"
#include "client/upstream/dispatch.h"

typedef struct ow_http_call ow_http_call;

/* A protocol on top of HTTP, whose response body says how the call went. */
typedef struct ow_call_decoder {
    /* Sets the `json` of the call's response and settles its future, now or later. */
    void (*decode)(ow_http_call *call);
    void (*add_span_attributes)(const ow_http_call *call, struct ow_span_attributes *out);
} ow_call_decoder;

struct ow_http_call {
    ow_future future;
    ow_client_request request;
    ow_dispatch dispatch;
    ow_client_response *response;   /* NULL unless the program may read one */
    const ow_call_decoder *decoder; /* or NULL */
};

/* A call whose request has `streams_response`. */
typedef struct ow_streaming_call {
    ow_http_call call;
    ow_response_stream stream;
} ow_streaming_call;

extern const ow_future_kind ow_http_call_kind;

/* What ow_call does with the pending call that it has allocated. */
void ow_http_call_send(ow_http_call *call, const ow_upstream *upstream, ow_target path,
                       const ow_call_options *options);

/* Sends `call->request`, and settles the future in the end. */
void ow_http_call_start(ow_http_call *call);

/* cached_call.c: as ow_http_call_start, through the cache. */
void ow_http_call_start_cached(ow_http_call *call, const ow_call_options *options);

/* The two halves of ow_http_call_start. The first sends `call->request` through the interceptors.
 * The second follows `response` if it is a redirect, or else settles the future with it. */
void ow_http_call_dispatch(ow_http_call *call, const ow_dispatch_events *events);
void ow_http_call_receive(ow_http_call *call, ow_client_response *response);

/* Whether the call is a write that a response with `status` neither confirms nor rules out. */
bool ow_http_call_is_outcome_unknown(const ow_http_call *call, int status);

/* NULL unless the call has settled at the head of a streamed response. */
static inline ow_response_stream *ow_http_call_get_stream(const ow_http_call *call) {
    return call->response && call->response->consumer ? &((ow_streaming_call *)call)->stream : NULL;
}

/* Waits for a call's head, for the public function `caller`. Unlike ow_await, it returns the
 * failure of an optional call too. Suspends. */
ow_status ow_http_call_await_head(ow_future *call, const char *caller);

/* Sets the request's origin and target from an expanded URL. */
ow_url_error ow_client_request_set_url(ow_client_request *request, ow_str url);

/* Whether the request is to follow this response's Location. */
bool ow_redirect_is_followed(const ow_client_request *request, const ow_message *response);

/* Changes the request into the one that follows a redirect from `origin`, unless it fails. */
ow_url_error ow_redirect_apply(ow_client_request *request, const ow_origin *origin,
                               const ow_message *response);
