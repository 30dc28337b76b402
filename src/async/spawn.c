/* Child tasks. Each runs in a child scope that shares its parent's memory, so that it can be
 * cancelled alone and its results outlive it. */
#include "async/spawn.h"

#include "async/function_future.h"
#include "async/future.h"
#include "async/loop.h"
#include "async/task.h"
#include "async/writes.h"

#include <outwait/task.h>

typedef struct {
    ow_function_future function;
    ow_scope scope;
    ow_loop_callback start_callback;
} child_task;

/* The future settles at once; the child's scope keeps the memory until the child has returned. */
static void stop_child(ow_future *future, ow_status reason) {
    child_task *self = (child_task *)future;
    if (!self->function.fn)
        return;
    ow_scope_cancel(&self->scope, reason);
    if (self->scope.has_written)
        ow_track_failed_write(future);
}

static void describe_child(const ow_future *future, ow_buf *label) {
    ow_buf_printf(label, "task %s", ((const ow_function_future *)future)->name);
}

static void on_returned(void *owner, ow_status status) {
    child_task *self = owner;
    if (status != OW_OK && self->scope.has_written)
        ow_track_failed_write(&self->function.future);
    ow_function_future_settle(&self->function, status, &self->scope);
    ow_scope_close(&self->scope);
}

static ow_status run_child(void *arg) {
    const child_task *self = arg;
    return ow_complete_writes(self->function.fn(self->function.future.data));
}

static void start_child(ow_loop_callback *callback) {
    child_task *self = OW_CONTAINER_OF(callback, child_task, start_callback);
    self->scope.runnable_count--;
    ow_task_run(&self->scope, run_child, self, on_returned, self);
}

static const ow_future_kind kind = {stop_child, describe_child, .is_function_future = true};
static const ow_scope_kind scope_kind = {0};

bool ow_spawn_is_task_future(const ow_future *future) {
    return future->kind == &kind;
}

const ow_future *ow_spawn_get_future(const ow_scope *scope) {
    return scope->kind == &scope_kind ? &OW_CONTAINER_OF(scope, child_task, scope)->function.future
                                      : NULL;
}

bool ow_spawn_has_writes(ow_future *future) {
    child_task *self = (child_task *)future;
    return self->scope.has_written ||
           (ow_future_is_pending(future) && ow_scope_has_incomplete_write(&self->scope));
}

ow_future *ow_spawn_sized(ow_task_fn *fn, const void *in_out, size_t size, const char *name) {
    child_task *self = ow_future_new(sizeof *self, &kind, "ow_spawn");
    if (!self)
        return NULL;
    ow_future *future = &self->function.future;
    self->function.name = name;
    if (ow_future_is_pending(future) &&
        ow_function_future_prepare(&self->function, fn, future->scope->arena, in_out, size)) {
        ow_scope_open(&self->scope, &scope_kind, future->scope, future->scope->arena);
        self->scope.runnable_count++;
        ow_loop_queue_ready(&self->start_callback, start_child);
    }
    return future;
}
