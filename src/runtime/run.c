/* One task on a loop of its own. */
#include "async/task.h"
#include "async/writes.h"
#include "runtime/threads.h"

#include <errno.h>
#include <outwait/task.h>

typedef struct {
    ow_loop_callback start_callback;
    ow_task_fn *fn;
    void *arg;
    int64_t timeout_ms;
    ow_scope *scope;
    ow_status status;
} run_state;

static void on_returned(void *owner, ow_status status) {
    run_state *self = owner;
    self->status = status;
    if (self->scope)
        ow_scope_close(self->scope);
    ow_loop_stop(NULL);
}

static ow_status run_function(void *arg) {
    const run_state *self = arg;
    return ow_complete_writes(self->fn(self->arg));
}

static void start_task(ow_loop_callback *callback) {
    static const ow_scope_kind kind = {.on_released = ow_scope_free};
    run_state *self = OW_CONTAINER_OF(callback, run_state, start_callback);
    self->scope = ow_scope_new(sizeof *self->scope, &kind, &ow_current.loop->root_scope);
    if (!self->scope) {
        on_returned(self, OW_NO_MEMORY);
        return;
    }
    self->scope->name = "ow_run";
    ow_scope_set_deadline(self->scope, ow_time_after(ow_clock_read(), self->timeout_ms));
    ow_task_run(self->scope, self->fn ? run_function : NULL, self, on_returned, self);
}

ow_status ow_run_with(ow_task_fn *fn, void *arg, const ow_run_options *options) {
    if (ow_current.loop)
        return ow_fail_current_scope(OW_MISUSE,
                                     "ow_run was called on a loop, which it would block");
    ow_thread_pools pools;
    ow_thread_pools_init(&pools,
                         options->pool_threads ? options->pool_threads : OW_DEFAULT_POOL_THREADS,
                         options->pool_queue ? options->pool_queue : OW_DEFAULT_POOL_QUEUE);
    run_state self = {.fn = fn, .arg = arg};
    self.timeout_ms = options->timeout_ms ? options->timeout_ms : OW_DEFAULT_TIMEOUT_MS;
    ow_loop *loop = ow_loop_new(0, &pools, options->virtual_time);
    if (loop) {
        ow_loop_callback_enqueue(&loop->ready_queue, &self.start_callback, start_task);
        ow_loop_run(loop);
    } else {
        self.status = errno == ENOMEM ? OW_NO_MEMORY : OW_BUSY;
    }
    ow_thread_pools_free(&pools);
    if (loop)
        ow_loop_free(loop);
    return self.status;
}
