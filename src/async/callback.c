/* Begin/End and completed events: an observer that queues a callback, which runs user code on a
 * task. */
#include "async/function_future.h"
#include "async/future.h"
#include "async/loop.h"
#include "async/task.h"

#include <outwait/callback.h>

/* A future in the scope that called ow_begin, so that it is cancelled with that scope. */
typedef struct {
    ow_future future;
    ow_observer observer;
    ow_loop_callback start_callback;
    ow_future *awaited;
    ow_callback *callback;
    void *state;
} continuation;

static void stop_continuation(ow_future *future, ow_status) {
    continuation *self = (continuation *)future;
    ow_list_remove(&self->observer.link);
    if (ow_list_is_linked(&self->start_callback.link))
        future->scope->runnable_count--;
    ow_loop_callback_cancel(&self->start_callback);
}

static ow_status invoke_callback(void *arg) {
    continuation *self = arg;
    return self->callback(self->awaited, self->state);
}

static void on_returned(void *scope, ow_status status) {
    if (status != OW_OK)
        ow_scope_cancel(scope, status);
}

static void start_continuation(ow_loop_callback *callback) {
    continuation *self = OW_CONTAINER_OF(callback, continuation, start_callback);
    self->future.scope->runnable_count--;
    ow_future_settle(&self->future, OW_OK);
    ow_task_run(self->future.scope, invoke_callback, self, on_returned, self->future.scope);
}

static void on_settled(ow_observer *observer, ow_future *) {
    continuation *self = OW_CONTAINER_OF(observer, continuation, observer);
    self->future.scope->runnable_count++;
    ow_loop_queue_ready(&self->start_callback, start_continuation);
}

static bool outlives_scope(const ow_scope *owner, const ow_scope *scope) {
    while (scope && scope->arena != owner->arena)
        scope = scope->parent;
    return scope != NULL;
}

ow_future *ow_begin(ow_future *future, ow_callback *callback, void *state) {
    static const ow_future_kind kind = {.stop = stop_continuation};
    if (!future || !callback || !ow_future_check_loop(future, __func__) ||
        !ow_check_pointer(state, "a callback's state"))
        return future;
    continuation *self = ow_future_new(sizeof *self, &kind, __func__);
    if (!ow_future_is_pending((ow_future *)self))
        return future;
    if (!outlives_scope(future->scope, self->future.scope)) {
        ow_fail_current_scope(OW_MISUSE,
                              "ow_begin needs a future of the current scope or an enclosing scope");
        return future;
    }
    self->awaited = future;
    self->callback = callback;
    self->state = state;
    if (ow_future_is_pending(future))
        ow_future_observe(future, &self->observer, on_settled);
    else
        on_settled(&self->observer, future);
    return future;
}

ow_status ow_end(ow_future *future) {
    if (!future)
        return ow_await(NULL);
    /* A settled future needs no task, so that a synced function can call ow_end on it. */
    bool is_settled_locally =
        ow_current.scope && future->scope->loop == ow_current.loop && !ow_future_is_pending(future);
    OW_TRY(is_settled_locally ? ow_current.scope->cancelled : ow_await(future));
    return future->status ? ow_fail(future->status, "%s", ow_result_error(future)) : OW_OK;
}

ow_status ow_end_into_sized(ow_future *future, void *out, size_t size) {
    OW_TRY(ow_end(future));
    return ow_function_future_copy_out(future, out, size);
}

typedef struct subscription {
    struct subscription *next;
    ow_callback *handler;
    void *state;
} subscription;

struct ow_event {
    ow_arena *arena;
    subscription *first, **last;
};

ow_event *ow_event_new(void) {
    ow_event *event = ow_alloc(1, sizeof *event);
    if (event)
        *event = (ow_event){.arena = ow_current.scope->arena, .last = &event->first};
    return event;
}

void ow_event_subscribe(ow_event *event, ow_callback *handler, void *state) {
    if (!event || !ow_check_pointer(state, "an event handler's state"))
        return;
    if (!handler || !ow_current.scope || ow_current.scope->arena != event->arena) {
        ow_fail_current_scope(OW_MISUSE, "ow_event_subscribe needs a non-NULL handler, and must be "
                                         "called in the scope that created the event");
        return;
    }
    subscription *added = ow_alloc(1, sizeof *added);
    if (added) {
        *added = (subscription){.handler = handler, .state = state};
        *event->last = added;
        event->last = &added->next;
    }
}

static ow_status raise_event(ow_future *future, void *state) {
    const ow_event *event = state;
    for (const subscription *each = event->first; each; each = each->next) {
        OW_TRY(each->handler(future, each->state));
        OW_TRY(ow_current.scope->cancelled);
    }
    return OW_OK;
}

ow_future *ow_event_start(ow_event *event, ow_future *future) {
    return ow_begin(future, event ? raise_event : NULL, event);
}
