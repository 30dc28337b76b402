/* An export is a call like any other, so the loop never waits for it. One is in flight at a time;
 * behind a slow collector the ring fills, and new spans are then dropped before they cost anything.
 */
#include "observe/tracing/exporter.h"

#include "async/task.h"
#include "base/log/log.h"

#include <stdio.h>

enum {
    BATCH_BYTES = 256 * 1024,
    MAX_ATTEMPTS = 4,
    INITIAL_BACKOFF_MS = 500,
    MAX_BACKOFF_SECONDS = 60,
    REPORT_INTERVAL_MS = 10000,
};

static ow_span_batch *get_batch(ow_exporter *self, size_t index) {
    return &self->batches[(self->first_index + index) % OW_MAX_EXPORT_BATCHES];
}

static void close_batch(ow_span_batch *batch) {
    if (!batch->closed)
        ow_otlp_close(&batch->body);
    batch->closed = true;
}

static void remove_first_batch(ow_exporter *self) {
    ow_buf_free(&get_batch(self, 0)->body);
    *get_batch(self, 0) = (ow_span_batch){0};
    self->first_index++;
    self->batch_count--;
    self->failure_count = 0;
}

static void set_drop_reason(ow_exporter *self, const char *drop_reason) {
    (void)snprintf(self->drop_reason, sizeof self->drop_reason, "%s", drop_reason);
}

static void log_dropped_spans(ow_exporter *self) {
    uint64_t count = ow_counter_read(&self->dropped_count) - self->reported_count;
    if (!count)
        return;
    const char *drop_reason =
        *self->drop_reason ? self->drop_reason : "the span export queue is full";
    ow_log_write(OW_LOG_WARN, 0, "spans were dropped",
                 OW_ARRAY_(ow_log_field, ow_field("count", count), ow_field("error", drop_reason)));
    self->reported_count += count;
    *self->drop_reason = '\0';
    self->next_report_at = ow_time_after(ow_clock_now(), REPORT_INTERVAL_MS);
}

/* OTLP allows a retry only after no response or one of these statuses. */
static int64_t compute_backoff_ms(const ow_exporter *self, const ow_future *call) {
    int code = ow_result_code(call);
    if (self->failure_count + 1 == MAX_ATTEMPTS ||
        (code && code != 429 && (code < 502 || code > 504)))
        return 0;
    const char *retry_after = ow_result_header(call, "Retry-After");
    int64_t seconds = 0;
    if (retry_after && ow_str_to_int(ow_str_of(retry_after), &seconds) && seconds > 0)
        return OW_MIN(seconds, MAX_BACKOFF_SECONDS) * 1000;
    uint64_t base_ms = (uint64_t)INITIAL_BACKOFF_MS << self->failure_count;
    return (int64_t)(base_ms + ow_mix64((uint64_t)ow_clock_now()) % base_ms);
}

static ow_status post_batch(void *arg) {
    ow_exporter *self = arg;
    const ow_span_batch *batch = get_batch(self, 0);
    if (batch->body.failed)
        return OW_NO_MEMORY;
    ow_future *call =
        ow_call(self->options->collector, "/v1/traces", .body = ow_buf_as_str(&batch->body),
                .content_type = "application/json");
    ow_status status = ow_await(call);
    if (status != OW_OK) {
        self->backoff_ms = compute_backoff_ms(self, call);
        return status;
    }
    if (ow_result_code(call) >= 300)
        return ow_fail(OW_BAD_REPLY, "the collector responded with status %d",
                       ow_result_code(call));
    int64_t rejected = ow_otlp_parse_rejected_count(ow_result_body(call), ow_current.scope->arena);
    if (rejected > 0) {
        ow_counter_add(&self->dropped_count, OW_MIN(rejected, (int64_t)batch->span_count));
        set_drop_reason(self, "the collector rejected the spans");
    }
    return OW_OK;
}

static void send_first_batch(ow_loop_callback *callback);

static void queue_send(ow_exporter *self) {
    ow_timer_stop(&self->timer);
    self->state = OW_EXPORT_SENDING;
    ow_loop_queue_ready(&self->callback, send_first_batch);
}

static void on_timer(ow_timer *timer) {
    queue_send(OW_CONTAINER_OF(timer, ow_exporter, timer));
}

static void schedule_send(ow_exporter *self, ow_export_state state, int64_t ms) {
    self->state = state;
    ow_timer_start_after(&self->timer, ow_current.loop->stopping ? 0 : ms, on_timer);
}

static void start_batching(ow_exporter *self) {
    schedule_send(self, OW_EXPORT_BATCHING,
                  get_batch(self, 0)->closed ? 0 : self->options->batch_ms);
}

static void drop_first_batch(ow_exporter *self) {
    ow_counter_add(&self->dropped_count, (int64_t)get_batch(self, 0)->span_count);
    remove_first_batch(self);
}

/* `error` is NULL after a success. */
static void finish_attempt(ow_exporter *self, const char *error) {
    ow_loop *loop = ow_current.loop;
    if (error)
        set_drop_reason(self, error);
    if (!error) {
        remove_first_batch(self);
    } else if (loop->stopping) {
        self->disabled = true;
        while (self->batch_count)
            drop_first_batch(self);
    } else if (self->backoff_ms) {
        self->failure_count++;
    } else {
        drop_first_batch(self);
    }
    if (ow_clock_now() >= self->next_report_at)
        log_dropped_spans(self);

    if (self->failure_count) {
        schedule_send(self, OW_EXPORT_BACKOFF, self->backoff_ms);
    } else if (self->batch_count) {
        start_batching(self);
    } else {
        self->state = OW_EXPORT_IDLE;
        ow_scope_unref(&loop->root_scope);
    }
}

typedef struct {
    ow_scope scope;
    ow_exporter *exporter;
} export_attempt;

static void on_posted(void *owner, ow_status status) {
    export_attempt *self = owner;
    const char *error = self->scope.error ? self->scope.error : ow_status_message(status);
    finish_attempt(self->exporter, status == OW_OK ? NULL : error);
    ow_scope_close(&self->scope);
}

static void send_first_batch(ow_loop_callback *callback) {
    static const ow_scope_kind kind = {.on_released = ow_scope_free};
    ow_exporter *self = OW_CONTAINER_OF(callback, ow_exporter, callback);
    close_batch(get_batch(self, 0));
    self->backoff_ms = 0;
    export_attempt *attempt = ow_scope_new(sizeof *attempt, &kind, &ow_current.loop->root_scope);
    if (!attempt) {
        finish_attempt(self, ow_status_message(OW_NO_MEMORY));
        return;
    }
    attempt->exporter = self;
    attempt->scope.name = "trace export";
    ow_scope_set_deadline(&attempt->scope,
                          ow_time_after(ow_clock_now(), self->options->timeout_ms));
    ow_task_run(&attempt->scope, post_batch, self, on_posted, attempt);
}

void ow_exporter_add(ow_exporter *self, const ow_otlp_span *span) {
    ow_span_batch *batch = self->batch_count ? get_batch(self, self->batch_count - 1) : NULL;
    if (batch && !batch->closed) {
        ow_buf_add_char(&batch->body, ',');
    } else if (self->batch_count < OW_MAX_EXPORT_BATCHES && !self->disabled) {
        batch = get_batch(self, self->batch_count++);
        ow_otlp_open(&batch->body, self->options->service);
    } else {
        ow_counter_add(&self->dropped_count, 1);
        return;
    }
    ow_otlp_add(&batch->body, span);
    batch->span_count++;
    if (batch->body.len >= BATCH_BYTES - BATCH_BYTES / 16) /* or its memory would double */
        close_batch(batch);

    if (self->state == OW_EXPORT_IDLE) {
        ow_scope_ref(&ow_current.loop->root_scope);
        start_batching(self);
    } else if (self->state == OW_EXPORT_BATCHING && batch->closed) {
        queue_send(self);
    }
}

void ow_exporter_flush(ow_exporter *self) {
    if (self->state == OW_EXPORT_BATCHING || self->state == OW_EXPORT_BACKOFF)
        queue_send(self);
}

void ow_exporter_finish(ow_exporter *self) {
    log_dropped_spans(self);
}
