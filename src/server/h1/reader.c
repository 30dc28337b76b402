/* Reading a connection's next request: its head, the decision on its body, and its body. */
#include "server/h1/internal.h"

enum {
    MAX_DISCARDED_BODY_SIZE = 64 * 1024, /* read and discarded, to keep the connection */
    MAX_PIPELINED_BURST = 32, /* pipelined requests that run ahead of other connections' */
};

static void start_handling(connection *self) {
    ow_exchange *exchange = self->exchange;
    ow_connection_set_state(self, HANDLING, OW_NO_TIMEOUT);
    ow_exchange_start(self->server_loop, exchange, &self->transport,
                      self->pipelined_count++ % MAX_PIPELINED_BURST);
}

void ow_connection_send_continue(connection *self) {
    if (self->continue_pending)
        ow_buf_add(ow_stream_get_output(&self->stream), OW_STR("HTTP/1.1 100 Continue\r\n\r\n"));
    self->continue_pending = false;
}

void ow_connection_abort_body(connection *self, int status, const char *reason) {
    ow_body_receiver_close(&self->receiver, status, reason);
    self->sink_ready = self->continue_pending = false;
    self->next_action = NEXT_LINGER;
}

/* For a body that must be complete before the exchange starts. */
static void apply_receive_result(connection *self, ow_receive_result result) {
    if (result.action == OW_RECEIVE_REJECT) {
        ow_connection_reject_request(self, result.error_status, result.reason);
    } else if (result.action == OW_RECEIVE_PAUSE) {
        ow_connection_set_state(self, AWAITING_SINK, OW_NO_TIMEOUT);
        ow_stream_set_paused(&self->stream, true);
    } else if (result.action == OW_RECEIVE_START) {
        start_handling(self);
    } else {
        ow_connection_send_continue(self);
        ow_connection_set_state(self, READING_BODY, get_options(self)->read_timeout_ms);
    }
}

static void apply_streaming_result(connection *self, ow_receive_result result) {
    if (result.action == OW_RECEIVE_REJECT)
        ow_connection_abort_body(self, result.error_status, result.reason);
    else if (result.action != OW_RECEIVE_READ)
        self->sink_ready = false;
}

static void on_sink_resumed(ow_body_sink *sink) {
    connection *self = OW_CONTAINER_OF(sink->transport, connection, transport);
    if (ow_body_receiver_is_streaming(&self->receiver)) {
        self->sink_ready = true;
        ow_connection_send_continue(self);
        ow_connection_schedule_input(self);
    } else if (self->state == AWAITING_SINK || sink->error_status) {
        bool complete = self->reader.state == OW_H1_BETWEEN_MESSAGES;
        apply_receive_result(self, ow_body_receiver_on_resume(&self->receiver, complete));
        if (self->state == READING_BODY || self->state == HANDLING)
            ow_connection_process_input(self);
    }
}

void ow_connection_open_tunnel(connection *self, ow_body_sink *sink) {
    ow_connection_abort_body(self, 400, "the protocol was switched");
    self->receiver = (ow_body_receiver){.sink = sink, .max_body = SIZE_MAX};
    sink->transport = &self->transport;
    sink->resume = on_sink_resumed;
}

static void begin_body(connection *self, const ow_message_framing *framing, ow_body_policy policy) {
    uint64_t length = framing->chunked ? OW_UNKNOWN_LENGTH : framing->length;
    self->continue_pending = framing->expects_continue;
    apply_receive_result(self, ow_body_receiver_begin(&self->receiver, self->server_loop->server,
                                                      self->exchange, length, policy,
                                                      &self->transport, on_sink_resumed));
}

static void route_request(connection *self, const ow_message_framing *framing) {
    const ow_service *service = self->server_loop->server->service;
    ow_body_policy policy = service->route(service, self->exchange);
    self->http_1_0 = framing->http_1_0;
    self->exchange->request.can_upgrade = !framing->http_1_0;
    self->next_action = framing->keep_alive ? NEXT_KEEP_ALIVE : NEXT_CLOSE;

    if (!framing->chunked && !framing->length) {
        ow_h1_reset(&self->reader);
        start_handling(self);
    } else if (!policy.accepts_body &&
               (framing->chunked || framing->expects_continue ||
                framing->length > OW_MIN(policy.max_body, MAX_DISCARDED_BODY_SIZE))) {
        self->next_action = NEXT_LINGER;
        start_handling(self);
    } else {
        begin_body(self, framing, policy);
    }
}

static void begin_request(connection *self, ow_str head) {
    ow_exchange *exchange = self->exchange = ow_exchange_open(self->server_loop);
    if (!exchange) {
        ow_connection_reject_request(self, 503, ow_status_message(OW_NO_MEMORY));
        return;
    }
    exchange->peer = ow_peer_ref(self->peer);
    self->has_served = true;

    ow_message_framing framing;
    const char *reason = NULL;
    int error_status = 0;
    if (ow_h1_parse_head(&self->reader, head, false, exchange->scope.arena, &exchange->request,
                         &framing) == OW_H1_ERROR)
        ow_connection_reject_request(self, self->reader.error_status, self->reader.reason);
    else if ((error_status = ow_exchange_split_target(exchange, &reason)))
        ow_connection_reject_request(self, error_status, reason);
    else
        route_request(self, &framing);
}

/* HTTP/2's preface counts only as the first bytes of a plain connection. With TLS, ALPN decides. */
OW_COLD static void reject_or_switch_to_h2(connection *self, ow_str rest) {
    if (self->reader.saw_h2_preface && get_options(self)->http2 && !self->has_served &&
        !self->server_loop->server->tls)
        ow_connection_switch_to_h2(self, rest);
    else
        ow_connection_reject_request(self, self->reader.error_status, self->reader.reason);
}

static void read_head(connection *self, ow_str *input) {
    ow_str head;
    ow_h1_result result =
        ow_h1_read_head(&self->reader, HTTP_REQUEST, get_options(self)->max_head, input, &head);
    if (result == OW_H1_DONE)
        begin_request(self, head);
    else if (result == OW_H1_ERROR)
        reject_or_switch_to_h2(self, *input);
    else if (self->state == IDLE && self->reader.state == OW_H1_IN_HEAD)
        ow_connection_set_state(self, READING_HEAD, get_options(self)->read_timeout_ms);
}

static ow_receive_result read_body(connection *self, ow_str *input, bool *progress) {
    ow_str chunk = *input;
    ow_h1_result result = OW_H1_NEED_MORE;
    if (self->tunnel)
        *input = ow_str_skip(*input, input->len);
    else
        result = ow_h1_read_body(&self->reader, input, &chunk);
    if (result == OW_H1_ERROR)
        return (ow_receive_result){OW_RECEIVE_REJECT, self->reader.error_status,
                                   self->reader.reason};
    *progress = chunk.len || result == OW_H1_DONE; /* framing alone does not reset the timeout */
    if (!*progress)
        return (ow_receive_result){OW_RECEIVE_READ};
    return ow_body_receiver_feed(&self->receiver, self->exchange, chunk, result == OW_H1_DONE);
}

static void feed_body(connection *self, ow_str *input) {
    bool is_streaming = self->sink_ready, progress = true;
    ow_receive_result result = read_body(self, input, &progress);
    if (progress)
        (is_streaming ? apply_streaming_result : apply_receive_result)(self, result);
}

void ow_connection_parse_input(connection *self, ow_str *input) {
    while (input->len && (is_reading(self) || self->sink_ready)) {
        if (self->state == READING_BODY || self->sink_ready)
            feed_body(self, input);
        else
            read_head(self, input);
    }
}
