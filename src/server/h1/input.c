/* A connection's input and EOF. While a request is handled the connection continues to read, into
 * the bounded `input_buffer`, since that is the only way to detect a disconnect. */
#include "server/h1/internal.h"

enum { MAX_INPUT_BUFFER_SIZE = 64 * 1024 };

/* Whether new input may belong to a request that will be served. */
static bool accepts_input(const connection *self) {
    return is_reading(self) || self->receiver.sink || self->next_action == NEXT_KEEP_ALIVE;
}

static void check_client_disconnect(ow_loop_callback *callback) {
    connection *self = OW_CONTAINER_OF(callback, connection, callback);
    if (self->state == HANDLING && ow_admission_is_queued(self->exchange))
        ow_loop_queue_ready(callback, check_client_disconnect);
    else if (self->state == HANDLING && ow_exchange_try_cancel(self->exchange))
        ow_connection_flush_and_close(self, NEXT_CLOSE);
    else if (self->state == STREAMING && !self->streams_file &&
             ow_method_is_safe(self->writer.source->exchange->request.method))
        ow_connection_abort_response(self);
}

/* EOF is the only sign of a disconnect in TCP. The client may only have half-closed, so a request
 * that never waits still gets its response: the disconnect check is queued behind it. */
void ow_connection_on_eof(connection *self) {
    if (ow_body_receiver_is_streaming(&self->receiver)) {
        if (self->input_buffer.len) /* ow_connection_process_input calls this again */
            return;
        ow_connection_abort_body(self, 400, "the request ended before it was complete");
    }
    if (self->state == HANDLING || self->state == STREAMING)
        ow_loop_queue_ready(&self->callback, check_client_disconnect);
    else if (self->state == LINGERING)
        ow_connection_close(self);
    else if (self->state == IDLE && !self->input_buffer.len)
        ow_connection_flush_and_close(self, NEXT_CLOSE);
    else if (is_reading(self) && !self->input_buffer.len)
        ow_connection_reject_request(self, 400, "the request ended before it was complete");
}

void ow_connection_process_input(connection *self) {
    /* moved out, since a rejection would free it during parsing */
    ow_buf input_buffer = self->input_buffer;
    ow_str input = input_buffer.len ? ow_str_skip(ow_buf_as_str(&input_buffer), self->input_offset)
                                    : OW_STR("");
    self->input_buffer = (ow_buf){0};
    self->input_offset = 0;
    ow_connection_parse_input(self, &input);
    if (input.len &&
        (self->state == HANDLING || self->state == STREAMING || self->state == AWAITING_SINK)) {
        self->input_buffer = input_buffer;
        self->input_offset = (uint32_t)(input_buffer.len - input.len);
    } else {
        ow_buf_free(&input_buffer);
        ow_stream_set_paused(&self->stream, self->state == AWAITING_SINK);
    }
    if (self->stream.read_ended)
        ow_connection_on_eof(self);
}

static void on_input_scheduled(ow_loop_callback *callback) {
    ow_connection_process_input(OW_CONTAINER_OF(callback, connection, callback));
}

void ow_connection_schedule_input(connection *self) {
    if (self->input_buffer.len || self->stream.read_ended)
        ow_loop_queue_internal(&self->callback, on_input_scheduled);
}

/* Input has been lost, so the current request is the connection's last. */
OW_COLD static void on_input_alloc_failure(connection *self) {
    if (is_reading(self) || self->state == AWAITING_SINK) {
        ow_connection_reject_request(self, 503, ow_status_message(OW_NO_MEMORY));
        return;
    }
    ow_buf_free(&self->input_buffer);
    self->input_offset = 0;
    ow_connection_abort_body(self, 503, ow_status_message(OW_NO_MEMORY));
}

ow_mutable_span ow_connection_get_read_buffer(ow_stream *stream, ow_mutable_span default_buffer) {
    connection *self = (connection *)stream;
    if (self->input_buffer.len || !is_reading(self))
        return default_buffer;
    return ow_h1_get_read_buffer(&self->reader, &self->receiver.body, default_buffer);
}

void ow_connection_on_data(ow_stream *stream, ow_str input) {
    connection *self = (connection *)stream;
    if (self->state == LINGERING) {
        self->linger.received_input = true;
        return;
    }
    if (!self->input_buffer.len && (is_reading(self) || self->sink_ready)) {
        self->pipelined_count = 0;
        ow_connection_parse_input(self, &input);
    }
    if (self->state == CLOSED)
        return;
    if (input.len && !accepts_input(self)) {
        self->next_action = NEXT_LINGER;
    } else if (input.len) {
        ow_buf_add(&self->input_buffer, input);
        if (self->input_buffer.failed)
            on_input_alloc_failure(self);
        else if (self->input_buffer.len >= MAX_INPUT_BUFFER_SIZE)
            ow_stream_set_paused(stream, true);
    }
}
