/* A server transport whose client is an HTTP call on the same loop. */
#include "testing/internal.h"

#include "server/body_receiver.h"
#include "server/file_body_source.h"
#include "server/h1/response.h"

/* Limits a streamed response, so that an endless stream fails its test before memory runs out. */
constexpr size_t MAX_STREAMED_SIZE = 256 * 1024 * 1024;

/* Allocated in the call's arena, so it is detached from the exchange when the call settles. */
typedef struct {
    ow_server_transport transport;
    ow_test_attempt state;
    ow_attempt *attempt;
    const ow_server *server;
    ow_exchange *exchange;
    ow_body_receiver receiver;
    ow_str body; /* of the request, as a single chunk */
    bool started;
    ow_body_writer writer;
    ow_buf streamed_body;
    ow_loop_callback callback;
    ow_cleanup cleanup;
} test_request;

static void detach_request(test_request *self) {
    self->state.cancel = NULL;
    ow_loop_callback_cancel(&self->callback);
    ow_body_receiver_close(&self->receiver, 400, "the request ended before it was complete");
}

static void fail_attempt(test_request *self, ow_status status) {
    ow_attempt_fail(self->attempt, status, ow_status_message(status));
}

static void deliver_response(test_request *self, const ow_response *response) {
    detach_request(self);
    ow_buf out = {0};
    ow_h1_write_response(&out, response, OW_CONNECTION_DEFAULT, false);
    ow_test_deliver_response(self->attempt, &out, response->body);
}

static void resume_source(ow_loop_callback *callback) {
    test_request *self = OW_CONTAINER_OF(callback, test_request, callback);
    if (self->streamed_body.failed || self->streamed_body.len > MAX_STREAMED_SIZE)
        fail_attempt(self, OW_REPLY_TOO_LARGE);
    else
        ow_body_writer_notify_writable(&self->writer);
}

static bool collect_chunk(ow_body_writer *writer, ow_str chunk) {
    test_request *self = OW_CONTAINER_OF(writer, test_request, writer);
    ow_buf_add(&self->streamed_body, chunk);
    ow_loop_queue_ready(&self->callback, resume_source);
    return false;
}

static void on_stream_ended(ow_body_writer *writer, bool complete) {
    test_request *self = OW_CONTAINER_OF(writer, test_request, writer);
    ow_buf body = self->streamed_body;
    ow_response response = self->exchange->response;
    response.source = NULL;
    response.body = body.len ? ow_buf_as_str(&body) : OW_STR("");
    if (complete && !body.failed) {
        deliver_response(self, &response);
    } else {
        detach_request(self);
        fail_attempt(self, body.failed ? OW_NO_MEMORY : OW_DISCONNECTED);
    }
}

static void free_streamed_body(void *self) {
    ow_buf_free(&((test_request *)self)->streamed_body);
}

ow_str ow_test_streamed(const ow_future *reply) {
    const test_request *self = reply && ow_test_is_request(reply) ? reply->data : NULL;
    ow_str text =
        self && self->streamed_body.len ? ow_buf_as_str(&self->streamed_body) : OW_STR("");
    char *copy = ow_alloc(text.len + 1, 1);
    return copy ? (ow_str){memcpy(copy, text.data, text.len), text.len} : OW_STR("");
}

static void send_response(ow_server_transport *transport, ow_exchange *exchange) {
    static const ow_body_writer_kind kind = {collect_chunk, on_stream_ended};
    test_request *self = (test_request *)transport;
    if (!ow_file_body_source_install(exchange)) {
        detach_request(self);
        fail_attempt(self, OW_NO_MEMORY);
        return;
    }
    ow_body_source *source = exchange->response.source;
    if (source && strcmp(exchange->request.method, "HEAD") != 0) {
        ow_body_writer_open(&self->writer, &kind, source, exchange);
        return;
    }
    deliver_response(self, &exchange->response);
    if (source)
        ow_body_source_abort(source, OW_CLOSED);
}

static void on_client_disconnected(ow_test_attempt *state) {
    test_request *self = OW_CONTAINER_OF(state, test_request, state);
    detach_request(self);
    if (self->writer.source)
        ow_body_writer_abort(&self->writer, OW_CANCELLED);
    else if (self->started)
        ow_exchange_on_disconnect(self->exchange);
    else
        ow_scope_close(&self->exchange->scope);
}

static void apply_receive_result(test_request *self, ow_receive_result result) {
    if (result.action == OW_RECEIVE_READ)
        result = ow_body_receiver_feed(&self->receiver, self->exchange, self->body, true);
    if (result.action == OW_RECEIVE_START) {
        self->started = true;
        self->exchange->transport = &self->transport;
        ow_loop_queue_ready(&self->exchange->callback, self->server->service->start);
    } else if (result.action == OW_RECEIVE_REJECT) {
        detach_request(self);
        ow_scope_close(&self->exchange->scope);
        ow_buf out = {0};
        ow_h1_write_error_response(&out, result.error_status, result.reason, true);
        ow_test_deliver_response(self->attempt, &out, OW_STR(""));
    }
}

static void on_sink_resumed(ow_body_sink *sink) {
    test_request *self = (test_request *)sink->transport;
    if (ow_body_receiver_is_streaming(&self->receiver))
        apply_receive_result(self, (ow_receive_result){OW_RECEIVE_READ});
    else
        apply_receive_result(self, ow_body_receiver_on_resume(&self->receiver, true));
}

static ow_receive_result route_request(test_request *self) {
    const ow_server *server = self->server;
    ow_exchange *exchange = self->exchange;
    const char *reason = NULL;
    int error_status = ow_test_read_request(self->attempt, server->options.max_head,
                                            exchange->scope.arena, &exchange->request, &reason);
    if (error_status || (error_status = ow_exchange_split_target(exchange, &reason)))
        return (ow_receive_result){OW_RECEIVE_REJECT, error_status, reason};
    ow_body_policy policy = server->service->route(server->service, exchange);
    self->body = exchange->request.body;
    if (!policy.accepts_body || !self->body.len)
        return (ow_receive_result){OW_RECEIVE_START};
    exchange->request.body = OW_STR("");
    return ow_body_receiver_begin(&self->receiver, server, exchange, self->body.len, policy,
                                  &self->transport, on_sink_resumed);
}

void ow_test_serve_app(ow_attempt *attempt, const ow_server *server, uint64_t request_id) {
    ow_future *call = attempt->request->future;
    test_request *self = ow_arena_alloc(call->scope->arena, sizeof *self);
    ow_exchange *exchange = self ? server->service->open(server->service) : NULL;
    if (!exchange) {
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return;
    }
    *self = (test_request){.transport.respond = send_response,
                           .state = {on_client_disconnected, ow_clock_now(), .is_sent = true},
                           .attempt = attempt,
                           .server = server,
                           .exchange = exchange};
    attempt->state = &self->state;
    exchange->arrived_at = ow_clock_read();
    exchange->scope.request_id = request_id;
    call->data = self;
    ow_scope_defer(ow_scope_get_memory_owner(call->scope), &self->cleanup, free_streamed_body,
                   self);
    apply_receive_result(self, route_request(self));
}
