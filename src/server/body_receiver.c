/* Delivers a request body to a buffer or a sink, and enforces `max_body`. */
#include "server/body_receiver.h"

#include "base/log/log.h"

void ow_exchange_record_rejection(const ow_server *server, ow_exchange *exchange, int status,
                                  const char *reason) {
    ow_log_write(OW_LOG_DEBUG, exchange->scope.request_id, "request refused",
                 OW_ARRAY_(ow_log_field, ow_field("status", status), ow_field("error", reason)));
    if (server->service->on_rejected)
        server->service->on_rejected(server->service, exchange, status);
}

OW_COLD static ow_receive_result make_rejection(ow_status status) {
    if (status == OW_NO_MEMORY)
        return (ow_receive_result){OW_RECEIVE_REJECT, 503, ow_status_message(status)};
    return (ow_receive_result){OW_RECEIVE_REJECT, 413, "the request body exceeds max_body"};
}

static ow_body_sink *detach_sink(ow_body_receiver *self) {
    ow_body_sink *sink = self->sink;
    self->sink = NULL;
    if (sink)
        sink->transport = NULL;
    return sink;
}

static ow_receive_result check_sink(ow_body_receiver *self, bool ready, bool complete) {
    if (self->sink->error_status)
        return (ow_receive_result){OW_RECEIVE_REJECT, self->sink->error_status, self->sink->reason};
    if (!ready || !complete)
        return (ow_receive_result){ready ? OW_RECEIVE_READ : OW_RECEIVE_PAUSE};
    detach_sink(self);
    return (ow_receive_result){OW_RECEIVE_START};
}

ow_receive_result ow_body_receiver_on_resume(ow_body_receiver *self, bool complete) {
    return check_sink(self, true, complete);
}

ow_receive_result ow_body_receiver_begin(ow_body_receiver *self, const ow_server *server,
                                         ow_exchange *exchange, uint64_t length,
                                         ow_body_policy policy, ow_server_transport *transport,
                                         void (*resume)(ow_body_sink *sink)) {
    if (policy.accepts_body && !server->service->expect_body(exchange, length, &policy))
        return make_rejection(OW_NO_MEMORY);
    if (length != OW_UNKNOWN_LENGTH && length > policy.max_body)
        return make_rejection(OW_REPLY_TOO_LARGE);
    self->max_body = policy.max_body;
    self->body.content_length = length;
    ow_body_sink *sink = self->sink = policy.sink;
    if (!sink)
        return (ow_receive_result){OW_RECEIVE_READ};
    sink->transport = transport;
    sink->resume = resume;
    sink->read_timeout_ms = server->options.read_timeout_ms;
    return ow_body_receiver_is_streaming(self) ? (ow_receive_result){OW_RECEIVE_START}
                                               : check_sink(self, true, false);
}

static ow_receive_result buffer_chunk(ow_body_receiver *self, ow_exchange *exchange, ow_str chunk,
                                      bool last) {
    ow_status status = ow_body_buffer_add(&self->body, chunk, self->max_body);
    if (last && status == OW_OK)
        status = ow_body_buffer_finish(&self->body, exchange->scope.arena, &exchange->request.body);
    return status == OW_OK ? (ow_receive_result){last ? OW_RECEIVE_START : OW_RECEIVE_READ}
                           : make_rejection(status);
}

ow_receive_result ow_body_receiver_feed(ow_body_receiver *self, ow_exchange *exchange, ow_str chunk,
                                        bool last) {
    ow_body_sink *sink = self->sink;
    if (!sink)
        return buffer_chunk(self, exchange, chunk, last);
    if (chunk.len > self->max_body)
        return make_rejection(OW_REPLY_TOO_LARGE);
    self->max_body -= chunk.len;
    if (!ow_body_receiver_is_streaming(self))
        return check_sink(self, sink->on_data(sink, chunk, last), last);
    if (last)
        detach_sink(self);
    bool ready = sink->on_data(sink, chunk, last); /* which may end the exchange */
    return (ow_receive_result){last ? OW_RECEIVE_DONE : ready ? OW_RECEIVE_READ : OW_RECEIVE_PAUSE};
}

void ow_body_receiver_close(ow_body_receiver *self, int status, const char *reason) {
    ow_body_buffer_free(&self->body);
    ow_body_sink *sink = detach_sink(self);
    if (sink && sink->on_error)
        sink->on_error(sink, status, reason);
}
