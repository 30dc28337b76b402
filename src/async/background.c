/* Background jobs. Each is a child of the loop's `root_scope`, which shutdown waits for. */
#include "async/background.h"

#include "async/function_future.h"
#include "async/loop.h"
#include "async/task.h"
#include "async/writes.h"

#include <outwait/task.h>

typedef struct {
    ow_scope scope;
    ow_scope *origin; /* referenced, since `arg` may point into its memory */
    ow_loop_callback start_callback;
    ow_task_fn *fn;
    void *arg;
} background_job;

static void on_released(ow_scope *scope) {
    ow_scope *origin = ((background_job *)scope)->origin;
    ow_scope_free(scope);
    ow_scope_unref(origin);
}

static const ow_scope_kind finite_kind = {.on_released = on_released};
static const ow_scope_kind daemon_kind = {.on_released = on_released};

static void cancel_if_daemon(ow_scope *scope) {
    if (scope->kind == &daemon_kind)
        ow_scope_cancel(scope, OW_CANCELLED);
}

void ow_background_cancel_daemons(void) {
    ow_scope_for_each_child(&ow_current.loop->root_scope, cancel_if_daemon);
}

static void on_returned(void *owner, ow_status status) {
    ow_scope *scope = owner;
    bool was_stopped = scope->kind == &daemon_kind && scope->cancelled == OW_CANCELLED;
    if (status != OW_OK && !was_stopped)
        ow_scope_log(scope, OW_LOG_ERROR, "background job failed", status);
    ow_scope_close(scope);
}

static ow_status run_job(void *arg) {
    const background_job *self = arg;
    return ow_complete_writes(self->fn(self->arg));
}

static void start_job(ow_loop_callback *callback) {
    background_job *self = OW_CONTAINER_OF(callback, background_job, start_callback);
    ow_task_run(&self->scope, self->fn ? run_job : NULL, self, on_returned, self);
}

ow_status ow_background_sized(ow_task_fn *fn, const void *in, size_t size,
                              const ow_background_options *options) {
    ow_scope *origin = ow_current.scope;
    if (!origin || !origin->loop)
        return ow_fail_current_scope(OW_MISUSE,
                                     "ow_background needs a loop: call it from a handler or hook");
    /* `in` may contain the NULL from a failed allocation that cancelled `origin`. That does not
     * apply to a timeout or a client disconnect, which is when a follow-up job may be needed. */
    if (origin->cancelled && origin->cancelled != OW_TIMEOUT && origin->cancelled != OW_CANCELLED)
        return origin->cancelled;

    const ow_scope_kind *kind = options->until_stop ? &daemon_kind : &finite_kind;
    background_job *self = ow_scope_new(sizeof *self, kind, &origin->loop->root_scope);
    if (!self)
        return OW_NO_MEMORY;
    ow_scope_ref(origin);
    self->origin = origin;
    self->fn = fn;
    const char *name = options->name ? options->name : options->fn_name_;
    self->scope.name = name ? name : "a background job";
    self->scope.request_id = origin->request_id;
    self->scope.trace = origin->trace;
    self->scope.joins_tasks = true;
    self->arg = ow_copy_argument(self->scope.arena, in, size, self->scope.name);
    if (!self->arg) {
        ow_scope_close(&self->scope);
        return origin->cancelled;
    }

    int64_t timeout_ms = options->timeout_ms ? options->timeout_ms : OW_DEFAULT_TIMEOUT_MS;
    if (!options->until_stop)
        ow_scope_set_deadline(&self->scope, ow_time_after(ow_clock_read(), timeout_ms));
    else if (origin->loop->stopping)
        ow_scope_cancel(&self->scope, OW_CANCELLED);
    ow_loop_queue_ready(&self->start_callback, start_job);
    return OW_OK;
}
