/* The response on an HTTP/2 stream. Its body is not copied until the client's windows and the
 * connection's output buffer can take a frame. */
#include "server/h2/internal.h"

#include "http/date.h"
#include "server/error_response.h"
#include "server/file_body_source.h"

enum {
    LOW_WATER = OW_HIGH_WATER / 2,
    MIN_CREDITED_FRAME_SIZE = 256, /* smaller frames that a client forces earn no credit */
    FRAMES_PER_DATA = 4,           /* covers a WINDOW_UPDATE for each window, and a PING */
    MAX_FRAME_SIZE = 16384,
};

/* The write timeout applies only to a stream with output pending. Even END_STREAM needs an open
 * window. */
static void update_write_deadline(h2_request *request) {
    h2_connection *connection = request->connection;
    bool has_more = request->unsent.len || request->output != H2_OUTPUT_OPEN;
    int64_t ms = has_more ? get_h2_options(connection)->write_timeout_ms : OW_NO_TIMEOUT;
    ow_h2_set_deadline(connection, &request->deadline, ow_time_after(ow_clock_now(), ms));
}

static ssize_t get_data_frame_length(nghttp2_session *, int32_t, uint8_t *, size_t max_length,
                                     uint32_t *flags, nghttp2_data_source *source, void *) {
    h2_request *request = source->ptr;
    size_t len = OW_MIN(max_length, request->unsent.len);
    if (!len && request->output == H2_OUTPUT_ABORTED) /* which resets it with INTERNAL_ERROR */
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (!len && request->output == H2_OUTPUT_OPEN)
        return NGHTTP2_ERR_DEFERRED;
    *flags = NGHTTP2_DATA_FLAG_NO_COPY;
    if (len == request->unsent.len && request->output == H2_OUTPUT_COMPLETE)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)len;
}

int ow_h2_on_send_data(nghttp2_session *, nghttp2_frame *, const uint8_t *frame_head, size_t len,
                       nghttp2_data_source *source, void *) {
    h2_request *request = source->ptr;
    h2_connection *connection = request->connection;
    int result = ow_h2_send_data(&connection->h2, frame_head, (ow_str){request->unsent.data, len});
    request->unsent = ow_str_skip(request->unsent, len);
    if (len >= MIN_CREDITED_FRAME_SIZE || !request->unsent.len)
        add_frame_credit(connection, FRAMES_PER_DATA);
    if (!request->unsent.len) {
        request->unsent = OW_STR("");
        ow_buf_free(&request->output_buffer);
    }
    connection->last_data_sent_at = ow_clock_now();
    update_write_deadline(request);
    if (request->unsent.len < LOW_WATER)
        ow_body_writer_notify_writable(&request->writer);
    return result;
}

static void resume_data(h2_request *request) {
    int result = nghttp2_session_resume_data(get_session(request), request->id);
    ow_h2_on_submitted(&request->connection->h2, result);
}

static bool write_chunk(ow_body_writer *writer, ow_str chunk) {
    h2_request *request = OW_CONTAINER_OF(writer, h2_request, writer);
    ow_buf *output_buffer = &request->output_buffer;
    size_t unsent_length = request->unsent.len;
    if (unsent_length && output_buffer->len > unsent_length)
        memmove(output_buffer->data, request->unsent.data, unsent_length);
    output_buffer->len = unsent_length;
    ow_buf_add(output_buffer, chunk);
    request->unsent = output_buffer->failed ? OW_STR("") : ow_buf_as_str(output_buffer);
    if (output_buffer->failed)
        request->output = H2_OUTPUT_ABORTED;
    if (!unsent_length)
        update_write_deadline(request);
    resume_data(request);
    return !output_buffer->failed && request->unsent.len < LOW_WATER;
}

static void end_body(ow_body_writer *writer, bool complete) {
    h2_request *request = OW_CONTAINER_OF(writer, h2_request, writer);
    if (request->output == H2_OUTPUT_OPEN)
        request->output = complete ? H2_OUTPUT_COMPLETE : H2_OUTPUT_ABORTED;
    ow_h2_close_body(request, 400, "the response is complete");
    if (!request->unsent.len)
        update_write_deadline(request);
    resume_data(request);
}

/* A literal name in lower case, which nghttp2 need not copy. */
static nghttp2_nv make_static_field(ow_str name, ow_str value) {
    nghttp2_nv field = ow_h2_make_field(name, value);
    field.flags = NGHTTP2_NV_FLAG_NO_COPY_NAME;
    return field;
}

/* RFC 9218's default is one response after another, so a long one would block the others. */
static int set_incremental_priority(const h2_request *request) {
    static const nghttp2_extpri incremental = {NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
    if (ow_headers_find(request->exchange->request.headers, "priority"))
        return 0;
    return nghttp2_session_change_extpri_stream_priority(get_session(request), request->id,
                                                         &incremental, 0);
}

static void submit_response(h2_request *request, const ow_response *response, bool with_body) {
    char status[OW_DECIMAL_SIZE], length[OW_DECIMAL_SIZE];
    nghttp2_nv standard_fields[4] = {
        make_static_field(OW_STR(":status"), ow_decimal_write(status, (uint64_t)response->status)),
        make_static_field(OW_STR("date"), ow_date_now())};
    size_t count = 2;
    if (response->content_type.len)
        standard_fields[count++] =
            make_static_field(OW_STR("content-type"), ow_str_trim(response->content_type));
    if (ow_status_has_body(response->status) &&
        ow_response_get_length(response) != OW_UNKNOWN_LENGTH)
        standard_fields[count++] = make_static_field(
            OW_STR("content-length"), ow_decimal_write(length, ow_response_get_length(response)));
    ow_buf fields = {0};
    ow_buf_add(&fields, (ow_str){(const char *)standard_fields, count * sizeof *standard_fields});
    for (const ow_response_header *header = response->headers; header; header = header->next)
        ow_h2_add_header(&fields, header->entry.name, header->entry.value);

    const nghttp2_data_provider body = {.source.ptr = request,
                                        .read_callback = get_data_frame_length};
    int result = fields.failed ? NGHTTP2_ERR_NOMEM
                               : nghttp2_submit_response(get_session(request), request->id,
                                                         (const nghttp2_nv *)(void *)fields.data,
                                                         fields.len / sizeof(nghttp2_nv),
                                                         with_body ? &body : NULL);
    ow_h2_on_submitted(&request->connection->h2, result);
    ow_buf_free(&fields);
    if (with_body && ow_response_get_length(response) > MAX_FRAME_SIZE)
        ow_h2_on_submitted(&request->connection->h2, set_incremental_priority(request));
}

static bool may_have_body(const h2_request *request, const ow_response *response) {
    return ow_status_has_body(response->status) &&
           strcmp(request->exchange->request.method, "HEAD") != 0;
}

static void send_buffered_response(h2_request *request, const ow_response *response) {
    bool with_body = response->body.len && may_have_body(request, response);
    request->unsent = with_body ? response->body : OW_STR("");
    submit_response(request, response, with_body);
    update_write_deadline(request);
    ow_h2_close_body(request, 400, "the response is complete");
}

static void send_streamed_response(h2_request *request, ow_body_source *source) {
    static const ow_body_writer_kind kind = {write_chunk, end_body};
    request->unsent = OW_STR("");
    request->output = H2_OUTPUT_OPEN;
    /* the handler may still read the body, and 100 cannot follow the head */
    ow_h2_send_continue(request);
    submit_response(request, &request->exchange->response, true);
    ow_body_writer_open(&request->writer, &kind, source, request->exchange);
}

void ow_h2_respond(ow_server_transport *transport, ow_exchange *exchange) {
    h2_request *request = OW_CONTAINER_OF(transport, h2_request, transport);
    const ow_response *response = &exchange->response;
    request->stage = H2_RESPONDING;
    ow_poll_coalescer_record_latency(&ow_current.loop->coalescer,
                                     ow_clock_now() - exchange->arrived_at);
    if (response->status == 101)
        ow_h2_request_reset(request, NGHTTP2_HTTP_1_1_REQUIRED, OW_CANCELLED);
    else if (!ow_file_body_source_install(exchange))
        ow_h2_request_reset(request, NGHTTP2_INTERNAL_ERROR, OW_CANCELLED);
    else if (response->source && may_have_body(request, response))
        send_streamed_response(request, response->source);
    else
        send_buffered_response(request, response);
    if (response->source && request->output != H2_OUTPUT_OPEN)
        ow_body_source_abort(response->source,
                             request->stage == H2_ABORTED ? OW_CANCELLED : OW_CLOSED);
}

void ow_h2_reject_request(h2_request *request, int status, const char *reason) {
    ow_scope *scope = &request->exchange->scope;
    ow_error_response *error_response = ow_arena_alloc(scope->arena, sizeof *error_response);
    if (!error_response) {
        ow_h2_request_reset(request, NGHTTP2_REFUSED_STREAM, OW_CANCELLED);
        return;
    }
    request->stage = H2_RESPONDING;
    send_buffered_response(request, ow_error_response_init(error_response, status, reason));
    ow_exchange_record_rejection(request->connection->server_loop->server, request->exchange,
                                 status, reason);
    ow_scope_close(scope);
}
