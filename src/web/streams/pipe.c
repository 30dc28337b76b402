/* Forwarding an upstream's response to the client. */
#include "async/sync/wait_queue.h"
#include "client/call.h"
#include "net/splice.h"
#include "web/streams/writer.h"

/* The body cannot be interpreted without these headers. */
static const char *const always_forwarded[] = {"Content-Encoding", "Content-Range",
                                               "Content-Language", "Content-Disposition"};

static bool is_in_list(ow_str name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count && names[i]; i++)
        if (ow_str_equal_nocase(name, ow_str_of(names[i])))
            return true;
    return false;
}

/* RFC 9110, section 7.6.1. */
static bool is_hop_by_hop(ow_str name, ow_entries headers) {
    for (size_t i = 0; i < headers.count; i++) {
        if (!ow_str_equal_nocase(headers.items[i].name, OW_STR("Connection")))
            continue;
        for (ow_str list = headers.items[i].value, element;
             ow_header_take_element(&list, &element);)
            if (ow_str_equal_nocase(element, name))
                return true;
    }
    return ow_is_hop_by_hop_header(name);
}

/* Most headers have one value, so the action's header overrides the upstream's. */
static bool is_overridden(ow_str name, const ow_response_header *action_headers) {
    while (action_headers && !ow_str_equal_nocase(action_headers->entry.name, name))
        action_headers = action_headers->next;
    return action_headers && !is_in_list(name, (const char *const[]){"Set-Cookie", "Vary"}, 2);
}

static ow_status forward_headers(ow_request *req, ow_entries headers,
                                 const ow_pipe_options *options) {
    const ow_response_header *action_headers = req->exchange.response.headers;
    for (size_t i = headers.count; i--;) { /* response headers are sent newest first */
        const ow_entry *header = &headers.items[i];
        bool should_forward =
            is_in_list(header->name, always_forwarded, OW_ARRAY_SIZE(always_forwarded)) ||
            is_in_list(header->name, options->pass, OW_ARRAY_SIZE(options->pass));
        if (should_forward && !is_hop_by_hop(header->name, headers) &&
            !is_overridden(header->name, action_headers))
            OW_TRY(ow_add_header(req, header->name.data, header->value.data));
    }
    if (ow_headers_find(headers, "Content-Encoding"))
        OW_TRY(ow_add_header(req, "Vary", "Accept-Encoding"));
    return OW_OK;
}

static bool is_head_passthrough(const ow_request *req, const ow_http_call *call) {
    int status = call->response->message.status;
    return !strcmp(req->exchange.request.method, "HEAD") && !strcmp(call->request.method, "HEAD") &&
           ow_status_has_body(status) && status != 205;
}

/* Between two plaintext sockets, splice(2) can move a body of known length. */
typedef struct {
    ow_stream *from, *to;
    uint64_t max_length;
} splice_pair;

static bool find_splice_pair(ow_stream_writer *writer, const ow_response_stream *body,
                             splice_pair *found) {
    found->from = ow_response_stream_get_splice_source(body, &found->max_length);
    found->to = ow_body_source_get_splice_stream(&writer->source);
    return found->from && found->to && !writer->unsent.len &&
           found->max_length < writer->source.length - writer->source.written;
}

static ow_status splice_body(ow_stream_writer *writer, ow_response_stream *body) {
    for (splice_pair pair; find_splice_pair(writer, body, &pair);) {
        if (ow_stream_get_unsent_size(pair.to)) {
            ow_stream_set_paused(pair.from, true);
            ow_body_source_pause(&writer->source);
            OW_TRY(ow_wait_queue_wait(&writer->waiters));
            continue;
        }
        ow_io io = ow_splice(pair.from, pair.to, pair.max_length);
        if (io.result != OW_IO_DONE && io.result != OW_IO_WANTS_READ)
            break;
        ow_body_source_add_written(&writer->source, io.count);
        writer->last_activity_at = ow_clock_now();
        OW_TRY(ow_response_stream_skip(body, io.count));
    }
    return OW_OK;
}

static ow_status copy_body(ow_stream_writer *writer, ow_response_stream *body) {
    for (;;) {
        ow_str chunk = OW_STR("");
        OW_TRY(ow_response_stream_read(body, &chunk));
        if (!chunk.len)
            return OW_OK;
        splice_pair pair;
        /* More buffered input would prevent the splice. */
        if (find_splice_pair(writer, body, &pair))
            ow_stream_set_paused(pair.from, true);
        OW_TRY(ow_write(writer->req, chunk));
        OW_TRY(splice_body(writer, body));
    }
}

static ow_status forward_response(ow_request *req, ow_future *future,
                                  const ow_pipe_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    ow_http_call *call = (ow_http_call *)future;
    ow_response_stream *body = ow_http_call_get_stream(call);
    const ow_message *response = &call->response->message;
    if (response->status > 599 || (response->status == 205 && (body || response->body.len)))
        return ow_fail(OW_BAD_REPLY, "ow_pipe: invalid upstream response with status %d",
                       response->status);
    const char *type =
        options->content_type ? options->content_type : ow_result_header(future, "Content-Type");
    OW_TRY(forward_headers(req, response->headers, options));
    if (!body && !is_head_passthrough(req, call))
        return type || response->body.len
                   ? ow_send_bytes(req, response->body, .status = response->status,
                                   .content_type = type)
                   : ow_send_status(req, response->status);

    /* The call's idle timeout must expire before the stream's. */
    int64_t idle_ms = body ? body->idle_ms : 0;
    bool has_longer_timeout = idle_ms == OW_NO_TIMEOUT || idle_ms > OW_STREAM_IDLE_MS;
    OW_TRY(ow_start_stream(req, .status = response->status, .content_type = type,
                           .length = ow_headers_get_content_length(response->headers, 0),
                           .idle_ms = has_longer_timeout ? idle_ms : 0,
                           .endless = options->endless));
    if (!body)
        return OW_OK;
    ow_stream_writer *writer = req->streams->writer;
    writer->upstream_body = &body->future;
    ow_status status = copy_body(writer, body);
    writer->upstream_body = NULL;
    if (status != OW_OK && writer->state == OW_WRITER_OPEN)
        return ow_request_fail(req, status, ow_error());
    return writer->state == OW_WRITER_OPEN ? OW_OK
                                           : ow_scope_get_outcome(ow_current.scope, OW_CLOSED);
}

ow_status ow_pipe_with(ow_request *req, ow_future *call, const ow_pipe_options *options) {
    OW_TRY(ow_http_call_await_head(call, "ow_pipe"));
    ow_scope *scope = call->scope; /* which another task may close meanwhile */
    ow_scope_ref(scope);
    ow_status status = forward_response(req, call, options);
    ow_close_reply(call);
    ow_scope_unref(scope);
    return status;
}
