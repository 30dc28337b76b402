/* Promises. Completion and cancellation race to unregister the handle, and the first wins.
 *
 * A completer that wins posts the result to the loop. If the future is cancelled before the result
 * arrives, the promise holds a reference to the scope, so that the payload is still released by a
 * scope cleanup. */
#include "async/promise.h"

#include "async/future.h"
#include "async/handle.h"
#include "async/loop.h"

typedef struct {
    ow_future future;
    ow_handle handle;
    const char *name;
    bool is_external; /* counted in the loop's `external_operation_count` */
    ow_cleanup cleanup;
    /* Written by the completing thread. */
    ow_loop_callback delivery;
    ow_status status;
    void *payload;
    void (*release)(void *payload);
} promise_state;

static const ow_future_kind promise_kind;

static promise_state *unregister_promise(ow_handle handle) {
    ow_handles_lock();
    promise_state *self = ow_handle_unregister(handle, &promise_kind);
    ow_handles_unlock();
    return self;
}

static void stop_promise(ow_future *future, ow_status) {
    future->scope->loop->external_operation_count -= ((promise_state *)future)->is_external;
    if (!unregister_promise(((promise_state *)future)->handle))
        ow_scope_ref(future->scope);
}

static void describe_promise(const ow_future *future, ow_buf *label) {
    ow_buf_printf(label, "promise %s", ((const promise_state *)future)->name);
}

static const ow_future_kind promise_kind = {stop_promise, describe_promise};

static void deliver_result(ow_loop_callback *callback) {
    promise_state *self = OW_CONTAINER_OF(callback, promise_state, delivery);
    if (self->release)
        ow_scope_defer(ow_scope_get_memory_owner(self->future.scope), &self->cleanup, self->release,
                       self->payload);
    if (!ow_future_is_pending(&self->future)) {
        ow_scope_unref(self->future.scope);
        return;
    }
    ow_current.loop->external_operation_count -= self->is_external;
    self->future.data = self->payload;
    ow_future_settle(&self->future, self->status);
}

static ow_status complete_promise(ow_handle handle, ow_status status, void *payload,
                                  void (*release)(void *)) {
    promise_state *self = unregister_promise(handle);
    if (!self)
        return OW_TOO_LATE;
    self->status = status;
    self->payload = payload;
    self->release = release;
    ow_loop_post(self->future.scope->loop, &self->delivery, deliver_result);
    return OW_OK;
}

ow_future *ow_promise_new_internal(ow_promise *promise, const char *name) {
    *promise = (ow_promise){0};
    promise_state *self = ow_future_new(sizeof *self, &promise_kind, "ow_promise_new");
    if (!ow_future_is_pending((ow_future *)self))
        return (ow_future *)self;
    self->name = name ? name : "";
    if (ow_handle_register(&self->handle, &promise_kind, self))
        *promise = self->handle;
    else
        ow_future_settle(&self->future, OW_NO_MEMORY);
    return &self->future;
}

ow_future *ow_promise_new(ow_promise *promise, const char *name) {
    ow_future *future = ow_promise_new_internal(promise, name);
    if (ow_future_is_pending(future)) {
        ((promise_state *)future)->is_external = true;
        ow_current.loop->external_operation_count++;
    }
    return future;
}

ow_status ow_promise_resolve(ow_promise promise, void *payload, void (*release)(void *payload)) {
    return complete_promise(promise, OW_OK, payload, release);
}

ow_status ow_promise_reject(ow_promise promise, ow_status status) {
    return complete_promise(promise, status == OW_OK ? OW_FAILED : status, NULL, NULL);
}

bool ow_promise_wanted(ow_promise promise) {
    ow_handles_lock();
    bool is_pending = ow_handle_find(promise, &promise_kind) != NULL;
    ow_handles_unlock();
    return is_pending;
}
