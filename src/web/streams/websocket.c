/* A WebSocket is a stream writer of frames, with a body sink for the client's frames.
 *
 * Input is parsed in a loop callback, so pings and closes are handled whatever the action is doing.
 * Parsing stops at each complete message until the action has read it, and the client is paused
 * once `received` reaches half of OW_HIGH_WATER. Data received before a disconnect is still
 * read. */
#include "async/sync/wait_queue.h"
#include "http/ws.h"
#include "web/streams/websocket_handshake.h"
#include "web/streams/writer.h"

#include <outwait/websocket.h>

enum { DEFAULT_MAX_MESSAGE_SIZE = 1024 * 1024, DEFAULT_IDLE_MS = 60000 };

typedef enum : uint8_t { NEEDS_INPUT, READING, HAS_TEXT, HAS_BINARY, CLOSED } input_state;

typedef struct {
    ow_stream_writer writer;
    ow_body_sink sink;
    ow_loop_callback callback;
    ow_ws_reader reader;
    ow_buf received;
    size_t consumed;        /* from the start of `received` */
    ow_buf current_message; /* the message last returned to the action */
    ow_buf pong;            /* sent once writable; only the latest ping needs a pong */
    uint16_t close_code;
    input_state state;
    bool has_waiting_reader;
} websocket;

static bool has_message(const websocket *self) {
    return self->state == HAS_TEXT || self->state == HAS_BINARY;
}

static bool is_closed(const websocket *self) {
    return self->state == CLOSED ||
           (self->state == NEEDS_INPUT && self->writer.state != OW_WRITER_OPEN);
}

static void add_close(websocket *self, int code, const char *reason) {
    if (self->state == CLOSED)
        return;
    self->state = CLOSED;
    self->close_code = (uint16_t)code;
    ow_loop_callback_cancel(&self->callback);
    ow_ws_reader_free(&self->reader);
    ow_buf_free(&self->received);
    ow_ws_write_close(&self->writer.unsent, code, ow_str_or_empty(reason));
    ow_wait_queue_wake_all(&self->writer.waiters);
}

static void close_with_code(websocket *self, int code, const char *reason) {
    add_close(self, code, reason);
    ow_stream_writer_close(&self->writer, OW_CLOSE_NORMAL);
}

static void close_on_no_memory(websocket *self) {
    close_with_code(self, WSLAY_CODE_INTERNAL_SERVER_ERROR, "out of memory");
}

static void send_pong(websocket *self) {
    if (!self->pong.len || !ow_stream_writer_is_writable(&self->writer))
        return;
    if (!self->pong.failed)
        ow_buf_add(&self->writer.unsent, ow_buf_as_str(&self->pong));
    ow_buf_free(&self->pong);
    ow_stream_writer_flush_internal(&self->writer);
}

static void resume_input(websocket *self) {
    if (self->state == NEEDS_INPUT && self->sink.transport)
        self->sink.resume(&self->sink);
}

static void wait_for_input(websocket *self) {
    self->state = NEEDS_INPUT;
    self->consumed = 0;
    ow_buf_free(&self->received);
    if (is_closed(self))
        ow_wait_queue_wake_all(&self->writer.waiters);
    resume_input(self);
}

static void read_frames(ow_loop_callback *callback) {
    websocket *self = OW_CONTAINER_OF(callback, websocket, callback);
    if (self->received.failed) {
        close_on_no_memory(self);
        return;
    }
    ow_str input = ow_str_skip(ow_buf_as_str(&self->received), self->consumed);
    ow_ws_result result;
    while ((result = ow_ws_read(&self->reader, &input)) == OW_WS_PING) {
        ow_buf_free(&self->pong);
        ow_ws_write(&self->pong, WSLAY_PONG, ow_buf_as_str(&self->reader.control));
        if (self->pong.failed) {
            close_on_no_memory(self);
            return;
        }
        send_pong(self);
    }
    self->consumed = self->received.len - input.len;
    if (result == OW_WS_NEED_MORE) {
        wait_for_input(self);
    } else if (result == OW_WS_TEXT || result == OW_WS_BINARY) {
        self->state = result == OW_WS_TEXT ? HAS_TEXT : HAS_BINARY;
        ow_wait_queue_wake_all(&self->writer.waiters);
    } else {
        close_with_code(self, self->reader.code, self->reader.reason);
    }
}

static void schedule_read(websocket *self) {
    self->state = READING;
    ow_loop_queue_ready(&self->callback, read_frames);
}

static bool on_data(ow_body_sink *sink, ow_str chunk, bool) {
    websocket *self = OW_CONTAINER_OF(sink, websocket, sink);
    if (self->state == CLOSED)
        return true;
    self->writer.last_activity_at = ow_clock_now();
    ow_buf_add(&self->received, chunk);
    if (self->state == NEEDS_INPUT)
        schedule_read(self);
    return !self->received.failed && self->received.len < OW_HIGH_WATER / 2;
}

/* The transport also closes the response, and the stream writer handles that. */
static void on_input_error(ow_body_sink *, int, const char *) {}

static void add_message(ow_stream_writer *writer, const ow_stream_message *message) {
    ow_ws_write(&writer->unsent, message->binary ? WSLAY_BINARY_FRAME : WSLAY_TEXT_FRAME,
                message->data);
}

static void add_ping(ow_stream_writer *writer) {
    if (has_message((websocket *)writer)) /* parsing is paused, so a pong would not be read */
        writer->last_activity_at = ow_clock_now();
    ow_ws_write(&writer->unsent, WSLAY_PING, OW_STR(""));
}

static void add_close_for_reason(ow_stream_writer *writer, ow_close_reason close_reason) {
    static const struct {
        int code;
        const char *reason;
    } close_frames[] = {
        [OW_CLOSE_NORMAL] = {WSLAY_CODE_NORMAL_CLOSURE},
        [OW_CLOSE_FAILED] = {WSLAY_CODE_INTERNAL_SERVER_ERROR},
        [OW_CLOSE_IDLE] = {WSLAY_CODE_GOING_AWAY, "idle timeout"},
        [OW_CLOSE_SLOW_CONSUMER] = {WSLAY_CODE_POLICY_VIOLATION, "slow consumer"},
        [OW_CLOSE_SHUTDOWN] = {WSLAY_CODE_GOING_AWAY, "the server is stopping"},
    };
    add_close((websocket *)writer, close_frames[close_reason].code,
              close_frames[close_reason].reason);
}

static void on_writable(ow_stream_writer *writer) {
    send_pong((websocket *)writer);
    resume_input((websocket *)writer);
}

static void free_buffers(ow_stream_writer *writer) {
    websocket *self = (websocket *)writer;
    ow_loop_callback_cancel(&self->callback);
    ow_ws_reader_free(&self->reader);
    ow_buf_free(&self->received);
    ow_buf_free(&self->current_message);
    ow_buf_free(&self->pong);
}

static const ow_stream_writer_kind websocket_kind = {.encode = add_message,
                                                     .write_heartbeat = add_ping,
                                                     .write_close = add_close_for_reason,
                                                     .on_writable = on_writable,
                                                     .release = free_buffers,
                                                     .duplex = true};

ow_status ow_start_websocket_with(ow_request *req, const ow_websocket_options *options) {
    ow_stream_writer *writer;
    OW_TRY(ow_stream_writer_new(&writer, req, &websocket_kind, sizeof(websocket),
                                "ow_start_websocket"));
    websocket *self = (websocket *)writer;
    self->sink = (ow_body_sink){on_data, on_input_error};
    self->reader.max_message =
        options->max_message ? options->max_message : DEFAULT_MAX_MESSAGE_SIZE;
    writer->source.tunnel = &self->sink;
    writer->idle_ms = options->idle_ms ? options->idle_ms : DEFAULT_IDLE_MS;
    int64_t default_ping_ms =
        (writer->idle_ms > 0 ? OW_MIN(writer->idle_ms, DEFAULT_IDLE_MS) : DEFAULT_IDLE_MS) / 4;
    writer->heartbeat_ms = options->ping_ms ? options->ping_ms : default_ping_ms;
    writer->endless = true;
    OW_TRY(ow_websocket_accept(req, options->protocol));
    return ow_stream_writer_start(writer);
}

static ow_status await_message(websocket *self) {
    ow_status status = OW_OK;
    self->has_waiting_reader = true;
    while (status == OW_OK && !has_message(self))
        status = is_closed(self) ? OW_CLOSED : ow_wait_queue_wait(&self->writer.waiters);
    self->has_waiting_reader = false;
    return status;
}

ow_status ow_read_message(ow_request *req, ow_websocket_message *message) {
    *message = (ow_websocket_message){OW_STR("")};
    ow_stream_writer *writer;
    OW_TRY(ow_stream_writer_require(&writer, req, &websocket_kind, __func__));
    websocket *self = (websocket *)writer;
    if (self->has_waiting_reader)
        return ow_request_fail(req, OW_MISUSE, "ow_read_message: another task is already reading");
    ow_buf_free(&self->current_message);
    OW_TRY(await_message(self));

    self->current_message = self->reader.message;
    self->reader.message = (ow_buf){0};
    self->current_message.data[self->current_message.len] =
        '\0'; /* a buffer always has one spare byte */
    *message =
        (ow_websocket_message){ow_buf_as_str(&self->current_message), self->state == HAS_BINARY};
    writer->last_activity_at = ow_clock_now();
    schedule_read(self);
    return OW_OK;
}

ow_status ow_close_websocket(ow_request *req, int code, const char *reason) {
    ow_stream_writer *writer;
    OW_TRY(ow_stream_writer_require(&writer, req, &websocket_kind, __func__));
    if (!ow_ws_is_valid_close_code(code))
        return ow_request_report_misuse(req, "ow_close_websocket: invalid close code %d", code);
    if (!is_closed((websocket *)writer))
        close_with_code((websocket *)writer, code, reason);
    return OW_OK;
}

int ow_close_code(ow_request *req) {
    ow_stream_writer *writer;
    if (ow_stream_writer_require(&writer, req, &websocket_kind, __func__) != OW_OK)
        return WSLAY_CODE_ABNORMAL_CLOSURE;
    const websocket *self = (websocket *)writer;
    if (self->state == CLOSED)
        return self->close_code;
    return writer->state == OW_WRITER_OPEN ? 0 : WSLAY_CODE_ABNORMAL_CLOSURE;
}
