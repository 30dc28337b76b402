/* An attempt over HTTP/2: acquire a permit, then a stream, and read the response. */
#include "client/h2/internal.h"
#include "client/request_headers.h"

constexpr int MAX_REFUSALS = 3;

static void on_permit(ow_permit *permit, const char *error) {
    h2_stream *self = OW_CONTAINER_OF(permit, h2_stream, permit);
    if (error) {
        ow_attempt_fail(self->attempt, OW_BUSY, error);
        return;
    }
    self->started_at = ow_clock_now();
    ow_list_push_back(&self->multiplexer->unassigned, &self->link);
    ow_multiplexer_wake(self->multiplexer);
}

static void start_stream(ow_attempt *attempt, void *context) {
    ow_multiplexer *multiplexer = context;
    h2_stream *self = attempt->state =
        ow_arena_alloc(ow_client_request_get_arena(attempt->request), sizeof *self);
    if (!self) {
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return;
    }
    *self = (h2_stream){.attempt = attempt, .multiplexer = multiplexer};
    ow_permit_acquire(&self->permit, multiplexer->endpoint->limiter, on_permit);
}

/* `sends_reset` is false if the server has finished with the stream too. */
static void leave_connection(h2_stream *self, bool sends_reset) {
    h2_connection *connection = self->connection;
    nghttp2_session *session = connection->h2.session;
    ow_list_remove(&self->link);
    self->connection = NULL;
    connection->stream_count--;
    connection->used_at = ow_clock_now();
    if (!session)
        return;
    (void)nghttp2_session_set_stream_user_data(session, self->id, NULL);
    if (sends_reset)
        ow_h2_reset_stream(&connection->h2, self->id, NGHTTP2_CANCEL);
}

static void release_permit(h2_stream *self) {
    if (self->started_at)
        ow_attempt_set_duration(self->attempt, self->started_at);
    ow_list_remove(&self->link);
    ow_multiplexer_wake(self->multiplexer);
    ow_permit_release(&self->permit);
}

static void cancel_stream(ow_attempt *attempt) {
    h2_stream *self = attempt->state;
    if (!self)
        return;
    if (self->connection) {
        attempt->was_in_flight = true;
        ow_h2_connection_ping_if_idle(self->connection);
        leave_connection(self, true);
    }
    release_permit(self);
}

static void consume_body(ow_attempt *attempt, size_t count) {
    const h2_stream *self = attempt->state;
    ow_h2 *h2 = &self->connection->h2;
    ow_h2_on_submitted(h2, nghttp2_session_consume_stream(h2->session, self->id, count));
}

const ow_http_transport ow_h2_transport = {
    .start = start_stream, .cancel = cancel_stream, .consume = consume_body};

/* The request */

/* nghttp2_nv, and their values, which the fields point to only once the buffer has stopped growing.
 */
typedef struct {
    ow_buf fields, values;
} request_head;

static void add_field(void *out, ow_str name, ow_str value) {
    request_head *head = out;
    size_t before = head->fields.len;
    if (!ow_str_equal_nocase(name, OW_STR("Host")))
        ow_h2_add_header(&head->fields, name, value);
    if (head->fields.len > before)
        ow_buf_add(&head->values, ow_str_trim(value));
}

static void write_head(const ow_attempt *attempt, request_head *head) {
    const ow_client_request *request = attempt->request;
    const char *host = ow_headers_find(request->headers, "Host");
    add_field(head, OW_STR(":method"), ow_str_of(request->method));
    add_field(head, OW_STR(":scheme"), attempt->origin->secure ? OW_STR("https") : OW_STR("http"));
    add_field(head, OW_STR(":authority"), host ? ow_str_of(host) : attempt->origin->authority);
    add_field(head, OW_STR(":path"), request->target);
    ow_client_request_write_headers(request, add_field, head);
    if (ow_client_request_has_length(request)) {
        size_t before = head->values.len;
        ow_buf_add_uint(&head->values, request->body.len);
        nghttp2_nv length =
            ow_h2_make_field(OW_STR("content-length"), (ow_str){NULL, head->values.len - before});
        ow_buf_add(&head->fields, (ow_str){(const char *)&length, sizeof length});
    }
}

static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *out, size_t size,
                         uint32_t *flags, nghttp2_data_source *, void *) {
    h2_stream *self = nghttp2_session_get_stream_user_data(session, id);
    if (!self)
        return NGHTTP2_ERR_DEFERRED; /* its RST_STREAM is queued */
    ow_str rest = ow_str_skip(self->attempt->request->body, self->body_sent);
    size_t len = OW_MIN(size, rest.len);
    memcpy(out, rest.data, len);
    self->body_sent += len;
    if (len == rest.len)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)len;
}

static int32_t submit_head(h2_stream *self, nghttp2_session *session, const request_head *head) {
    static const nghttp2_data_provider body = {.read_callback = read_body};
    if (head->fields.failed || head->values.failed)
        return NGHTTP2_ERR_NOMEM;
    nghttp2_nv *fields = (nghttp2_nv *)head->fields.data;
    size_t count = head->fields.len / sizeof *fields;
    uint8_t *value = (uint8_t *)head->values.data;
    for (size_t i = 0; i < count; value += fields[i++].valuelen)
        fields[i].value = value;
    return nghttp2_submit_request(session, NULL, fields, count,
                                  self->attempt->request->body.len ? &body : NULL, self);
}

void ow_h2_stream_submit(h2_stream *self, h2_connection *connection) {
    request_head head = {};
    write_head(self->attempt, &head);
    self->id = submit_head(self, connection->h2.session, &head);
    ow_buf_free(&head.fields);
    ow_buf_free(&head.values);
    if (self->id < 0) {
        ow_attempt_fail(self->attempt, OW_NO_MEMORY, nghttp2_strerror(self->id));
        return;
    }
    self->connection = connection;
    self->body_sent = 0;
    ow_list_push_back(&connection->streams, &self->link);
    connection->stream_count++;
    ow_h2_schedule_send(&connection->h2);
}

void ow_h2_stream_requeue(h2_stream *self) {
    leave_connection(self, false);
    ow_attempt_discard_response(self->attempt);
    ow_list_push_front(&self->multiplexer->unassigned, &self->link);
    ow_multiplexer_wake(self->multiplexer);
}

/* As on HTTP/1.1, the server may have closed an idle connection just as we wrote to it. */
void ow_h2_stream_on_connection_lost(h2_stream *self, ow_status status, const char *reason) {
    ow_attempt *attempt = self->attempt;
    if (status != OW_DISCONNECTED || !self->connection->has_completed_stream || self->was_resent ||
        attempt->response || !ow_client_request_is_idempotent(attempt->request)) {
        ow_attempt_fail(attempt, status, reason);
        return;
    }
    self->was_resent = true;
    attempt->is_unconfirmed = true;
    ow_h2_stream_requeue(self);
}

/* The response */

static bool receive_final_head(ow_attempt *attempt, h2_connection *connection) {
    ow_client_response *response = attempt->response;
    response->message.status = connection->status;
    if (!ow_h2_headers_finish(&connection->headers, ow_client_request_get_arena(attempt->request),
                              &response->message.headers)) {
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return false;
    }
    /* nghttp2 has checked the framing, and this finds the length and the codings. */
    (void)ow_h1_parse_framing(&response->reader, &response->message,
                              !strcmp(attempt->request->method, "HEAD"), &response->framing);
    return ow_attempt_receive_head(attempt);
}

void ow_h2_stream_on_headers(h2_stream *self, bool is_last) {
    ow_attempt *attempt = self->attempt;
    int status = self->connection->status;
    if (!ow_attempt_begin_response(attempt))
        return;
    if (!attempt->response->has_head && status < 100) { /* nghttp2 accepts any three digits */
        ow_attempt_failf(attempt, OW_BAD_REPLY, "the response status %03d is not valid", status);
        return;
    }
    bool is_final = status >= 200; /* neither interim nor trailers */
    if ((!is_final || receive_final_head(attempt, self->connection)) && is_last)
        ow_h2_stream_on_end(self);
}

void ow_h2_stream_on_data(h2_stream *self, ow_str chunk) {
    ow_attempt *attempt = self->attempt;
    if (!ow_attempt_receive_body(attempt, chunk) || attempt->response->consumer)
        return;
    consume_body(attempt, chunk.len);
    ow_h2 *h2 = &self->connection->h2;
    if (attempt->response->body_buffer.bytes.len > H2_INITIAL_WINDOW / 4) /* idempotent */
        ow_h2_on_submitted(h2, nghttp2_session_set_local_window_size(h2->session, NGHTTP2_FLAG_NONE,
                                                                     self->id, H2_LARGE_WINDOW));
}

void ow_h2_stream_on_end(h2_stream *self) {
    self->connection->has_completed_stream = true;
    leave_connection(self, self->body_sent < self->attempt->request->body.len);
    release_permit(self);
    ow_attempt_finish(self->attempt);
}

void ow_h2_stream_on_reset(h2_stream *self, uint32_t code) {
    ow_attempt *attempt = self->attempt;
    /* RFC 9113, section 8.7: the server did not process it, so any method may be sent again. */
    bool is_refused = code == NGHTTP2_REFUSED_STREAM && !attempt->response;
    if (is_refused && self->refusal_count++ < MAX_REFUSALS) {
        ow_h2_stream_requeue(self);
        return;
    }
    attempt->is_unconfirmed |= !is_refused;
    leave_connection(self, false);
    if (is_refused)
        ow_attempt_failf(attempt, OW_CONNECT_FAILED,
                         "HTTP/2 RST_STREAM with REFUSED_STREAM, %d times", MAX_REFUSALS + 1);
    else if (code == NGHTTP2_PROTOCOL_ERROR || code == NGHTTP2_FLOW_CONTROL_ERROR)
        ow_attempt_failf(attempt, OW_BAD_REPLY, "HTTP/2 stream error %s",
                         nghttp2_http2_strerror(code));
    else if (code == NGHTTP2_HTTP_1_1_REQUIRED)
        ow_attempt_failf(attempt, OW_BAD_REPLY,
                         "the server requires HTTP/1.1: set %s.protocol = http1",
                         attempt->request->options->pool.section);
    else
        ow_attempt_failf(attempt, OW_DISCONNECTED, "HTTP/2 RST_STREAM with %s",
                         nghttp2_http2_strerror(code));
}
