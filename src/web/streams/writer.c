/* The lifecycle of a stream writer. It closes once: when its action returns or fails, or
 * externally, in which case the action is cancelled. One timer serves the heartbeat and the idle
 * timeout while the stream is open, and the action's grace period afterwards. */
#include "web/streams/writer.h"

#include "async/blocking.h"
#include "async/sync/wait_queue.h"
#include "web/streams/topic.h"

#include <inttypes.h>

enum { SHUTDOWN_GRACE_MS = 1000, MEMORY_WARNING_GROWTH = 16 * 1024 * 1024 };

static ow_scope *get_scope(const ow_stream_writer *self) {
    return self->scope_listener.scope;
}

static void cancel_action(ow_timer *timer) {
    ow_scope *scope = get_scope(OW_CONTAINER_OF(timer, ow_stream_writer, timer));
    ow_scope_set_error(scope, "the stream has ended");
    ow_scope_cancel(scope, OW_CANCELLED);
}

/* An action that may write (an unsafe method or a WebSocket) gets `grace_ms` to finish. */
static void schedule_action_cancel(ow_stream_writer *self, int64_t grace_ms) {
    if (!ow_future_is_pending(&self->scope_listener))
        return;
    if (self->kind->duplex || !ow_method_is_safe(self->req->exchange.request.method))
        ow_timer_start_after(&self->timer, grace_ms, cancel_action);
    else
        cancel_action(&self->timer);
}

static void on_out_of_memory(ow_timer *timer) {
    ow_scope_cancel(get_scope(OW_CONTAINER_OF(timer, ow_stream_writer, timer)), OW_NO_MEMORY);
}

/* Returns the bytes that remain when the source is paused. */
static ow_str write_bytes(ow_stream_writer *self, ow_str bytes) {
    while (bytes.len && !self->source.paused) {
        ow_str chunk = {bytes.data, OW_MIN(bytes.len, OW_HIGH_WATER)};
        bytes = ow_str_skip(bytes, chunk.len);
        ow_body_source_write(&self->source, chunk);
    }
    return bytes;
}

static void write_unsent(ow_stream_writer *self) {
    size_t remaining = self->unsent.len - self->sent_offset;
    if (remaining)
        remaining =
            write_bytes(self, (ow_str){self->unsent.data + self->sent_offset, remaining}).len;
    self->sent_offset = self->unsent.len - remaining;
    self->borrowed = write_bytes(self, self->borrowed);
    if (self->sent_offset < remaining)
        return;
    if (remaining) /* with several producers, `unsent` may never become empty */
        memmove(self->unsent.data, self->unsent.data + self->sent_offset, remaining);
    else
        ow_buf_free(&self->unsent);
    self->unsent.len = remaining;
    self->sent_offset = 0;
}

void ow_stream_writer_flush(ow_stream_writer *self) {
    bool aborted = self->state == OW_WRITER_ABORTED || self->unsent.failed;
    if (!aborted && self->source.writer)
        write_unsent(self);
    if (self->state == OW_WRITER_OPEN && aborted)
        ow_timer_start_after(&self->timer, 0, on_out_of_memory);
    else if (self->state != OW_WRITER_OPEN && (aborted || !self->unsent.len))
        ow_body_source_end(&self->source, !aborted);
}

void ow_stream_writer_copy_borrowed(ow_stream_writer *self) {
    if (self->borrowed.len && self->state != OW_WRITER_ABORTED)
        ow_buf_add(&self->unsent, self->borrowed);
    self->borrowed = (ow_str){0};
}

void ow_stream_writer_append(ow_stream_writer *self, const ow_stream_message *message,
                             bool can_borrow) {
    if (!self->kind->duplex)
        self->last_activity_at = ow_clock_now();
    ow_stream_writer_copy_borrowed(self);
    if (self->kind->encode)
        self->kind->encode(self, message);
    else if (can_borrow)
        self->borrowed = message->data;
    else
        ow_buf_add(&self->unsent, message->data);
}

static void enter_closing_state(ow_stream_writer *self, ow_stream_writer_state state) {
    self->state = state;
    ow_stream_writer_copy_borrowed(self);
    ow_timer_stop(&self->timer);
    ow_topics_unsubscribe_all(self);
    ow_future_cancel(self->upstream_body, OW_CANCELLED);
    ow_wait_queue_wake_all(&self->waiters);
}

static void close_writer(ow_stream_writer *self, ow_close_reason close_reason) {
    if (self->state != OW_WRITER_OPEN)
        return;
    if (self->kind->write_close)
        self->kind->write_close(self, close_reason);
    bool is_graceful = self->kind->write_close || close_reason == OW_CLOSE_NORMAL;
    enter_closing_state(self, is_graceful ? OW_WRITER_DRAINING : OW_WRITER_ABORTED);
    ow_stream_writer_flush(self);
}

void ow_stream_writer_close(ow_stream_writer *self, ow_close_reason close_reason) {
    if (self->state != OW_WRITER_OPEN)
        return;
    close_writer(self, close_reason);
    schedule_action_cancel(self, close_reason == OW_CLOSE_SHUTDOWN ? SHUTDOWN_GRACE_MS
                                                                   : OW_DEFAULT_TIMEOUT_MS);
}

static void on_writable(ow_body_source *source) {
    ow_stream_writer *self = (ow_stream_writer *)source;
    if (self->last_activity_at >=
        self->last_heartbeat_at) /* time that the client spends reading is not idle time */
        self->last_activity_at = ow_clock_now();
    ow_stream_writer_flush(self);
    if (self->state != OW_WRITER_OPEN)
        return;
    ow_wait_queue_wake_all(&self->waiters);
    if (self->kind->on_writable)
        self->kind->on_writable(self);
    ow_topics_deliver_pending(self);
}

static void on_closed(ow_body_source *source, ow_status) {
    ow_stream_writer *self = (ow_stream_writer *)source;
    if (self->state != OW_WRITER_OPEN)
        return;
    enter_closing_state(self, OW_WRITER_ABORTED);
    schedule_action_cancel(self, OW_DEFAULT_TIMEOUT_MS);
}

static void on_shutdown(ow_body_source *source) {
    if (((ow_stream_writer *)source)->endless)
        ow_stream_writer_close((ow_stream_writer *)source, OW_CLOSE_SHUTDOWN);
}

static void on_scope_ended(ow_future *scope_listener, ow_status status) {
    ow_stream_writer *self = OW_CONTAINER_OF(scope_listener, ow_stream_writer, scope_listener);
    ow_timer_stop(&self->timer);
    bool stopping = ow_current.loop->root_scope.cancelled;
    if (self->state == OW_WRITER_OPEN && !stopping)
        self->failure = (uint8_t)status;
    close_writer(self, stopping ? OW_CLOSE_SHUTDOWN : OW_CLOSE_FAILED);
}

static ow_time get_idle_deadline(const ow_stream_writer *self) {
    return ow_time_after(self->last_activity_at, self->idle_ms);
}

static ow_time get_next_heartbeat(const ow_stream_writer *self) {
    ow_time last = OW_MAX(self->last_activity_at, self->last_heartbeat_at);
    return self->kind->write_heartbeat ? ow_time_after(last, self->heartbeat_ms) : OW_NEVER;
}

/* Being idle is normal for an endless stream. For any other stream it is a timeout. */
static void on_idle_timeout(ow_stream_writer *self) {
    if (self->endless) {
        ow_stream_writer_close(self, OW_CLOSE_IDLE);
        return;
    }
    ow_scope_describe_pending(get_scope(self));
    ow_scope_cancel(get_scope(self), OW_TIMEOUT);
}

static void on_timer(ow_timer *timer);

static void schedule_timer(ow_stream_writer *self) {
    ow_time deadline = OW_MIN(get_idle_deadline(self), get_next_heartbeat(self));
    ow_timer_start_at(&self->timer, OW_MAX(deadline, ow_clock_now() + OW_MS), on_timer);
}

static void on_timer(ow_timer *timer) {
    ow_stream_writer *self = OW_CONTAINER_OF(timer, ow_stream_writer, timer);
    ow_time now = ow_clock_now();
    if (self->source.paused) /* the transport's write timeout applies */
        self->last_activity_at = now;
    if (get_idle_deadline(self) <= now) {
        on_idle_timeout(self);
        return;
    }
    if (get_next_heartbeat(self) <= now) {
        self->last_heartbeat_at = now;
        self->kind->write_heartbeat(self);
    }
    schedule_timer(self);
    ow_stream_writer_flush(self);
}

static void free_buffers(void *arg) {
    ow_stream_writer *self = arg;
    ow_buf_free(&self->unsent);
    if (self->kind->release)
        self->kind->release(self);
}

ow_status ow_stream_writer_new(ow_stream_writer **result, ow_request *req,
                               const ow_stream_writer_kind *kind, size_t size, const char *caller) {
    static const ow_body_source_kind source_kind = {on_writable, on_closed, on_shutdown};
    OW_TRY(ow_request_check_can_respond(req));
    if (req->pipeline.step != OW_STEP_ACTION || !ow_action_is_coroutine(req->action) ||
        ow_current.scope != req->exchange.active_scope) {
        ow_request_report_misuse(req,
                                 "%s must be called once, by a coroutine action itself: not in a "
                                 "hook, pair, page, blocking action, child task or inner scope",
                                 caller);
        return OW_MISUSE;
    }
    ow_stream_writer *self = *result = ow_arena_alloc(ow_request_get_arena(req), size);
    if (!self || !ow_request_get_streams(req)) {
        ow_request_fail(req, OW_NO_MEMORY, "no memory for a stream");
        return OW_NO_MEMORY;
    }
    memset(self, 0, size);
    self->source = (ow_body_source){&source_kind, OW_UNKNOWN_LENGTH};
    self->kind = kind;
    self->req = req;
    ow_list_init(&self->waiters);
    ow_list_init(&self->subscriptions);
    ow_scope_defer(&req->exchange.scope, &self->cleanup, free_buffers, self);
    return OW_OK;
}

ow_status ow_stream_writer_start(ow_stream_writer *self) {
    static const ow_future_kind kind = {.stop = on_scope_ended};
    ow_request *req = self->req;
    ow_scope *scope = ow_current.scope;
    ow_future_start(&self->scope_listener, &kind, scope);
    req->exchange.response.source = &self->source;
    OW_TRY(ow_pipeline_send_stream_head(req));
    req->streams->writer = self;
    if (!ow_request_has_own_timeout(req)) {
        ow_scope_set_deadline(scope, ow_request_clamp_deadline(req, OW_NEVER));
        ow_thread_pool_update_deadlines(scope);
    }
    self->memory_warning_threshold = scope->arena->shared_size + MEMORY_WARNING_GROWTH;
    self->opened_at = self->last_activity_at = ow_clock_now();
    if (self->state != OW_WRITER_OPEN)
        return OW_CLOSED;
    schedule_timer(self);
    return OW_OK;
}

ow_status ow_stream_writer_finish(ow_request *req, ow_status handler_status) {
    ow_stream_writer *self = req->streams->writer;
    if (self->state != OW_WRITER_OPEN)
        return handler_status == OW_CLOSED ? OW_OK : handler_status;
    OW_TRY(handler_status);
    if (self->holds_last_byte)
        ow_stream_writer_append(self, &(ow_stream_message){.data = {&self->last_byte, 1}}, false);
    uint64_t length = self->source.length;
    if (length != OW_UNKNOWN_LENGTH && ow_stream_writer_get_total_size(self) < length)
        return ow_request_report_misuse(
            req, "the stream ended short of its .length (%" PRIu64 " of %" PRIu64 " bytes)",
            ow_stream_writer_get_total_size(self), length);
    close_writer(self, OW_CLOSE_NORMAL);
    return OW_OK;
}

ow_status ow_stream_writer_require(ow_stream_writer **found, ow_request *req,
                                   const ow_stream_writer_kind *kind, const char *caller) {
    OW_TRY(ow_request_check_can_respond(req));
    ow_stream_writer *self = *found = ow_request_get_stream_writer(req);
    if (!self || (kind && self->kind != kind)) {
        ow_request_report_misuse(req, "%s needs a %s that has been started", caller,
                                 kind ? "WebSocket" : "stream");
        return OW_MISUSE;
    }
    if (req->exchange.scope.arena->shared_size > self->memory_warning_threshold) {
        self->memory_warning_threshold = SIZE_MAX;
        ow_log_warn("a stream's memory keeps growing: make its loop an OW_WHILE",
                    ow_field("in", req->exchange.scope.name));
    }
    return OW_OK;
}
