/* The lifecycle of a client's HTTP/2 connection, and its limits.
 *
 * One timer serves the connection and all its streams. Each stores only its deadline, and the
 * deadlines are scanned when the timer fires, which under steady load is seconds apart.
 *
 * A token bucket, `frame_credit`, limits floods. Every frame from the client costs one token, and
 * time and useful work refill it. So it does not matter which frame type is abused, or which side
 * resets a stream. */
#include "server/h2/connection.h"

#include "server/h2/internal.h"

#include <stdlib.h>

enum {
    STREAM_WINDOW = 256 * 1024,
    CONNECTION_WINDOW = 4 * 1024 * 1024, /* replenished at once; bounds only throughput */
    BASE_FRAME_CREDIT = 1000,
    FRAMES_PER_STREAM = 4, /* that a client may send per stream before any response */
    FRAMES_PER_RESPONSE = 8,
    MS_PER_FRAME = 10,
    HEAD_RESET_FACTOR = 4, /* a head that many times over the limit gets a reset, not 431 */
};

static void on_timer(ow_timer *timer);

void ow_h2_set_deadline(h2_connection *self, ow_time *deadline, ow_time time) {
    *deadline = time;
    if (time < ow_timer_get_deadline(&self->timer))
        ow_timer_start_at(&self->timer, time, on_timer);
}

static void set_timeout(h2_connection *self, ow_time *deadline, int64_t ms) {
    ow_h2_set_deadline(self, deadline, ow_time_after(ow_clock_now(), ms));
}

static void set_state(h2_connection *self, h2_state state, int64_t timeout_ms) {
    self->state = state;
    set_timeout(self, &self->deadline, timeout_ms);
}

/* Aborts the exchange, in any stage. A body source receives `status`. */
static void abort_request(h2_request *request, ow_status status) {
    h2_stage stage = request->stage;
    request->stage = H2_ABORTED;
    request->deadline = OW_NEVER;
    if (status == OW_TIMEOUT)
        ow_h2_close_body(request, 408, "response write timed out (server.write_timeout_ms)");
    else
        ow_h2_close_body(request, 400, "the request ended before it was complete");
    ow_body_writer_abort(&request->writer, status);
    if (stage == H2_RECEIVING)
        ow_scope_close(&request->exchange->scope);
    else if (stage == H2_HANDLING)
        ow_exchange_on_disconnect(request->exchange);
}

void ow_h2_request_reset(h2_request *request, uint32_t code, ow_status status) {
    ow_h2_reset_stream(&request->connection->h2, request->id, code);
    abort_request(request, status);
}

static void release_request(h2_request *request) {
    ow_list_remove(&request->link);
    abort_request(request, OW_CANCELLED);
    ow_buf_free(&request->output_buffer);
    ow_scope_unref(&request->exchange->scope);
}

static void end_session(h2_connection *self) {
    while (!ow_list_is_empty(&self->requests))
        release_request(OW_CONTAINER_OF(self->requests.next, h2_request, link));
    ow_h2_free(&self->h2);
    ow_h2_head_free(&self->head);
}

static void close_connection(h2_connection *self) {
    end_session(self);
    self->state = H2_CLOSED;
    ow_timer_stop(&self->timer);
    ow_stream_close(&self->stream);
}

static void on_session_closed(ow_h2 *h2, int error) {
    h2_connection *self = get_connection(h2);
    if (error)
        ow_log_debug("HTTP/2 connection failed", ow_field("error", nghttp2_strerror(error)));
    end_session(self);
    set_state(self, H2_SENDING, OW_NO_TIMEOUT);
    (void)ow_stream_get_output(&self->stream); /* on_flushed must run, even with nothing to send */
}

/* Streams that have begun are served, and then the session ends. */
static void send_goaway(h2_connection *self, uint32_t code) {
    if (self->state >= H2_DRAINING)
        return;
    set_state(self, H2_DRAINING, OW_NO_TIMEOUT);
    self->last_stream_id = nghttp2_session_get_last_proc_stream_id(self->h2.session);
    ow_h2_on_submitted(&self->h2, nghttp2_submit_goaway(self->h2.session, NGHTTP2_FLAG_NONE,
                                                        self->last_stream_id, code, NULL, 0));
}

static int64_t get_max_credit(const h2_connection *self) {
    return BASE_FRAME_CREDIT + FRAMES_PER_STREAM * (int64_t)get_h2_options(self)->max_streams;
}

static int on_begin_frame(nghttp2_session *, const nghttp2_frame_hd *, void *h2) {
    h2_connection *self = get_connection(h2);
    int64_t earned = (ow_clock_now() - self->credited_at) / (MS_PER_FRAME * OW_MS);
    self->credited_at += earned * MS_PER_FRAME * OW_MS;
    self->frame_credit = OW_MIN(self->frame_credit + earned, get_max_credit(self)) - 1;
    if (self->frame_credit < 0)
        send_goaway(self, NGHTTP2_ENHANCE_YOUR_CALM);
    if (self->frame_credit < -BASE_FRAME_CREDIT)
        self->h2.callback_error = NGHTTP2_ERR_FLOODED;
    return self->h2.callback_error ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static bool is_request_headers(const nghttp2_frame *frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *, const nghttp2_frame *frame, void *h2) {
    h2_connection *self = get_connection(h2);
    ow_h2_head_free(&self->head);
    set_timeout(self, &self->head.deadline, get_h2_options(self)->read_timeout_ms);
    self->head.id = frame->hd.stream_id;
    return 0;
}

/* Trailers have the size limit of a head, and are discarded. */
static int on_header(nghttp2_session *, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t, void *h2) {
    h2_connection *self = get_connection(h2);
    size_t limit = get_h2_options(self)->max_head;
    ow_h2_head_add(&self->head, (ow_str){(const char *)name, name_len},
                   (ow_str){(const char *)value, value_len}, limit);
    if (self->head.size / HEAD_RESET_FACTOR <= limit)
        return 0;
    ow_h2_reset_stream(&self->h2, frame->hd.stream_id, NGHTTP2_ENHANCE_YOUR_CALM);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data_chunk(nghttp2_session *session, uint8_t, int32_t id, const uint8_t *data,
                         size_t len, void *h2) {
    h2_request *request = nghttp2_session_get_stream_user_data(session, id);
    ow_h2_on_submitted(h2, nghttp2_session_consume_connection(session, len));
    if (request && request->body_state != H2_BODY_DISCARDED) {
        add_frame_credit(request->connection, 1);
        ow_h2_request_on_data(request, (ow_str){(const char *)data, len});
    }
    return 0;
}

static bool has_end_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static h2_request *get_request(nghttp2_session *session, const nghttp2_frame *frame) {
    return nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *h2) {
    h2_connection *self = get_connection(h2);
    if (is_request_headers(frame))
        ow_h2_request_begin(self, frame->hd.stream_id, has_end_stream(frame));
    else if (has_end_stream(frame) && get_request(session, frame))
        ow_h2_request_end(get_request(session, frame));
    else if (frame->hd.type == NGHTTP2_PING && frame->hd.flags & NGHTTP2_FLAG_ACK &&
             self->state == H2_GOAWAY_SENT)
        send_goaway(self, NGHTTP2_NO_ERROR);
    if (frame->hd.type == NGHTTP2_HEADERS)
        ow_h2_head_free(&self->head);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *h2) {
    h2_connection *self = get_connection(h2);
    if (has_end_stream(frame)) {
        add_frame_credit(self, FRAMES_PER_RESPONSE);
        h2_request *request = get_request(session, frame);
        if (request &&
            !request->end_stream_received) /* RFC 9113, section 8.1: the rest is not needed */
            ow_h2_reset_stream(&self->h2, request->id, NGHTTP2_NO_ERROR);
    } else if (frame->hd.type == NGHTTP2_GOAWAY && self->state == H2_GOAWAY_SENT) {
        /* The PING's ACK follows every request that the client sent before it saw the GOAWAY. If
         * both were submitted together, nghttp2 would send the PING first. */
        ow_h2_on_submitted(&self->h2, nghttp2_submit_ping(session, NGHTTP2_FLAG_NONE, NULL));
    }
    return 0;
}

static int on_frame_not_sent(nghttp2_session *session, const nghttp2_frame *frame, int error,
                             void *) {
    h2_request *request = get_request(session, frame);
    if (request && frame->hd.type == NGHTTP2_HEADERS && error == NGHTTP2_ERR_FRAME_SIZE_ERROR) {
        ow_scope_log(&request->exchange->scope, OW_LOG_ERROR,
                     "the response's headers are too large for HTTP/2", OW_MISUSE);
        ow_h2_request_reset(request, NGHTTP2_INTERNAL_ERROR, OW_CANCELLED);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t, void *h2) {
    h2_connection *self = get_connection(h2);
    h2_request *request = nghttp2_session_get_stream_user_data(session, id);
    if (id == self->head.id) /* reset during its header block */
        ow_h2_head_free(&self->head);
    if (!request)
        return 0;
    release_request(request);
    if (self->state == H2_SERVING && ow_list_is_empty(&self->requests))
        set_state(self, H2_SERVING, get_h2_options(self)->idle_timeout_ms);
    return 0;
}

static void set_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, ow_h2_on_send_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
}

/* A stream that only waits behind other streams is not stalled, if the connection is making
 * progress or its own write timeout is running. */
static bool is_stalled(const h2_request *request) {
    const h2_connection *self = request->connection;
    return nghttp2_session_get_stream_remote_window_size(self->h2.session, request->id) <= 0 ||
           (!ow_stream_get_unsent_size(&self->stream) &&
            ow_time_after(self->last_data_sent_at, get_h2_options(self)->write_timeout_ms) <=
                ow_clock_now());
}

static void on_request_timeout(h2_request *request) {
    h2_connection *self = request->connection;
    if (request->stage == H2_RECEIVING && request->body_state == H2_BODY_PAUSED)
        ow_h2_reject_request(request, 504, ow_status_message(OW_TIMEOUT));
    else if (request->stage == H2_RECEIVING)
        ow_h2_reject_request(request, 408, "request read timed out (server.read_timeout_ms)");
    else if (is_stalled(request))
        ow_h2_request_reset(request, NGHTTP2_CANCEL, OW_TIMEOUT);
    else
        set_timeout(self, &request->deadline, get_h2_options(self)->write_timeout_ms);
}

static void on_write_timeout(h2_connection *self) {
    int64_t remaining_ms = ow_socket_get_write_time_left_ms(self->stream.watch.fd,
                                                            get_h2_options(self)->write_timeout_ms);
    if (remaining_ms > 0) {
        set_timeout(self, &self->write_deadline, remaining_ms);
        return;
    }
    OW_LIST_FOR_EACH (link, &self->requests)
        abort_request(OW_CONTAINER_OF(link, h2_request, link), OW_TIMEOUT);
    ow_socket_set_reset_on_close(self->stream.watch.fd, true);
    close_connection(self);
}

/* No other frame can arrive inside a header block, so the whole connection is blocked. */
static void on_head_timeout(h2_connection *self) {
    ow_h2_on_submitted(
        &self->h2, nghttp2_session_terminate_session(self->h2.session, NGHTTP2_ENHANCE_YOUR_CALM));
}

static void on_state_timeout(h2_connection *self) {
    if (self->state == H2_LINGERING && ow_linger_extend(&self->linger))
        set_state(self, H2_LINGERING, OW_LINGER_INTERVAL_MS);
    else if (self->state == H2_LINGERING)
        close_connection(self);
    else if (self->state == H2_GOAWAY_SENT || ow_list_is_empty(&self->requests))
        send_goaway(self, NGHTTP2_NO_ERROR);
}

/* Returns whether `*deadline` has expired, and clears it if so. Otherwise keeps the timer armed for
 * it. */
static bool check_deadline(h2_connection *self, ow_time *deadline) {
    if (self->state == H2_CLOSED)
        return false;
    bool expired = *deadline <= ow_clock_now();
    ow_h2_set_deadline(self, deadline, expired ? OW_NEVER : *deadline);
    return expired;
}

static void on_timer(ow_timer *timer) {
    h2_connection *self = OW_CONTAINER_OF(timer, h2_connection, timer);
    OW_LIST_FOR_EACH (link, &self->requests)
        if (check_deadline(self, &OW_CONTAINER_OF(link, h2_request, link)->deadline))
            on_request_timeout(OW_CONTAINER_OF(link, h2_request, link));
    if (check_deadline(self, &self->head.deadline))
        on_head_timeout(self);
    if (check_deadline(self, &self->deadline))
        on_state_timeout(self);
    if (check_deadline(self, &self->write_deadline))
        on_write_timeout(self);
}

static void on_data(ow_stream *stream, ow_str input) {
    h2_connection *self = (h2_connection *)stream;
    if (self->h2.session)
        ow_h2_receive(&self->h2, input);
    else if (self->state == H2_LINGERING)
        self->linger.received_input = true;
}

/* A half-closed connection is closed, since the client could send no WINDOW_UPDATE. */
static void on_ended(ow_stream *stream, ow_status, const char *) {
    close_connection((h2_connection *)stream);
}

static void on_flushed(ow_stream *stream) {
    h2_connection *self = (h2_connection *)stream;
    if (self->state == H2_LINGERING)
        return;
    bool sent = !ow_stream_get_unsent_size(stream);
    set_timeout(self, &self->write_deadline,
                sent ? OW_NO_TIMEOUT : get_h2_options(self)->write_timeout_ms);
    ow_h2_on_flushed(&self->h2);
    if (sent && self->state == H2_SENDING) {
        ow_stream_shutdown_write(stream);
        set_state(self, H2_LINGERING, OW_LINGER_INTERVAL_MS);
    }
}

static void on_closed(ow_stream *stream) {
    h2_connection *self = (h2_connection *)stream;
    ow_list_remove(&self->link);
    atomic_fetch_sub_explicit(&self->server_loop->connection_count, 1, memory_order_relaxed);
    ow_peer_unref(self->peer);
    free(self);
    ow_scope_unref(&ow_current.loop->root_scope);
}

/* RFC 9113, section 6.8. */
static void send_shutdown_notice(h2_connection *self) {
    ow_time drain_deadline =
        ow_time_after(ow_clock_now(), self->server_loop->server->drain_idle_timeout_ms);
    if (self->state == H2_SERVING) {
        self->state = H2_GOAWAY_SENT;
        self->deadline = OW_NEVER;
        ow_h2_on_submitted(&self->h2, nghttp2_submit_shutdown_notice(self->h2.session));
    }
    if (self->state == H2_GOAWAY_SENT)
        ow_h2_set_deadline(self, &self->deadline, OW_MIN(self->deadline, drain_deadline));
}

void ow_h2_connections_drain(ow_server_loop *server_loop, bool force) {
    OW_LIST_FOR_EACH (link, &server_loop->h2_connections) {
        h2_connection *self = OW_CONTAINER_OF(link, h2_connection, link);
        if (force && self->state != H2_CLOSED)
            close_connection(self);
        else
            send_shutdown_notice(self);
    }
}

static bool start_session(h2_connection *self) {
    static const ow_h2_kind kind = {true, set_callbacks, on_session_closed};
    const ow_server_options *options = get_h2_options(self);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, options->max_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)OW_MIN(options->max_head, INT32_MAX)},
    };
    return ow_h2_start(&self->h2, &kind, &self->stream, settings, OW_ARRAY_SIZE(settings)) &&
           nghttp2_session_set_local_window_size(self->h2.session, NGHTTP2_FLAG_NONE, 0,
                                                 CONNECTION_WINDOW) == 0;
}

bool ow_h2_connection_adopt(ow_server_loop *server_loop, ow_peer *peer, ow_stream *stream,
                            ow_str rest) {
    static const ow_stream_events events = {
        .on_data = on_data, .on_ended = on_ended, .on_flushed = on_flushed, .on_closed = on_closed};
    h2_connection *self = malloc(sizeof *self);
    if (!self)
        return false;
    *self = (h2_connection){.server_loop = server_loop,
                            .head.deadline = OW_NEVER,
                            .write_deadline = OW_NEVER,
                            .credited_at = ow_clock_now(),
                            .last_stream_id = INT32_MAX};
    if (!start_session(self) || !ow_stream_take_over(&self->stream, &events, stream)) {
        ow_h2_free(&self->h2);
        free(self);
        return false;
    }
    self->peer = ow_peer_ref(peer);
    self->frame_credit = get_max_credit(self);
    ow_list_init(&self->requests);
    ow_list_push_back(&server_loop->h2_connections, &self->link);
    atomic_fetch_add_explicit(&server_loop->connection_count, 1, memory_order_relaxed);
    ow_scope_ref(&ow_current.loop->root_scope);
    set_state(self, H2_SERVING, get_h2_options(self)->read_timeout_ms);
    if (ow_current.loop->stopping)
        send_shutdown_notice(self);
    if (rest.data) {
        on_data(&self->stream, OW_STR(NGHTTP2_CLIENT_MAGIC));
        on_data(&self->stream, rest);
    }
    ow_stream_read_buffered(&self->stream);
    return true;
}
