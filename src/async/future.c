/* Settling futures, and reading their results. */
#include "async/future.h"

#include "async/loop.h"
#include "async/writes.h"
#include "base/log/log.h"

enum { MAX_DESCRIBED_FUTURES = 5, NS_PER_TICK = 1024 };

static uint32_t get_ticks(void) {
    return (uint32_t)((uint64_t)ow_clock_now() / NS_PER_TICK);
}

ow_time ow_future_get_age(const ow_future *future) {
    return (ow_time)(get_ticks() - future->started_at) * NS_PER_TICK;
}

void ow_future_start(ow_future *future, const ow_future_kind *kind, ow_scope *scope) {
    *future = (ow_future){.kind = kind, .scope = scope, .started_at = get_ticks()};
    ow_list_init(&future->observers);
    ow_list_push_back(&scope->futures, &future->link);
}

void *ow_future_new(size_t size, const ow_future_kind *kind, const char *caller) {
    ow_scope *scope = ow_scope_require_current(caller);
    if (!scope)
        return NULL;
    if (!scope->loop) {
        ow_fail_current_scope(
            OW_MISUSE,
            ow_current.job ? "%s cannot start a future on the thread pool: call it on the loop"
                           : "%s needs a loop: call it from a handler or a start hook",
            caller);
        return NULL;
    }
    ow_future *future = ow_arena_alloc(scope->arena, size);
    if (!future) {
        ow_fail_current_scope(OW_NO_MEMORY, "no memory for %s", caller);
        return NULL;
    }
    memset(future + 1, 0, size - sizeof *future);
    ow_future_start(future, kind, scope);
    future->in_arena = true;
    if (scope->cancelled) {
        /* The loop's `on_settled` is skipped, since the caller has not yet set the fields that
         * `describe` reads. */
        future->error = "not started, since its scope was already cancelled";
        future->status = scope->cancelled;
        future->settle_order = ++scope->loop->settled_count;
        ow_list_remove(&future->link);
    }
    return future;
}

static const char *format_error(const ow_future *future, const char *detail) {
    ow_buf text = {0};
    future->kind->describe(future, &text);
    ow_buf_printf(&text, ": %s%s", detail, future->outcome_unknown ? "; outcome unknown" : "");
    return ow_buf_finish(&text, future->scope->arena).data;
}

const char *ow_future_get_error(ow_future *future) {
    if (!future->error)
        future->error = format_error(future, ow_status_message(future->status));
    return future->error ? future->error : ow_status_message(future->status);
}

OW_COLD static void log_failure(ow_future *future, const char *message) {
    const ow_log_field fields[] = {
        ow_field("in", future->scope->name),
        ow_field("error", ow_future_get_error(future)),
    };
    ow_log_write(OW_LOG_WARN, future->scope->request_id, message, fields, OW_ARRAY_SIZE(fields));
}

/* No await reports the failure of an optional future. */
static void log_optional_failure(ow_future *future) {
    if (future->status != OW_OK && future->status != OW_CANCELLED && !future->scope->cancelled)
        log_failure(future, "optional call failed");
}

/* An operation that is rejected for invalid arguments may fail before `writes` is set. */
static bool may_be_write(const ow_future *future) {
    bool was_rejected = future->kind->get_span_attributes &&
                        (future->status == OW_BAD_INPUT || future->status == OW_MISUSE ||
                         future->status == OW_NO_MEMORY);
    return future->writes ||
           (future->scope->joins_tasks && (future->kind->is_function_future || was_rejected));
}

void ow_future_settle(ow_future *future, ow_status status) {
    ow_list_remove(&future->link);
    future->status = (uint8_t)((unsigned)status <= UINT8_MAX ? status : OW_FAILED);
    ow_loop *loop = future->scope->loop;
    if (status == OW_OK && future->kind->describe)
        ow_poll_coalescer_record_latency(&loop->coalescer, ow_future_get_age(future));
    if (loop->on_settled && future->kind->describe)
        loop->on_settled(future);
    future->settle_order = ++loop->settled_count;
    if (future->optional)
        log_optional_failure(future);
    if (future->writes)
        ow_scope_mark_written(future->scope);
    if (status != OW_OK && may_be_write(future))
        ow_track_failed_write(future);
    for (ow_list *link; (link = ow_list_pop_front(&future->observers));) {
        ow_observer *observer = OW_CONTAINER_OF(link, ow_observer, link);
        observer->on_settled(observer, future);
    }
}

void ow_future_fail(ow_future *future, ow_status status, const char *format, ...) {
    ow_buf detail = {0};
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&detail, format, values);
    va_end(values);
    future->error = detail.failed ? NULL : format_error(future, detail.data);
    ow_buf_free(&detail);
    ow_future_settle(future, status);
}

/* A failed scope passes its status to every future that it cancels. The log must not show those
 * futures as the cause. */
OW_COLD static void log_cancelled_write(ow_future *write, ow_status reason) {
    if (!write->error && reason == write->scope->cancelled && reason != OW_TIMEOUT &&
        reason != OW_CANCELLED)
        write->error = format_error(write, "stopped by a failure elsewhere in its scope");
    log_failure(write, "write cut off");
}

void ow_future_cancel(ow_future *future, ow_status reason) {
    if (!ow_future_is_pending(future))
        return;
    future->kind->stop(future, reason);
    ow_future_settle(future, reason);
    if (future->writes && !future->is_likely_read)
        log_cancelled_write(future, reason);
}

void ow_scope_describe_pending(ow_scope *scope) {
    ow_buf text = {0};
    size_t count = 0;
    ow_buf_add(&text, ow_str_of(ow_status_message(OW_TIMEOUT)));
    OW_LIST_FOR_EACH (link, &scope->futures) {
        const ow_future *future = OW_CONTAINER_OF(link, ow_future, link);
        if (!future->kind->describe || ++count > MAX_DESCRIBED_FUTURES)
            continue;
        ow_buf_add(&text, count == 1 ? OW_STR(" while waiting for ") : OW_STR(", "));
        future->kind->describe(future, &text);
    }
    if (count > MAX_DESCRIBED_FUTURES)
        ow_buf_printf(&text, " and %zu more", count - MAX_DESCRIBED_FUTURES);
    ow_buf_add_char(&text, '\0');
    ow_scope_set_error(scope, text.failed ? NULL : text.data);
    ow_buf_free(&text);
}

/* A handler may return only the status, and the log line of that 4xx then needs the cause. A
 * function future is exempt, since its status comes from user code. */
static void record_first_read(ow_future *future) {
    ow_scope *reader = ow_current.scope;
    if (reader && !reader->cancelled && !future->kind->is_function_future &&
        ow_scope_record_operation_status(reader, future->status) && !reader->error)
        ow_scope_set_error(reader, ow_future_get_error(future));
}

void ow_future_mark_read(const ow_future *future) {
    /* Other loops may read what a start hook made, and must not change it. */
    if (!future || future->status == OW_OK || future->scope->loop != ow_current.loop)
        return;
    if (!future->failure_read)
        record_first_read((ow_future *)future);
    ((ow_future *)future)->failure_read = true;
    if (future->shares_failure)
        ((ow_future *)future->data)->failure_read = true;
}

bool ow_future_check_readable(const ow_future *future, const ow_future_kind *kind,
                              const char *caller) {
    if (!future || (ow_current.job && !ow_future_check_loop(future, caller)))
        return false;
    ow_future_mark_read(future);
    if (ow_future_is_pending(future))
        ow_fail_current_scope(OW_MISUSE, "%s was called on a future that has not settled: await it",
                              caller);
    else if (kind && future->kind != kind)
        ow_fail_current_scope(OW_MISUSE, "%s was called on a future of the wrong type", caller);
    else
        return true;
    return false;
}

bool ow_future_check_loop(const ow_future *future, const char *caller) {
    if (future->scope->loop == ow_current.loop)
        return true;
    ow_fail_current_scope(OW_MISUSE, "%s was called outside the future's loop", caller);
    return false;
}

void ow_cancel(ow_future *future) {
    if (ow_future_is_pending(future) && ow_future_check_loop(future, __func__))
        ow_future_cancel(future, OW_CANCELLED);
    ow_future_mark_read(future);
}

ow_future *ow_optional(ow_future *future, int64_t ms) {
    if (!future || !ow_future_check_loop(future, __func__))
        return future;
    if (!future->optional && !ow_future_is_pending(future))
        log_optional_failure(future);
    future->optional = true;
    return ow_timeout(future, ms);
}

bool ow_settled(const ow_future *future) {
    return !ow_future_is_pending(future);
}

ow_status ow_result_status(const ow_future *future) {
    if (!future)
        return OW_NO_MEMORY;
    return ow_future_check_readable(future, NULL, __func__) ? future->status : OW_MISUSE;
}

const char *ow_result_error(ow_future *future) {
    if (!ow_future_check_readable(future, NULL, __func__))
        return ow_status_message(future ? OW_MISUSE : OW_NO_MEMORY);
    return future->status == OW_OK ? "" : ow_future_get_error(future);
}

bool ow_result_outcome_unknown(const ow_future *future) {
    return ow_future_check_readable(future, NULL, __func__) && future->outcome_unknown;
}

void *ow_result_data(const ow_future *future) {
    return ow_future_check_readable(future, NULL, __func__) && !future->status ? future->data
                                                                               : NULL;
}
