/* The life of a call: a dispatch, another for each redirect, and then the result. */
#include "client/call.h"

#include "async/trace.h"
#include "client/interceptor.h"
#include "client/upstream/upstream.h"

static ow_http_call *get_call(ow_dispatch *dispatch) {
    return OW_CONTAINER_OF(dispatch, ow_http_call, dispatch);
}

/* Where the latest attempt went. */
static const ow_origin *get_origin(const ow_http_call *call) {
    return call->dispatch.attempt.origin ? call->dispatch.attempt.origin : call->request.origin;
}

static void stop_call(ow_future *future, ow_status reason) {
    ow_http_call *call = (ow_http_call *)future;
    if (call->dispatch.cancel)
        call->response = call->dispatch.cancel(&call->dispatch, reason);
    future->outcome_unknown = future->writes && call->dispatch.was_sent;
}

/* The query is left out, since it may hold a secret. */
static void describe_call(const ow_future *future, ow_buf *label) {
    const ow_client_request *request = &((const ow_http_call *)future)->request;
    ow_buf_printf(label, "%s ", request->method ? request->method : "a call to");
    if (request->upstream)
        ow_buf_printf(label, "%s%s", request->upstream->name, request->target.len ? " " : "");
    else
        ow_buf_add(label, request->origin ? request->origin->text : OW_STR("a URL"));
    ow_buf_add(label, ow_client_request_get_path(request));
}

/* The path of a one-off URL is left out as well, since a webhook's is its credential. */
static void add_span_attributes(const ow_future *future, ow_span_attributes *out) {
    const ow_http_call *call = (const ow_http_call *)future;
    const ow_client_request *request = &call->request;
    const ow_origin *origin = get_origin(call);
    out->operation = ow_str_of(request->method ? request->method : "HTTP");
    ow_span_attributes_add(out, "http.request.method", out->operation);
    if (origin) {
        out->target = ow_str_of(origin->host);
        ow_span_attributes_add(out, "url.scheme", origin->secure ? "https" : "http");
        ow_span_attributes_add(out, "server.address", origin->host);
        ow_span_attributes_add(out, "server.port", origin->port);
    }
    if (request->upstream) {
        out->target = ow_str_of(request->upstream->name);
        ow_span_attributes_add(out, "peer.service", out->target);
        if (request->target.len)
            ow_span_attributes_add(out, "url.path", ow_client_request_get_path(request));
    }
    if (call->decoder)
        call->decoder->add_span_attributes(call, out);
    if (call->response)
        ow_span_attributes_add(out, "http.response.status_code", call->response->message.status);
}

const ow_future_kind ow_http_call_kind = {stop_call, describe_call,
                                          .get_span_attributes = add_span_attributes};

bool ow_http_call_is_outcome_unknown(const ow_http_call *call, int status) {
    return call->future.writes && status >= 400 &&
           (call->dispatch.is_unconfirmed || ow_is_gateway_failure(status));
}

static void complete_call(ow_http_call *call, ow_client_response *response) {
    int status = response->message.status;
    call->response = response;
    call->future.outcome_unknown = ow_http_call_is_outcome_unknown(call, status);
    if (response->streaming_attempt)
        ow_response_stream_start(&((ow_streaming_call *)call)->stream, response);
    if (call->decoder)
        call->decoder->decode(call);
    else if (ow_client_request_accepts_status(&call->request, status))
        ow_future_settle(&call->future, OW_OK);
    else if (status < 400)
        ow_future_fail(
            &call->future, OW_ERROR_REPLY,
            "the response status is %d, so the write was not performed: send it to the URL in the Location header",
            status);
    else
        ow_future_fail(&call->future, OW_ERROR_REPLY, "the response status is %d", status);
}

static void follow_redirect(ow_http_call *call, const ow_message *response) {
    ow_client_request *request = &call->request;
    call->dispatch.is_unconfirmed |=
        !ow_client_request_is_write_redirected(request, response->status);
    call->future.outcome_unknown =
        call->future.writes && call->dispatch.is_unconfirmed; /* if it fails here */
    if (request->redirect_count == request->max_redirects) {
        ow_future_fail(&call->future, OW_BAD_REPLY, "too many redirects (.redirects=%d)",
                       request->max_redirects);
        return;
    }
    ow_url_error error = ow_redirect_apply(request, get_origin(call), response);
    if (error.status == OW_NO_MEMORY) {
        ow_future_fail(&call->future, OW_NO_MEMORY, "%s", error.reason);
    } else if (error.status) {
        ow_future_fail(&call->future, OW_BAD_REPLY, "the redirect's location %s", error.reason);
    } else {
        call->dispatch.keeps_endpoint = true;
        ow_http_call_start(call);
    }
}

void ow_http_call_receive(ow_http_call *call, ow_client_response *response) {
    if (call->request.max_redirects && ow_redirect_is_followed(&call->request, &response->message))
        follow_redirect(call, &response->message);
    else
        complete_call(call, response);
}

static void on_response(ow_dispatch *dispatch, ow_client_response *response) {
    ow_http_call_receive(get_call(dispatch), response);
}

static void on_failure(ow_dispatch *dispatch, ow_status status, const char *reason) {
    ow_future *future = &get_call(dispatch)->future;
    future->outcome_unknown = future->writes && dispatch->was_sent;
    ow_future_fail(future, status, "%s", reason);
}

void ow_http_call_dispatch(ow_http_call *call, const ow_dispatch_events *events) {
    const ow_upstream *upstream = call->request.upstream;
    call->dispatch.events = events;
    call->dispatch.request = &call->request;
    ow_interceptor_forward(upstream ? upstream->interceptors : NULL, &call->dispatch);
}

void ow_http_call_start(ow_http_call *call) {
    static const ow_dispatch_events events = {on_response, on_failure};
    ow_http_call_dispatch(call, &events);
}
