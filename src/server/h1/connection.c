/* A client's HTTP/1 connection.
 *
 * It handles one request at a time, which keeps pipelined responses in order. It takes no further
 * request while too much of its output is unsent. Every state but HANDLING, which has the request's
 * deadline, has a timeout; STREAMING has one while output is unsent. */
#include "server/h1/connection.h"

#include "net/tls/session.h"
#include "server/file_body_source.h"
#include "server/h1/internal.h"
#include "server/h1/response.h"
#include "server/h2/connection.h"
#include "server/tls/context.h"

#include <stdlib.h>

enum {
    MAX_UNSENT_SIZE = 64 * 1024,
    BODY_COPY_DELAY_MS = 1000,
    MAX_BODY_COPY_SIZE = 1024 * 1024,
};

static void on_timeout(ow_timer *timer);

void ow_connection_set_state(connection *self, connection_state state, int64_t timeout_ms) {
    self->state = state;
    self->copy_timer_armed = false;
    ow_time deadline = ow_time_after(ow_clock_now(), timeout_ms);
    if (state == READING_BODY || state == AWAITING_SINK)
        deadline = OW_MIN(deadline, self->exchange->deadline);
    ow_timer_start_at(&self->timer, deadline, on_timeout);
}

/* Releases the request, in any state, and discards all input. */
static void discard_input(connection *self) {
    ow_exchange *exchange = self->exchange;
    self->exchange = NULL;
    self->sink_ready = self->continue_pending = false;
    ow_body_receiver_close(&self->receiver, 400, "the request ended before it was complete");
    ow_body_writer_abort(&self->writer, OW_CANCELLED);
    if (exchange && self->state == HANDLING)
        ow_exchange_on_disconnect(exchange);
    else if (exchange)
        ow_scope_close(&exchange->scope);
    ow_loop_callback_cancel(&self->callback);
    ow_h1_reset(&self->reader);
    ow_buf_free(&self->input_buffer);
    self->input_offset = 0;
}

static void release_body(connection *self) {
    ow_scope *body_owner = self->body_owner;
    self->body_owner = NULL;
    if (body_owner)
        ow_scope_unref(body_owner);
    if (self->file_sender)
        ow_file_sender_free(self->file_sender);
    self->file_sender = NULL;
}

void ow_connection_close(connection *self) {
    discard_input(self);
    self->state = CLOSED;
    ow_timer_stop(&self->timer);
    ow_stream_close(&self->stream);
    if (self->reset_on_close)
        self->stream.clean_shutdown = false;
    release_body(self);
}

static void enter_idle_state(connection *self) {
    ow_connection_set_state(self, IDLE,
                            ow_current.loop->stopping
                                ? self->server_loop->server->drain_idle_timeout_ms
                                : get_options(self)->idle_timeout_ms);
    ow_connection_schedule_input(self);
}

static void finish_sending(connection *self) {
    release_body(self);
    if (self->reset_on_close)
        ow_connection_set_reset_on_close(self, false);
    if (self->next_action == NEXT_KEEP_ALIVE) {
        enter_idle_state(self);
        return;
    }
    bool should_linger = self->next_action == NEXT_LINGER && !self->stream.read_ended;
    if (should_linger ||
        self->stream.shutdown_follows) /* close() with unread input would drop the corked output */
        ow_stream_shutdown_write(&self->stream);
    if (should_linger)
        ow_connection_set_state(self, LINGERING, OW_LINGER_INTERVAL_MS);
    else
        ow_connection_close(self);
}

static void wait_for_flush(connection *self) {
    int64_t ms = get_options(self)->write_timeout_ms;
    bool copy_timer_armed = self->body_owner && (ms == OW_NO_TIMEOUT || ms > BODY_COPY_DELAY_MS);
    ow_connection_set_state(self, SENDING, copy_timer_armed ? BODY_COPY_DELAY_MS : ms);
    self->copy_timer_armed = copy_timer_armed;
}

void ow_connection_flush_and_close(connection *self, response_action next_action) {
    discard_input(self);
    ow_stream_set_paused(&self->stream,
                         false); /* a client may not read until it has finished writing */
    self->next_action = next_action;
    self->stream.shutdown_follows =
        ow_stream_get_unsent_size(&self->stream) && !self->file_sender && !self->stream.tls;
    wait_for_flush(self);
    (void)ow_stream_get_output(&self->stream); /* on_flushed must run, even with nothing to send */
}

/* Discards the output appended since `checkpoint` was copied, and any failure to append it. */
static void roll_back_output(ow_buf *out, const ow_buf *checkpoint) {
    out->len = checkpoint->len;
    out->failed = checkpoint->failed;
}

/* A request whose head is invalid or timed out has no exchange yet. */
static void record_rejection(connection *self, int status, const char *reason) {
    if (!self->exchange && (self->exchange = ow_exchange_open(self->server_loop)))
        self->exchange->peer = ow_peer_ref(self->peer);
    if (self->exchange)
        ow_exchange_record_rejection(self->server_loop->server, self->exchange, status, reason);
}

void ow_connection_reject_request(connection *self, int status, const char *reason) {
    bool head_request = self->reader.method == HTTP_HEAD;
    if (self->state == HANDLING) /* only the response is lost; the request ends normally */
        ow_log_debug("response lost", ow_field("error", reason));
    else
        record_rejection(self, status, reason);
    /* First, since the error response may need the memory that this frees. */
    ow_connection_flush_and_close(self, NEXT_LINGER);
    ow_buf *out = ow_stream_get_output(&self->stream), checkpoint = *out;
    ow_h1_write_error_response(out, status, reason, !head_request);
    if (out->failed) {
        roll_back_output(out, &checkpoint);
        self->stream.borrowed_output = OW_STR(OW_H1_503_RESPONSE);
    }
}

static void on_file_sent(void *owner, ow_file_send_result result) {
    connection *self = owner;
    if (result == OW_FILE_SEND_COMPLETE) {
        finish_sending(self);
    } else if (result == OW_FILE_SEND_PARTIAL) {
        wait_for_flush(self);
        ow_stream_wait_writable(&self->stream);
    } else {
        ow_connection_close(self);
    }
}

/* False if the body cannot be sent; the head must then not be sent either. */
static bool send_body(connection *self, ow_exchange *exchange) {
    if (exchange->response.file) {
        self->file_sender = ow_file_sender_new(exchange, self->stream.watch.fd, on_file_sent, self);
        return self->file_sender != NULL;
    }
    if (ow_stream_send_body(&self->stream, exchange->response.body)) {
        self->body_owner = &exchange->scope;
        ow_scope_ref(self->body_owner);
    }
    return !self->stream.out.failed;
}

void ow_connection_abort_response(connection *self) {
    if (self->reset_on_close)
        ow_connection_close(self);
    else
        ow_connection_flush_and_close(self, NEXT_LINGER);
}

void ow_connection_end_response(connection *self) {
    if (self->next_action != NEXT_KEEP_ALIVE) {
        ow_connection_flush_and_close(self, self->next_action);
        return;
    }
    ow_loop_callback_cancel(&self->callback);
    if (self->body_owner || self->file_sender ||
        ow_stream_get_unsent_size(&self->stream) > MAX_UNSENT_SIZE)
        wait_for_flush(self);
    else
        enter_idle_state(self);
}

/* False for lack of memory. */
static bool write_head(connection *self, const ow_response *response) {
    bool has_input_after_close = self->next_action == NEXT_CLOSE && self->input_buffer.len;
    bool body_unread = self->receiver.sink != NULL;
    if (has_input_after_close || body_unread ||
        (self->next_action == NEXT_KEEP_ALIVE && ow_current.loop->stopping))
        self->next_action = NEXT_LINGER;
    ow_connection_header connection_header =
        self->http_1_0 ? OW_CONNECTION_KEEP_ALIVE : OW_CONNECTION_DEFAULT;
    if (self->next_action != NEXT_KEEP_ALIVE && !self->tunnel)
        connection_header = OW_CONNECTION_CLOSE;
    ow_h1_write_response(ow_stream_get_output(&self->stream), response, connection_header,
                         response->source && self->chunked);
    return !self->stream.out.failed;
}

/* These two return false on failure; the caller then rolls back what they appended. */
static bool send_buffered_response(connection *self, ow_exchange *exchange) {
    if (!write_head(self, &exchange->response) ||
        (self->reader.method != HTTP_HEAD && !send_body(self, exchange)))
        return false;
    ow_connection_end_response(self);
    return true;
}

static bool send_streamed_response(connection *self, ow_exchange *exchange) {
    ow_connection_prepare_writer(self, &exchange->response);
    if (!write_head(self, &exchange->response))
        return false;
    if (self->reader.method != HTTP_HEAD) {
        ow_connection_open_writer(self, exchange);
    } else {
        ow_connection_end_response(self);
        ow_body_source_abort(exchange->response.source, OW_CLOSED);
    }
    return true;
}

static void send_response(ow_server_transport *transport, ow_exchange *exchange) {
    connection *self = OW_CONTAINER_OF(transport, connection, transport);
    self->exchange = NULL;
    ow_loop_callback_cancel(&self->callback);
    ow_poll_coalescer_record_latency(&ow_current.loop->coalescer,
                                     ow_clock_now() - exchange->arrived_at);
    self->streams_file = exchange->response.file && self->stream.tls;
    if (self->streams_file && !ow_file_body_source_install(exchange)) {
        ow_connection_reject_request(self, 503, ow_status_message(OW_NO_MEMORY));
        return;
    }
    ow_body_source *source = exchange->response.source;
    ow_buf checkpoint = self->stream.out;
    if (source ? send_streamed_response(self, exchange) : send_buffered_response(self, exchange))
        return;
    roll_back_output(&self->stream.out, &checkpoint);
    ow_connection_reject_request(self, 503, "out of descriptors or memory");
    if (source)
        ow_body_source_abort(source, OW_NO_MEMORY);
}

void ow_connection_switch_to_h2(connection *self, ow_str rest) {
    if (!ow_h2_connection_adopt(self->server_loop, self->peer, &self->stream, rest)) {
        ow_connection_close(self);
        return;
    }
    discard_input(self);
    self->state = CLOSED;
    ow_timer_stop(&self->timer);
}

static void on_handshake_done(ow_stream *stream) {
    connection *self = (connection *)stream;
    if (!stream->tls)
        ow_connection_reject_request(self, 400, "this port requires TLS: use https://");
    else if (!ow_server_tls_identify(stream->tls, self->peer))
        ow_connection_close(self);
    else if (ow_tls_is_h2_negotiated(stream->tls))
        ow_connection_switch_to_h2(self, (ow_str){0});
    else if (self->state == IDLE && ow_current.loop->stopping)
        enter_idle_state(self);
}

static void on_ended(ow_stream *stream, ow_status status, const char *reason) {
    if (status == OW_TLS_FAILED)
        ow_log_debug("TLS handshake failed", ow_field("error", reason));
    if (status == OW_OK)
        ow_connection_on_eof((connection *)stream);
    else
        ow_connection_close((connection *)stream);
}

static void on_chunk_flushed(connection *self) {
    size_t unsent = ow_stream_get_unsent_size(&self->stream);
    ow_connection_set_state(self, STREAMING,
                            unsent ? get_options(self)->write_timeout_ms : OW_NO_TIMEOUT);
    if (unsent < OW_HIGH_WATER / 2)
        ow_body_writer_notify_writable(&self->writer);
}

static void on_flushed(ow_stream *stream) {
    connection *self = (connection *)stream;
    if (self->state == STREAMING)
        on_chunk_flushed(self);
    if (self->state != SENDING)
        return;
    if (ow_stream_get_unsent_size(stream))
        wait_for_flush(self);
    else if (!self->file_sender)
        finish_sending(self);
    else if (!ow_file_sender_send(self->file_sender))
        ow_connection_close(self);
}

/* A stalled client should retain only the unsent bytes, and not the request's whole arena. */
static void on_copy_timer(connection *self) {
    int64_t ms = get_options(self)->write_timeout_ms;
    ow_connection_set_state(self, SENDING, ms == OW_NO_TIMEOUT ? ms : ms - BODY_COPY_DELAY_MS);
    if (self->stream.borrowed_output.len <=
            OW_MIN(MAX_BODY_COPY_SIZE, ow_arena_get_size(self->body_owner->arena) / 2) &&
        ow_stream_copy_borrowed(&self->stream))
        release_body(self);
}

static void on_write_timeout(connection *self) {
    int64_t remaining_ms = ow_socket_get_write_time_left_ms(self->stream.watch.fd,
                                                            get_options(self)->write_timeout_ms);
    if (remaining_ms > 0) {
        ow_connection_set_state(self, self->state, remaining_ms);
        return;
    }
    ow_connection_abort_body(self, 408, "response write timed out (server.write_timeout_ms)");
    ow_body_writer_abort(&self->writer, OW_TIMEOUT);
    ow_connection_set_reset_on_close(self, true); /* frees the kernel's send buffer */
    ow_connection_close(self);
}

static void on_timeout(ow_timer *timer) {
    connection *self = OW_CONTAINER_OF(timer, connection, timer);
    if (self->state == READING_HEAD || self->state == READING_BODY)
        ow_connection_reject_request(self, 408, "request read timed out (server.read_timeout_ms)");
    else if (self->state == AWAITING_SINK)
        ow_connection_reject_request(self, 504, ow_status_message(OW_TIMEOUT));
    else if (self->state == IDLE) /* the end of a response may still be unsent */
        ow_connection_flush_and_close(self, NEXT_CLOSE);
    else if (self->copy_timer_armed)
        on_copy_timer(self);
    else if (self->state == SENDING || self->state == STREAMING)
        on_write_timeout(self);
    else if (ow_linger_extend(&self->linger))
        ow_connection_set_state(self, LINGERING, OW_LINGER_INTERVAL_MS);
    else
        ow_connection_close(self);
}

static void free_connection(connection *self) {
    atomic_fetch_sub_explicit(&self->server_loop->connection_count, 1, memory_order_relaxed);
    ow_peer_unref(self->peer);
    free(self);
}

static void on_closed(ow_stream *stream) {
    ow_list_remove(&((connection *)stream)->link);
    free_connection((connection *)stream);
    ow_scope_unref(&ow_current.loop->root_scope);
}

static void on_assigned_to_loop(ow_loop_callback *callback) {
    static const ow_stream_events events = {.on_opened = on_handshake_done,
                                            .get_read_buffer = ow_connection_get_read_buffer,
                                            .on_data = ow_connection_on_data,
                                            .on_ended = on_ended,
                                            .on_flushed = on_flushed,
                                            .on_closed = on_closed};
    connection *self = OW_CONTAINER_OF(callback, connection, callback);
    if (!ow_server_tls_start(self->server_loop->server->tls, &self->stream, &events,
                             self->stream.watch.fd)) {
        ow_h1_reject_socket(self->stream.watch.fd);
        free_connection(self);
        return;
    }
    ow_scope_ref(&ow_current.loop->root_scope);
    ow_list_push_back(&self->server_loop->connections, &self->link);
    ow_connection_set_state(self, IDLE, get_options(self)->read_timeout_ms);
}

bool ow_connection_new(ow_server_loop *server_loop, int fd, const ow_address *peer_address) {
    connection *self = calloc(1, sizeof *self);
    if (!self || !(self->peer = ow_peer_new(peer_address))) {
        free(self);
        return false;
    }
    self->stream.watch.fd = fd;
    self->transport.respond = send_response;
    self->server_loop = server_loop;
    atomic_fetch_add_explicit(&server_loop->connection_count, 1, memory_order_relaxed);
    if (server_loop->loop == ow_current.loop)
        on_assigned_to_loop(&self->callback);
    else
        ow_loop_post(server_loop->loop, &self->callback, on_assigned_to_loop);
    return true;
}

void ow_connection_drain(ow_list *link, bool force) {
    connection *self = OW_CONTAINER_OF(link, connection, link);
    if (force && self->state != CLOSED)
        ow_connection_close(self);
    else if (self->state == IDLE)
        ow_connection_set_state(self, IDLE, self->server_loop->server->drain_idle_timeout_ms);
}
