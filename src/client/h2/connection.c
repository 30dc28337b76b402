/* An HTTP/2 connection to an upstream: nghttp2's callbacks, and how it ends. */
#include "client/h2/internal.h"

#include <stdlib.h>

enum {
    /* It is replenished as bytes arrive, so a response that is not being read blocks no other. */
    CONNECTION_WINDOW = 16 * 1024 * 1024,
    IDLE_BEFORE_PING_MS = 1000, /* after which a cancelled attempt causes a PING */
};

static h2_connection *get_connection(void *h2) {
    return OW_CONTAINER_OF(h2, h2_connection, h2);
}

static h2_stream *get_stream(nghttp2_session *session, int32_t id) {
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_begin_headers(nghttp2_session *, const nghttp2_frame *, void *h2) {
    h2_connection *self = get_connection(h2);
    ow_h2_headers_free(&self->headers);
    self->head_size = 0;
    self->status = 0;
    return 0;
}

OW_COLD static int reject_head(h2_stream *stream) {
    if (stream)
        ow_attempt_failf(stream->attempt, OW_REPLY_TOO_LARGE,
                         "the response headers exceed %zu bytes or %d fields", OW_MAX_RESPONSE_HEAD,
                         OW_MAX_HEADERS);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t, void *h2) {
    h2_connection *self = get_connection(h2);
    ow_str text = {(const char *)value, value_len};
    int64_t status = 0;
    self->head_size += name_len + value_len;
    if (self->head_size > OW_MAX_RESPONSE_HEAD || self->headers.count == OW_MAX_HEADERS)
        return reject_head(get_stream(session, frame->hd.stream_id));
    if (name[0] != ':')
        ow_h2_headers_add(&self->headers, (ow_str){(const char *)name, name_len}, text);
    else if (ow_str_to_int(text, &status)) /* nghttp2 lets only three digits of :status through */
        self->status = (int)status;
    return 0;
}

static int on_data_chunk(nghttp2_session *session, uint8_t, int32_t id, const uint8_t *data,
                         size_t len, void *h2) {
    h2_stream *stream = get_stream(session, id);
    ow_h2_on_submitted(h2, nghttp2_session_consume_connection(session, len));
    if (stream)
        ow_h2_stream_on_data(stream, (ow_str){(const char *)data, len});
    return 0;
}

/* The later streams were not processed, and go back in their order. If none was, they are left to
 * count as refused, so that a server cannot have one resent for ever. */
static void receive_goaway(h2_connection *self, int32_t last_id) {
    while (last_id && self->stream_count) {
        h2_stream *newest = h2_stream_at(self->streams.prev);
        if (newest->id <= last_id || newest->attempt->response)
            break;
        ow_h2_stream_requeue(newest);
    }
    ow_multiplexer_wake(self->owner);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *h2) {
    h2_connection *self = get_connection(h2);
    h2_stream *stream = get_stream(session, frame->hd.stream_id);
    bool is_last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS && stream) {
        ow_h2_stream_on_headers(stream, is_last);
    } else if (frame->hd.type == NGHTTP2_DATA && stream && is_last) {
        ow_h2_stream_on_end(stream);
    } else if (frame->hd.type == NGHTTP2_GOAWAY) {
        receive_goaway(self, frame->goaway.last_stream_id);
    } else if (frame->hd.type == NGHTTP2_SETTINGS) {
        self->has_settings = true;
        ow_multiplexer_wake(self->owner);
    }
    return 0;
}

static int on_frame_not_sent(nghttp2_session *session, const nghttp2_frame *frame, int error,
                             void *) {
    h2_stream *stream = get_stream(session, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_HEADERS && error == NGHTTP2_ERR_FRAME_SIZE_ERROR) {
        ow_h2_stream_requeue(stream); /* so that it counts as unsent */
        ow_attempt_fail(stream->attempt, OW_BAD_INPUT,
                        "the request headers are too large for HTTP/2");
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *) {
    h2_stream *stream = get_stream(session, id);
    if (stream)
        ow_h2_stream_on_reset(stream, code);
    return 0;
}

static void set_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
}

OW_COLD static void fail_opening(h2_connection *self, ow_status status, const char *reason) {
    ow_buf text = {0};
    ow_buf_add(&text, OW_STR("starting HTTP/2 with "));
    ow_buf_add_address(&text, &self->address);
    ow_buf_printf(&text, " failed: %s", reason);
    self->owner->opening = NULL;
    ow_multiplexer_fail_unassigned(self->owner, status == OW_NO_MEMORY ? status : OW_CONNECT_FAILED,
                                   text.failed ? reason : text.data);
    ow_buf_free(&text);
}

void ow_h2_connection_close(h2_connection *self, ow_status status, const char *reason) {
    ow_list_remove(&self->link);
    self->owner->endpoint->connection_count--;
    ow_h2_free(&self->h2);
    ow_h2_headers_free(&self->headers);
    ow_stream_close(&self->stream);
    if (self == self->owner->opening)
        fail_opening(self, status, reason);
    while (self->stream_count)
        ow_h2_stream_on_connection_lost(h2_stream_at(self->streams.prev), status, reason);
}

void ow_h2_connection_ping_if_idle(h2_connection *self) {
    ow_time now = ow_clock_now();
    if (!self->h2.session || self->ping_deadline != OW_NEVER ||
        now < ow_time_after(self->last_read_at, IDLE_BEFORE_PING_MS))
        return;
    self->ping_deadline = ow_time_after(now, H2_PING_TIMEOUT_MS);
    ow_h2_on_submitted(&self->h2, nghttp2_submit_ping(self->h2.session, NGHTTP2_FLAG_NONE, NULL));
}

/* If streams are still open, nghttp2 has rejected what the server sent. */
static void on_session_closed(ow_h2 *h2, int error) {
    h2_connection *self = get_connection(h2);
    if (error == NGHTTP2_ERR_NOMEM)
        ow_h2_connection_close(self, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
    else
        ow_h2_connection_close(self, OW_BAD_REPLY,
                               self->has_settings && !self->stream_count
                                   ? "the server closed the HTTP/2 connection (GOAWAY)"
                                   : "HTTP/2 protocol error in what the server sent");
}

static void on_data(ow_stream *stream, ow_str input) {
    h2_connection *self = (h2_connection *)stream;
    self->last_read_at = ow_clock_now();
    self->ping_deadline = OW_NEVER;
    ow_h2_receive(&self->h2, input);
}

static void on_ended(ow_stream *stream, ow_status status, const char *reason) {
    ow_h2_connection_close((h2_connection *)stream, status ? status : OW_DISCONNECTED,
                           status ? reason : ow_status_message(OW_DISCONNECTED));
}

static void on_flushed(ow_stream *stream) {
    ow_h2_on_flushed(&((h2_connection *)stream)->h2);
}

static void on_closed(ow_stream *stream) {
    free(stream);
}

static bool start_session(h2_connection *self) {
    static const ow_h2_kind kind = {.set_callbacks = set_callbacks, .on_closed = on_session_closed};
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, H2_INITIAL_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, OW_MAX_RESPONSE_HEAD}};
    return ow_h2_start(&self->h2, &kind, &self->stream, settings, OW_ARRAY_SIZE(settings)) &&
           !nghttp2_session_set_local_window_size(self->h2.session, NGHTTP2_FLAG_NONE, 0,
                                                  CONNECTION_WINDOW);
}

bool ow_h2_connection_open(ow_multiplexer *owner) {
    static const ow_stream_events events = {
        .on_data = on_data, .on_ended = on_ended, .on_flushed = on_flushed, .on_closed = on_closed};
    h2_connection *self = malloc(sizeof *self);
    if (!self)
        return false;
    *self = (h2_connection){.owner = owner, .used_at = ow_clock_now(), .ping_deadline = OW_NEVER};
    if (!start_session(self) ||
        !ow_lease_detach_connection(&owner->lease, &self->stream, &events, &self->address)) {
        ow_h2_free(&self->h2);
        free(self);
        return false;
    }
    ow_list_init(&self->streams);
    ow_list_push_back(&owner->connections, &self->link);
    owner->endpoint->connection_count++;
    owner->opening = self;
    ow_stream_read_buffered(&self->stream);
    return true;
}
