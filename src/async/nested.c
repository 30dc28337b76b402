/* Scopes that a task enters for one call: ow_within and ow_shield. */
#include "async/loop.h"
#include "async/writes.h"

static ow_status call_in_scope(ow_scope *inner, int64_t timeout_ms, ow_task_fn *fn, void *arg) {
    ow_scope *outer = ow_current.scope;
    if (inner->loop)
        ow_scope_set_deadline(inner, ow_time_after(ow_clock_read(), timeout_ms));
    ow_current.scope = inner;
    ow_status status = inner->cancelled ? OW_OK : ow_complete_writes(fn(arg));
    status = ow_scope_get_outcome(inner, status);
    ow_current.scope = outer;
    if (status != OW_OK)
        ow_fail(status, "%s", inner->error ? inner->error : ow_status_message(status));
    ow_scope_close(inner);
    return status;
}

ow_status ow_within(int64_t timeout_ms, ow_task_fn *fn, void *arg) {
    static const ow_scope_kind kind = {.on_released = ow_scope_free};
    ow_scope *outer = ow_scope_require_current(__func__);
    if (!outer)
        return OW_MISUSE;
    ow_scope *inner = ow_scope_new(sizeof *inner, &kind, outer);
    return inner ? call_in_scope(inner, timeout_ms, fn, arg) : OW_NO_MEMORY;
}

ow_status ow_shield(int64_t timeout_ms, ow_task_fn *fn, void *arg) {
    static const ow_scope_kind kind = {.shielded = true};
    ow_scope *outer = ow_scope_require_current(__func__);
    if (!outer)
        return OW_MISUSE;
    if (timeout_ms == OW_NO_TIMEOUT)
        return ow_fail_current_scope(OW_MISUSE,
                                     "ow_shield needs a timeout, since nothing else can cancel it");
    ow_scope *inner = ow_arena_alloc(outer->arena, sizeof *inner);
    if (!inner)
        return OW_NO_MEMORY;
    ow_scope_open(inner, &kind, outer, outer->arena);
    return call_in_scope(inner, timeout_ms, fn, arg);
}
