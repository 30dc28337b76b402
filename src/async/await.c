/* Awaiting futures. Every await uses one primitive: suspend the task until enough futures of a set
 * have settled.
 *
 * The wait is itself a future, on the task's stack, so that scope cancellation reaches it like any
 * other future. It holds a reference to the scope of each observed future, since another task may
 * close that scope before the wait has read the result. */
#include "async/future.h"
#include "async/task.h"

#include <stdlib.h>

enum { INLINE_OBSERVER_COUNT = 8 };

typedef enum { UNTIL_ALL_OR_FAILURE, UNTIL_ALL, UNTIL_ONE } wait_mode;

typedef struct {
    ow_future *const *futures;
    size_t count;
    wait_mode mode;
    bool keep_others;
    size_t *first; /* gets the index of the future that ends the wait, unless NULL */
} wait_set;

typedef struct {
    ow_future future;
    ow_task *task;
    size_t pending;
    wait_mode mode;
} wait_state;

typedef struct {
    ow_observer observer;
    wait_state *wait;
    ow_scope *scope;
} wait_observer;

static bool is_wait_failure(const ow_future *future) {
    return !future || (future->status != OW_OK && !future->optional);
}

static bool should_end_wait(const ow_future *future, wait_mode mode) {
    return mode == UNTIL_ONE || (mode == UNTIL_ALL_OR_FAILURE && is_wait_failure(future));
}

static void wake_task(ow_future *future, ow_status) {
    future->scope->runnable_count++;
    ow_task_wake(((wait_state *)future)->task);
}

static void on_settled(ow_observer *observer, ow_future *future) {
    wait_state *wait = ((wait_observer *)observer)->wait;
    if (--wait->pending == 0 || should_end_wait(future, wait->mode))
        ow_future_cancel(&wait->future, OW_CANCELLED);
}

/* The index of the first future to settle among those that end the wait, or `set->count`. */
static size_t find_first_settled(const wait_set *set) {
    ow_future *const *futures = set->futures;
    size_t first = set->count;
    for (size_t i = 0; i < set->count; i++) {
        if (ow_future_is_pending(futures[i]) || !should_end_wait(futures[i], set->mode))
            continue;
        if (!futures[i])
            return i;
        if (first == set->count ||
            (int32_t)(futures[i]->settle_order - futures[first]->settle_order) < 0)
            first = i;
    }
    return first;
}

static ow_status finish_wait(const wait_set *set) {
    for (size_t i = 0; set->mode == UNTIL_ALL && !set->keep_others && i < set->count; i++)
        ow_future_mark_read(set->futures[i]);
    size_t first = find_first_settled(set);
    if (first == set->count)
        return OW_OK;
    if (set->first)
        *set->first = first;
    for (size_t i = 0; !set->keep_others && i < set->count; i++)
        ow_cancel(set->futures[i]);
    ow_future *future = set->futures[first];
    if (!is_wait_failure(future))
        return OW_OK;
    return ow_fail(ow_result_status(future), "%s", ow_result_error(future));
}

static ow_status suspend_until_settled(const wait_set *set, size_t pending) {
    static const ow_future_kind kind = {.stop = wake_task};
    wait_observer inline_observers[INLINE_OBSERVER_COUNT];
    wait_observer *observers =
        pending <= INLINE_OBSERVER_COUNT ? inline_observers : malloc(pending * sizeof *observers);
    if (!observers)
        return ow_fail_current_scope(OW_NO_MEMORY, "no memory to wait for %zu futures", pending);

    ow_scope *scope = ow_current.scope;
    wait_state wait = {.task = ow_current.task, .pending = pending, .mode = set->mode};
    size_t observer_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        ow_future *future = set->futures[i];
        if (ow_future_is_pending(future)) {
            observers[observer_count] = (wait_observer){.wait = &wait, .scope = future->scope};
            ow_scope_ref(future->scope);
            ow_future_observe(future, &observers[observer_count++].observer, on_settled);
        }
    }
    do { /* repeats if the failed future that woke the task has since been made optional */
        ow_future_start(&wait.future, &kind, scope);
        ow_task_suspend();
        scope->runnable_count--;
    } while (wait.pending && !scope->cancelled && find_first_settled(set) == set->count);

    for (size_t i = 0; i < observer_count; i++)
        ow_list_remove(&observers[i].observer.link);
    ow_status status = scope->cancelled ? (ow_status)scope->cancelled : finish_wait(set);
    for (size_t i = 0; i < observer_count; i++)
        ow_scope_unref(observers[i].scope);
    if (observers != inline_observers)
        free(observers);
    return status;
}

static ow_status await_set(const wait_set *set) {
    if (set->first)
        *set->first = set->count;
    if (ow_current.job)
        return ow_fail_current_scope(
            OW_MISUSE, "a thread pool job cannot await a future: await it on the loop");
    if (!ow_current.task)
        return ow_fail_current_scope(
            OW_MISUSE, "only a task can wait: await in a handler, task or start hook");
    if (set->mode == UNTIL_ONE && set->count == 0)
        return ow_fail_current_scope(OW_MISUSE,
                                     "ow_await_any and ow_await_first need at least one future");
    if (ow_current.scope->cancelled)
        return ow_current.scope->cancelled;

    size_t pending = 0;
    for (size_t i = 0; i < set->count; i++) {
        const ow_future *future = set->futures[i];
        if (!ow_future_is_pending(future)) {
            if (should_end_wait(future, set->mode))
                return finish_wait(set);
        } else if (future->scope->loop != ow_current.loop) {
            return ow_fail_current_scope(OW_MISUSE,
                                         "a future was awaited outside the loop that owns it");
        } else {
            pending++;
        }
    }
    return pending ? suspend_until_settled(set, pending) : finish_wait(set);
}

ow_status ow_await(ow_future *future) {
    return ow_await_all_of(&future, 1);
}

ow_status ow_await_all_of(ow_future *const *futures, size_t count) {
    return await_set(&(wait_set){futures, count, UNTIL_ALL_OR_FAILURE});
}

ow_status ow_await_settled_of(ow_future *const *futures, size_t count) {
    return await_set(&(wait_set){futures, count, UNTIL_ALL});
}

ow_status ow_await_unread(ow_future *future) {
    return await_set(&(wait_set){&future, 1, UNTIL_ALL, .keep_others = true});
}

ow_status ow_await_any_of(size_t *first, ow_future *const *futures, size_t count) {
    return await_set(&(wait_set){futures, count, UNTIL_ONE, .first = first});
}

ow_status ow_await_first_of(size_t *first, ow_future *const *futures, size_t count) {
    return await_set(&(wait_set){futures, count, UNTIL_ONE, .keep_others = true, .first = first});
}
