/* Streams of bytes, and writing to a stream of any kind. */
#include "async/sync/wait_queue.h"
#include "web/streams/writer.h"

#include <inttypes.h>

ow_status ow_start_stream_with(ow_request *req, const ow_stream_options *options) {
    static const ow_stream_writer_kind kind = {.encode = NULL};
    ow_stream_writer *self;
    OW_TRY(ow_stream_writer_new(&self, req, &kind, sizeof *self, "ow_start_stream"));
    if (options->status && (!ow_status_has_body(options->status) || options->status == 205))
        return ow_request_report_misuse(req, "ow_start_stream: status %d does not allow a body",
                                        options->status);
    self->source.length = options->length ? options->length : OW_UNKNOWN_LENGTH;
    self->idle_ms = options->idle_ms ? options->idle_ms : OW_STREAM_IDLE_MS;
    self->endless = options->endless;
    OW_TRY(ow_request_set_response(req, OW_STR(""), OW_STR("application/octet-stream"),
                                   &(ow_send_options){options->status, options->content_type}));
    return ow_stream_writer_start(self);
}

static ow_status await_written(ow_stream_writer *self, uint64_t end) {
    while (self->source.written < end || self->unsent.failed) {
        if (self->state != OW_WRITER_OPEN)
            return OW_CLOSED;
        OW_TRY(ow_wait_queue_wait(&self->waiters));
    }
    return OW_OK;
}

static ow_status write_message(ow_stream_writer *self, ow_stream_message *message) {
    while (self->source.written < self->abandoned_end_offset)
        OW_TRY(await_written(self, self->abandoned_end_offset));
    if (self->state != OW_WRITER_OPEN)
        return OW_CLOSED;
    uint64_t remaining =
        self->source.length - ow_stream_writer_get_total_size(self) - self->holds_last_byte;
    if (message->data.len > remaining)
        return ow_request_report_misuse(
            self->req,
            "ow_write: the data exceeds the stream's .length (%zu bytes, %" PRIu64 " remaining)",
            message->data.len, remaining);
    if (remaining && message->data.len == remaining) {
        self->holds_last_byte = true;
        self->last_byte = message->data.data[--message->data.len];
    }
    ow_stream_writer_append(self, message, true);
    uint64_t end = ow_stream_writer_get_total_size(self);
    ow_stream_writer_flush(self);
    ow_status status = await_written(self, end);
    if (status != OW_OK) {
        self->abandoned_end_offset = OW_MAX(self->abandoned_end_offset, end);
        ow_stream_writer_copy_borrowed(self);
        ow_stream_writer_flush(self);
    }
    return status;
}

ow_status ow_write_with(ow_request *req, ow_value data, const ow_write_options *options) {
    static const ow_write_options raw_options = {.binary = true};
    ow_stream_writer *self;
    OW_TRY(ow_stream_writer_require(&self, req, NULL, "ow_write"));
    ow_stream_message message;
    ow_buf scratch = {0};
    const char *error;
    ow_status status = ow_stream_message_init(
        &message, data, self->kind->encode ? options : &raw_options, &scratch, &error);
    if (status != OW_OK)
        ow_request_fail(req, status, error);
    else
        status = write_message(self, &message);
    ow_buf_free(&scratch);
    return status;
}

ow_status ow_await_close(ow_request *req) {
    ow_stream_writer *self;
    OW_TRY(ow_stream_writer_require(&self, req, NULL, __func__));
    while (self->state == OW_WRITER_OPEN)
        OW_TRY(ow_wait_queue_wait(&self->waiters));
    return OW_OK;
}
