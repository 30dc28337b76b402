/* From the head of an HTTP/2 request to the end of its body.
 *
 * A stream's window is replenished only as its receiver consumes the bytes, so a paused sink blocks
 * only its own stream. */
#include "server/h2/internal.h"

#include "base/memory/block.h"

/* Admission control sees a request only once its body is complete, and the memory limit never
 * rejects small blocks. One such request per connection matches HTTP/1; further requests must fit
 * in server.max_memory. */
static bool is_over_memory_limit(const h2_connection *self, const ow_list *request_link) {
    bool is_only_request =
        self->requests.next == request_link && self->requests.prev == request_link;
    return !is_only_request && !ow_blocks_ensure_available(0);
}

static void consume_window(h2_request *request, size_t len) {
    if (len && !request->end_stream_received)
        ow_h2_on_submitted(&request->connection->h2,
                           nghttp2_session_consume_stream(get_session(request), request->id, len));
}

void ow_h2_close_body(h2_request *request, int status, const char *reason) {
    request->body_state = H2_BODY_DISCARDED;
    request->continue_pending = false;
    ow_loop_callback_cancel(&request->callback);
    ow_buf_free(&request->input_buffer);
    ow_body_receiver_close(&request->receiver, status, reason);
}

void ow_h2_send_continue(h2_request *request) {
    if (!request->continue_pending)
        return;
    request->continue_pending = false;
    nghttp2_nv status = ow_h2_make_field(OW_STR(":status"), OW_STR("100"));
    ow_h2_on_submitted(&request->connection->h2,
                       nghttp2_submit_headers(get_session(request), NGHTTP2_FLAG_NONE, request->id,
                                              NULL, &status, 1, NULL));
}

static void start_handling(h2_request *request) {
    request->stage = H2_HANDLING;
    request->body_state =
        ow_body_receiver_is_streaming(&request->receiver) ? H2_BODY_PAUSED : H2_BODY_DISCARDED;
    request->deadline = OW_NEVER;
    ow_exchange_start(request->connection->server_loop, request->exchange, &request->transport,
                      false);
}

/* For a body that must be complete before the exchange starts. */
static void apply_receive_result(h2_request *request, ow_receive_result result) {
    h2_connection *connection = request->connection;
    ow_time deadline = request->exchange->deadline;
    if (result.action == OW_RECEIVE_REJECT) {
        ow_h2_reject_request(request, result.error_status, result.reason);
    } else if (result.action == OW_RECEIVE_START) {
        start_handling(request);
    } else if (result.action == OW_RECEIVE_PAUSE) {
        request->body_state = H2_BODY_PAUSED;
        ow_h2_set_deadline(connection, &request->deadline, deadline);
    } else {
        request->body_state = H2_BODY_FLOWING;
        ow_h2_send_continue(request);
        ow_time read_deadline =
            ow_time_after(ow_clock_now(), get_h2_options(connection)->read_timeout_ms);
        ow_h2_set_deadline(connection, &request->deadline, OW_MIN(deadline, read_deadline));
    }
}

static void apply_streaming_result(h2_request *request, ow_receive_result result) {
    if (result.action == OW_RECEIVE_REJECT)
        ow_h2_close_body(request, result.error_status, result.reason);
    else if (result.action != OW_RECEIVE_READ && request->body_state == H2_BODY_FLOWING)
        request->body_state =
            result.action == OW_RECEIVE_PAUSE ? H2_BODY_PAUSED : H2_BODY_DISCARDED;
}

static void deliver_chunk(h2_request *request, ow_str chunk, bool last) {
    bool is_streaming = request->stage != H2_RECEIVING;
    request->body_delivered = last;
    consume_window(request, chunk.len);
    (is_streaming ? apply_streaming_result : apply_receive_result)(
        request, ow_body_receiver_feed(&request->receiver, request->exchange, chunk, last));
}

static void deliver_buffered_input(ow_loop_callback *callback) {
    h2_request *request = OW_CONTAINER_OF(callback, h2_request, callback);
    if (request->body_state != H2_BODY_FLOWING ||
        (!request->input_buffer.len && !request->end_stream_received))
        return;
    ow_buf input_buffer =
        request->input_buffer; /* moved out, since a rejection would free it during delivery */
    request->input_buffer = (ow_buf){0};
    ow_str rest = input_buffer.len ? ow_buf_as_str(&input_buffer) : OW_STR("");
    do {
        ow_str chunk = {rest.data, OW_MIN(rest.len, OW_HIGH_WATER)};
        rest = ow_str_skip(rest, chunk.len);
        deliver_chunk(request, chunk, request->end_stream_received && !rest.len);
    } while (rest.len && request->body_state == H2_BODY_FLOWING);
    if (rest.len && request->body_state == H2_BODY_PAUSED) {
        input_buffer.len = rest.len;
        memmove(input_buffer.data, rest.data, rest.len);
        request->input_buffer = input_buffer;
    } else {
        ow_buf_free(&input_buffer);
    }
}

void ow_h2_request_on_data(h2_request *request, ow_str chunk) {
    bool is_streaming = request->stage != H2_RECEIVING;
    bool has_memory = is_streaming || !is_over_memory_limit(request->connection, &request->link);
    if (has_memory && request->body_state == H2_BODY_FLOWING && !request->input_buffer.len) {
        deliver_chunk(request, chunk, false);
        return;
    }
    if (has_memory)
        ow_buf_add(&request->input_buffer, chunk);
    if (!has_memory || request->input_buffer.failed)
        (is_streaming ? ow_h2_close_body : ow_h2_reject_request)(request, 503,
                                                                 ow_status_message(OW_NO_MEMORY));
}

void ow_h2_request_end(h2_request *request) {
    request->end_stream_received = true;
    request->continue_pending = false;
    deliver_buffered_input(&request->callback);
}

static void on_sink_resumed(ow_body_sink *sink) {
    h2_request *request = OW_CONTAINER_OF(sink->transport, h2_request, transport);
    if (ow_body_receiver_is_streaming(&request->receiver)) {
        request->body_state = H2_BODY_FLOWING;
        ow_h2_send_continue(request);
    } else if (request->body_state == H2_BODY_PAUSED || sink->error_status) {
        apply_receive_result(
            request, ow_body_receiver_on_resume(&request->receiver, request->body_delivered));
    }
    if (request->body_state == H2_BODY_FLOWING)
        ow_loop_queue_internal(&request->callback, deliver_buffered_input);
}

static void begin_body(h2_request *request, ow_body_policy policy) {
    ow_exchange *exchange = request->exchange;
    ow_entries headers = exchange->request.headers;
    ow_expectation expectation =
        ow_expectation_parse(ow_str_or_empty(ow_headers_find(headers, "expect")));
    if (expectation == OW_EXPECT_UNSUPPORTED) {
        ow_h2_reject_request(request, 417, OW_EXPECT_ERROR);
        return;
    }
    request->continue_pending = expectation == OW_EXPECT_CONTINUE;
    uint64_t length = ow_headers_get_content_length(headers, OW_UNKNOWN_LENGTH);
    apply_receive_result(request, ow_body_receiver_begin(&request->receiver,
                                                         request->connection->server_loop->server,
                                                         exchange, length, policy,
                                                         &request->transport, on_sink_resumed));
}

static void route_request(h2_request *request) {
    const ow_service *service = request->connection->server_loop->server->service;
    ow_body_policy policy = service->route(service, request->exchange);
    if (request->end_stream_received || !policy.accepts_body)
        start_handling(request);
    else
        begin_body(request, policy);
}

static h2_request *request_new(h2_connection *self, int32_t id, bool end_stream) {
    ow_exchange *exchange = ow_exchange_open(self->server_loop);
    if (!exchange)
        return NULL;
    h2_request *request = ow_arena_alloc(exchange->scope.arena, sizeof *request);
    if (!request) {
        ow_scope_close(&exchange->scope);
        return NULL;
    }
    *request = (h2_request){.transport = {ow_h2_respond},
                            .connection = self,
                            .exchange = exchange,
                            .deadline = OW_NEVER,
                            .id = id,
                            .end_stream_received = end_stream};
    exchange->peer = ow_peer_ref(self->peer);
    ow_scope_ref(&exchange->scope);
    ow_list_push_back(&self->requests, &request->link);
    nghttp2_session_set_stream_user_data(self->h2.session, id, request);
    return request;
}

/* A reset frees a stream's slot, but a request with an unsafe method runs to completion. Every
 * exchange references the peer, so `ref_count` counts them. Finished exchanges are excluded, even
 * if a background job keeps them alive. */
static bool has_too_many_exchanges(const h2_connection *self) {
    return self->peer->ref_count - self->peer->finished_count >
           2 * (size_t)get_h2_options(self)->max_streams;
}

void ow_h2_request_begin(h2_connection *self, int32_t id, bool end_stream) {
    bool accepted = id <= self->last_stream_id && !has_too_many_exchanges(self) &&
                    !is_over_memory_limit(self, &self->requests);
    h2_request *request = accepted ? request_new(self, id, end_stream) : NULL;
    if (!request) {
        ow_h2_reset_stream(&self->h2, id, NGHTTP2_REFUSED_STREAM);
        return;
    }
    ow_receive_result result =
        ow_h2_head_finish(&self->head, request->exchange, get_h2_options(self)->max_head);
    if (result.action == OW_RECEIVE_REJECT)
        ow_h2_reject_request(request, result.error_status, result.reason);
    else
        route_request(request);
}
