/* A request body that its action reads in chunks. The client is paused while a chunk's worth is
 * buffered, and the read timeout runs only while the action waits for data. */
#include "web/streams/reader.h"

#include "http/chunk_reader.h"
#include "web/streams/writer.h"

typedef struct ow_stream_reader {
    ow_body_sink sink;
    ow_chunk_reader chunks;
    const char *reason;
    int error_status; /* the HTTP status of a read error, or 0 */
    bool complete, sink_ready;
} ow_stream_reader;

static bool on_data(ow_body_sink *sink, ow_str chunk, bool last) {
    ow_stream_reader *self = (ow_stream_reader *)sink;
    ow_chunk_reader_append(&self->chunks, chunk);
    self->complete = last;
    if (last)
        ow_chunk_reader_wake(&self->chunks);
    return self->sink_ready =
               !self->chunks.received.failed && self->chunks.received.len < OW_HIGH_WATER / 2;
}

static void on_input_error(ow_body_sink *sink, int status, const char *reason) {
    ow_stream_reader *self = (ow_stream_reader *)sink;
    self->error_status = status;
    self->reason = reason;
    ow_chunk_reader_wake(&self->chunks);
}

static void on_read_timeout(ow_timer *timer) {
    on_input_error(&OW_CONTAINER_OF(timer, ow_stream_reader, chunks.idle_timer)->sink, 408,
                   "request read timed out (server.read_timeout_ms)");
}

bool ow_stream_reader_expect_body(ow_exchange *exchange, ow_body_policy *policy) {
    ow_request_streams *streams = ow_request_get_streams((ow_request *)exchange);
    ow_stream_reader *self = streams ? ow_arena_alloc(exchange->scope.arena, sizeof *self) : NULL;
    if (!self)
        return false;
    *self = (ow_stream_reader){.sink = {on_data, on_input_error}};
    ow_chunk_reader_init(&self->chunks, &exchange->scope);
    streams->reader = self;
    policy->sink = &self->sink;
    return true;
}

static bool is_readable(const ow_stream_reader *self) {
    return self->chunks.received.len || self->chunks.received.failed || self->complete ||
           self->error_status;
}

static ow_status await_readable(ow_stream_reader *self) {
    if (!is_readable(self) && !self->sink_ready) {
        self->sink_ready = true;
        self->sink.resume(&self->sink);
    }
    while (!is_readable(self))
        OW_TRY(ow_chunk_reader_wait(&self->chunks, self->sink.read_timeout_ms, on_read_timeout));
    return OW_OK;
}

static void record_activity(ow_request *req) {
    ow_time now = ow_clock_now();
    if (req->streams->writer)
        req->streams->writer->last_activity_at = now;
    else if (!ow_request_has_own_timeout(req))
        ow_request_set_deadline(req, ow_time_after(now, req->action->options.timeout_ms));
}

ow_status ow_read(ow_request *req, ow_str *chunk) {
    *chunk = OW_STR("");
    OW_TRY(ow_request_check_can_respond(req));
    if (!req->action->stream_body)
        return ow_request_fail(req, OW_MISUSE, "ow_read needs a route with .stream_body");
    ow_stream_reader *self = req->streams ? req->streams->reader : NULL;
    if (!self)
        return OW_OK;
    if (!ow_list_is_empty(&self->chunks.waiters))
        return ow_request_fail(req, OW_MISUSE, "ow_read: another task is already reading");
    ow_chunk_reader_release(&self->chunks);
    OW_TRY(await_readable(self));
    if (self->error_status && !self->chunks.received.len)
        return ow_reject(req, self->error_status, "%s", self->reason);

    if (self->chunks.received.failed) {
        ow_buf_free(&self->chunks.received);
        return ow_request_fail(req, OW_NO_MEMORY, "no memory to read the body");
    }
    *chunk = ow_chunk_reader_take(&self->chunks);
    if (chunk->len)
        record_activity(req);
    return OW_OK;
}
