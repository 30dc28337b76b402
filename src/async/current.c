/* The public API of the current scope: memory, cleanups, errors, time and logging. */
#include "async/blocking.h"
#include "base/buf.h"
#include "base/log/log.h"

#include <stdckdint.h>

/* A cancelled scope keeps its first error: later failures are consequences of the cancellation. */
OW_PRINTF(2, 0) static void set_error(ow_scope *scope, const char *format, va_list values) {
    if (scope->cancelled && scope->error)
        return;
    ow_buf detail = {0};
    ow_buf_vprintf(&detail, format, values);
    ow_scope_set_error(scope, detail.failed ? NULL : detail.data);
    ow_buf_free(&detail);
}

ow_status ow_fail_current_scope(ow_status status, const char *format, ...) {
    ow_scope *scope = ow_current.scope;
    /* With no scope, or in a cleanup of a closed scope, the error can only be logged. */
    bool log_only = !scope || (scope->cancelled && scope->loop && !ow_current.task);
    ow_scope log_scope = {.name = scope ? scope->name : "",
                          .request_id = scope ? scope->request_id : 0};
    ow_scope *target = log_only ? &log_scope : scope;
    va_list values;
    va_start(values, format);
    set_error(target, format, values);
    va_end(values);

    if (!target->cancelled)
        ow_scope_record_operation_status(target, status);
    if (!target->cancelled && (status == OW_MISUSE || !scope))
        ow_scope_log(target, OW_LOG_ERROR, "misuse", status);
    if (log_only)
        ow_scope_set_error(&log_scope, NULL);
    else
        ow_scope_cancel(scope, status);
    return status;
}

ow_status ow_fail(ow_status status, const char *format, ...) {
    if (ow_current.scope) {
        va_list values;
        va_start(values, format);
        set_error(ow_current.scope, format, values);
        va_end(values);
    }
    return status;
}

const char *ow_error(void) {
    return ow_current.scope && ow_current.scope->error ? ow_current.scope->error : "";
}

void *ow_alloc(size_t count, size_t size) {
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return NULL;
    size_t total = 0;
    bool overflows = ckd_mul(&total, count, size);
    void *memory = overflows ? NULL : ow_arena_alloc_aligned(scope->arena, total);
    if (!memory)
        ow_fail_current_scope(OW_NO_MEMORY, "no memory for %zu objects of %zu bytes", count, size);
    return memory;
}

char *ow_format(const char *format, ...) {
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return NULL;
    char buffer[128];
    ow_buf buf = OW_BUF_FROM_ARRAY(buffer);
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&buf, format, values);
    va_end(values);
    char *text = buf.failed ? NULL : ow_arena_copy(scope->arena, ow_buf_as_str(&buf));
    ow_buf_free(&buf);
    if (!text)
        ow_fail_current_scope(OW_NO_MEMORY, "no memory to format \"%s\"", format);
    return text;
}

ow_status ow_defer(void (*cleanup)(void *arg), void *arg) {
    ow_cleanup *storage = ow_scope_require_current(__func__) ? ow_alloc(1, sizeof *storage) : NULL;
    if (!storage) {
        cleanup(arg);
        return ow_current.scope ? OW_NO_MEMORY : OW_MISUSE;
    }
    ow_scope_defer(ow_current.scope, storage, cleanup, arg);
    return OW_OK;
}

/* The scope with the earliest deadline among `scope` and the ancestors that can cancel it. */
static ow_scope *find_earliest_deadline_scope(ow_scope *scope) {
    ow_scope *earliest = scope;
    while (!scope->kind->shielded && (scope = scope->parent))
        if (ow_timer_get_deadline(&scope->deadline) < ow_timer_get_deadline(&earliest->deadline))
            earliest = scope;
    return earliest;
}

ow_time ow_scope_get_deadline(ow_scope *scope) {
    return ow_timer_get_deadline(&find_earliest_deadline_scope(scope)->deadline);
}

static ow_status get_job_cancel_status(const ow_thread_pool_job *job) {
    OW_TRY(job->cancel_status);
    return job->deadline <= ow_clock_read_loop_time() ? OW_TIMEOUT : OW_OK;
}

ow_status ow_cancelled(void) {
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return OW_MISUSE;
    if (ow_current.job)
        return ow_scope_get_outcome(scope, get_job_cancel_status(ow_current.job));
    ow_scope *earliest = find_earliest_deadline_scope(scope);
    ow_time deadline = ow_timer_get_deadline(&earliest->deadline);
    if (deadline <= ow_clock_read())
        ow_scope_set_deadline(earliest, deadline); /* expires it as its timer would */
    return scope->cancelled;
}

ow_time ow_clock_read_loop_time(void) {
    return ow_clock_read() + (ow_current.job ? ow_current.job->clock_offset : 0);
}

int64_t ow_now_ms(void) {
    return ow_clock_read_loop_time() / OW_MS;
}

int64_t ow_time_left_ms(void) {
    if (!ow_scope_require_current(__func__) || ow_cancelled())
        return 0;
    ow_time deadline =
        ow_current.job ? ow_current.job->deadline : ow_scope_get_deadline(ow_current.scope);
    if (deadline == OW_NEVER)
        return OW_NO_TIMEOUT;
    ow_time remaining = deadline - ow_clock_read_loop_time();
    return (OW_MAX(remaining, 0) + OW_MS - 1) / OW_MS;
}

void ow_log(ow_log_level level, const char *message, const ow_log_field *fields, size_t count) {
    uint64_t request_id = ow_current.scope ? ow_current.scope->request_id : 0;
    ow_log_write(level, request_id, message, fields, count);
}
