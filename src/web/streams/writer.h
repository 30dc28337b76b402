/* A stream writer: the body source of a response that an action writes incrementally.
 *
 * The action's tasks, its topics and its heartbeat all append complete messages to `unsent`, which
 * is flushed while the body writer is writable. No producer adds a message until its previous one
 * is sent, so none starves another, and `unsent` holds at most one message per producer. Internal
 * code counts as one producer, and so do all the tasks that stopped waiting. */
#pragma once

#include "async/future.h"
#include "web/pipeline/request.h"
#include "web/streams/message.h"

enum { OW_STREAM_IDLE_MS = 10 * 60 * 1000, OW_HEARTBEAT_MS = 15000 };

typedef struct ow_stream_writer ow_stream_writer;

typedef enum ow_close_reason {
    OW_CLOSE_NORMAL,
    OW_CLOSE_FAILED,
    OW_CLOSE_IDLE,
    OW_CLOSE_SLOW_CONSUMER, /* over the lag limit of a topic */
    OW_CLOSE_SHUTDOWN,
} ow_close_reason;

/* Any may be NULL. The first three append to `unsent`. With no `encode` the stream is raw: it has
 * no message framing, and accepts any bytes. */
typedef struct ow_stream_writer_kind {
    void (*encode)(ow_stream_writer *self, const ow_stream_message *message);
    void (*write_heartbeat)(ow_stream_writer *self);
    /* Sends `close_reason` to the client. If NULL, any reason but OW_CLOSE_NORMAL aborts the
     * response. */
    void (*write_close)(ow_stream_writer *self, ow_close_reason close_reason);
    void (*on_writable)(ow_stream_writer *self);
    void (*release)(ow_stream_writer *self);
    bool duplex; /* only input from the client resets the idle timeout */
} ow_stream_writer_kind;

typedef enum : uint8_t {
    OW_WRITER_OPEN,
    OW_WRITER_DRAINING,
    OW_WRITER_ABORTED
} ow_stream_writer_state;

struct ow_stream_writer {
    ow_body_source source;
    const ow_stream_writer_kind *kind;
    ow_request *req;
    ow_future scope_listener; /* pending in the action's scope, to detect that scope's end */
    ow_future *upstream_body; /* the piped body, cancelled on close; or NULL */
    ow_cleanup cleanup;
    ow_buf unsent;
    size_t sent_offset; /* from the start of `unsent` */
    ow_str borrowed;    /* raw bytes that follow `unsent`, in the memory of a waiting task */
    uint64_t internal_end_offset;  /* the end of the last message from internal code */
    uint64_t abandoned_end_offset; /* the end of the last message whose task stopped waiting */
    ow_list waiters, subscriptions;
    ow_timer timer;
    int64_t idle_ms, heartbeat_ms;
    ow_time opened_at, last_activity_at, last_heartbeat_at;
    size_t memory_warning_threshold;
    ow_stream_writer_state state;
    uint8_t failure; /* the ow_status with which the action aborted the stream, or OW_OK */
    bool endless;
    /* The byte that completes a `length` is sent only once the action has succeeded. */
    bool holds_last_byte;
    char last_byte;
};

/* Allocates `size` zeroed bytes that start with a writer, for the public function `caller`. Then
 * set its timeouts and `endless`, set a response with no body, and call ow_stream_writer_start. */
ow_status ow_stream_writer_new(ow_stream_writer **result, ow_request *req,
                               const ow_stream_writer_kind *kind, size_t size, const char *caller);
ow_status ow_stream_writer_start(ow_stream_writer *self);

/* Finds the request's writer, if the running code may use it. `kind` is NULL for any. */
ow_status ow_stream_writer_require(ow_stream_writer **found, ow_request *req,
                                   const ow_stream_writer_kind *kind, const char *caller);

/* The request's writer, once the response's head has been sent; or NULL. */
static inline ow_stream_writer *ow_request_get_stream_writer(const ow_request *req) {
    return ow_action_is_coroutine(req->action) && req->streams ? req->streams->writer : NULL;
}

/* Called by the pipeline when the streaming action has returned `handler_status`. */
ow_status ow_stream_writer_finish(ow_request *req, ow_status handler_status);

/* Whether a topic or a pong may add a message. */
static inline bool ow_stream_writer_is_writable(const ow_stream_writer *self) {
    return self->state == OW_WRITER_OPEN && self->source.written >= self->internal_end_offset &&
           !self->unsent.failed;
}

/* The number of bytes appended so far, sent or not. */
static inline uint64_t ow_stream_writer_get_total_size(const ow_stream_writer *self) {
    return self->source.written + self->unsent.len - self->sent_offset + self->borrowed.len;
}

/* Writes pending bytes to the body writer, after an append. Never closes an open stream
 * synchronously. */
void ow_stream_writer_flush(ow_stream_writer *self);

/* As ow_stream_writer_flush, for a message that no task waits for. */
static inline void ow_stream_writer_flush_internal(ow_stream_writer *self) {
    self->internal_end_offset = ow_stream_writer_get_total_size(self);
    ow_stream_writer_flush(self);
}

/* Copies the rest of `borrowed` to `unsent`. */
void ow_stream_writer_copy_borrowed(ow_stream_writer *self);

/* Appends `message`. It is copied unless the stream is raw and `can_borrow` is true. */
void ow_stream_writer_append(ow_stream_writer *self, const ow_stream_message *message,
                             bool can_borrow);

/* Closes the stream while its action is running. A no-op if it is not open. */
void ow_stream_writer_close(ow_stream_writer *self, ow_close_reason close_reason);
