/* ow_pair_sync: the only access to a pair from another thread.
 *
 * The handle is looked up twice: by the caller, to find the loop, and again on the loop, where the
 * pair cannot end between the look-up and the call. The caller waits meanwhile, so the sync_call
 * lives on its stack. */
#include "web/actions/pair.h"

#include "async/task.h"
#include "web/pipeline/request.h"

#include <semaphore.h>

static const char handle_kind;

typedef struct {
    ow_loop_callback callback;
    ow_handle handle;
    ow_status (*fn)(ow_request *req, void *arg);
    void *arg;
    ow_status status;
    struct ow_current caller;
    sem_t done; /* for a caller that is not a loop */
} sync_call;

ow_pair_handle ow_pair_handle_of(ow_request *req) {
    ow_pair_manager *pair = ow_pair_get_manager(req, __func__);
    if (!pair || pair->stage == OW_PAIR_CLOSED)
        return (ow_pair_handle){0};
    if (!pair->handle.generation) {
        if (ow_handle_register(&pair->handle, &handle_kind, req))
            ow_current.loop->external_operation_count++;
        else
            ow_request_fail(req, OW_NO_MEMORY, "no memory for a pair's handle");
    }
    return (ow_pair_handle){pair->handle.generation, pair->handle.slot};
}

void ow_pair_unregister_handle(ow_pair_manager *pair) {
    if (!pair->handle.generation)
        return;
    ow_handles_lock();
    (void)ow_handle_unregister(pair->handle, &handle_kind);
    ow_handles_unlock();
    pair->handle = (ow_handle){0};
    ow_current.loop->external_operation_count--;
}

/* On the request's loop. */
static ow_status invoke_function(const sync_call *self) {
    ow_handles_lock();
    ow_request *req = ow_handle_find(self->handle, &handle_kind);
    ow_handles_unlock();
    if (!req)
        return OW_TOO_LATE;

    struct ow_current saved_context = ow_current;
    ow_scope *scope = req->exchange.active_scope;
    ow_current.scope = scope;
    ow_current.task = NULL;
    ow_status status = self->fn(req, self->arg);
    ow_current_restore(&saved_context);
    if (status != OW_OK)
        ow_scope_cancel(scope, status);
    return status;
}

static void wake_caller(ow_loop_callback *callback) {
    ow_task_wake(OW_CONTAINER_OF(callback, sync_call, callback)->caller.task);
}

static void run_sync_call(ow_loop_callback *callback) {
    sync_call *self = OW_CONTAINER_OF(callback, sync_call, callback);
    self->status = invoke_function(self);
    if (self->caller.loop)
        ow_loop_post(self->caller.loop, callback, wake_caller);
    else
        sem_post(&self->done);
}

/* The call runs user code, so it goes through the ready queue. */
static void on_posted(ow_loop_callback *callback) {
    ow_loop_queue_ready(callback, run_sync_call);
}

static void await_other_loop(void) {
    ow_current.loop->external_operation_count++;
    ow_task_suspend();
    ow_current.loop->external_operation_count--;
}

ow_status ow_pair_sync(ow_pair_handle handle, ow_status (*fn)(ow_request *req, void *arg),
                       void *arg) {
    if (!fn)
        return ow_fail_current_scope(OW_MISUSE, "ow_pair_sync needs a function");
    sync_call self = {
        .handle = {handle.generation, handle.slot}, .fn = fn, .arg = arg, .caller = ow_current};
    bool can_wait = !ow_current.loop || ow_current.task;
    sem_init(&self.done, 0, 0);

    ow_handles_lock();
    const ow_request *req = ow_handle_find(self.handle, &handle_kind);
    ow_loop *loop = req ? req->exchange.scope.loop : NULL;
    bool is_other_loop = loop && loop != ow_current.loop;
    if (is_other_loop && can_wait)
        ow_loop_post(loop, &self.callback, on_posted); /* the lock keeps the request's loop alive */
    ow_handles_unlock();

    if (!is_other_loop)
        self.status = loop ? invoke_function(&self) : OW_TOO_LATE;
    else if (!can_wait)
        self.status = ow_fail_current_scope(
            OW_MISUSE, "on another loop, ow_pair_sync needs a task to wait on");
    else if (ow_current.loop)
        await_other_loop();
    else
        while (sem_wait(&self.done) != 0)
            continue;
    sem_destroy(&self.done);
    return self.status;
}
