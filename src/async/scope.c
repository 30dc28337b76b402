/* The lifecycle of a scope: open, perhaps cancelled, closed, finished, released. */
#include "async/scope.h"

#include "async/future.h"
#include "async/loop.h"
#include "base/log/log.h"

#include <stdlib.h>
#include <string.h>

void ow_scope_open(ow_scope *scope, const ow_scope_kind *kind, ow_scope *parent, ow_arena *arena) {
    *scope = (ow_scope){.kind = kind, .arena = arena, .parent = parent, .name = ""};
    ow_scope_ref_active(scope);
    ow_list_init(&scope->children);
    ow_list_init(&scope->futures);
    if (!parent)
        return;
    scope->loop = parent->loop;
    scope->request_id = parent->request_id;
    scope->trace = parent->trace;
    scope->name = parent->name;
    scope->joins_tasks = parent->joins_tasks;
    scope->cancelled = kind->shielded ? OW_OK : parent->cancelled;
    ow_list_push_back(&parent->children, &scope->sibling);
    ow_scope_ref_active(parent);
}

void *ow_scope_new(size_t size, const ow_scope_kind *kind, ow_scope *parent) {
    ow_arena *arena = ow_arena_new(size);
    if (!arena)
        return NULL;
    ow_scope *scope = (ow_scope *)(arena + 1);
    memset(scope + 1, 0, size - sizeof *scope);
    ow_scope_open(scope, kind, parent, arena);
    return scope;
}

void ow_scope_free(ow_scope *scope) {
    ow_arena_release(scope->arena);
}

void ow_scope_for_each_child(ow_scope *scope, void (*visit)(ow_scope *child)) {
    ow_scope *visited = NULL;
    ow_scope_ref(scope);
    OW_LIST_FOR_EACH (link, &scope->children) {
        ow_scope *child = OW_CONTAINER_OF(link, ow_scope, sibling);
        ow_scope_ref(child);
        if (visited)
            ow_scope_unref(visited);
        visit(child);
        visited = child;
    }
    if (visited)
        ow_scope_unref(visited);
    ow_scope_unref(scope);
}

static void propagate_cancellation(ow_scope *child) {
    if (!child->kind->shielded)
        ow_scope_cancel(child, child->parent->cancelled);
}

static void cancel_contents(ow_scope *scope) {
    ow_timer_stop(&scope->deadline);
    while (!ow_list_is_empty(&scope->futures))
        ow_future_cancel(OW_CONTAINER_OF(scope->futures.next, ow_future, link), scope->cancelled);
    if (!ow_list_is_empty(&scope->children))
        ow_scope_for_each_child(scope, propagate_cancellation);
}

void ow_scope_cancel(ow_scope *scope, ow_status reason) {
    if (scope->cancelled)
        return;
    scope->cancelled = (uint8_t)reason;
    ow_scope_ref(scope);
    cancel_contents(scope);
    if (scope->kind->on_cancelled)
        scope->kind->on_cancelled(scope);
    ow_scope_unref(scope);
}

void ow_scope_close(ow_scope *scope) {
    if (!scope->cancelled) {
        scope->cancelled = OW_CANCELLED;
        cancel_contents(scope);
    }
    ow_scope_unref_active(scope);
}

static ow_cleanup *pop_finish_callback(ow_scope *scope) {
    ow_cleanup **link = &scope->cleanups;
    while (*link && !(*link)->runs_on_finish)
        link = &(*link)->next;
    ow_cleanup *callback = *link;
    if (callback)
        *link = callback->next;
    return callback;
}

static void run_finish_callbacks(ow_scope *scope) {
    struct ow_current caller = ow_current;
    ow_current.scope = scope;
    ow_current.task = NULL;
    for (ow_cleanup *callback; (callback = pop_finish_callback(scope));)
        callback->run(callback->arg);
    ow_current_restore(&caller);
}

void ow_scope_unref_active(ow_scope *scope) {
    /* A cleanup may open a shield in a scope that has finished, which must not finish again. */
    for (ow_scope *each = scope; each && --each->active_count == 0 && !each->finished;
         each = each->parent) {
        each->finished = true;
        if (each->cleanups)
            run_finish_callbacks(each);
        if (each->kind->on_finished)
            each->kind->on_finished(each);
    }
    ow_scope_unref(scope);
}

static void run_cleanups(ow_scope *scope) {
    struct ow_current caller = ow_current;
    ow_current.scope = scope;
    ow_current.task = NULL;
    while (scope->cleanups && scope->ref_count == 1) {
        ow_cleanup *cleanup = scope->cleanups;
        scope->cleanups = cleanup->next;
        cleanup->run(cleanup->arg);
    }
    ow_current_restore(&caller);
}

void ow_scope_unref(ow_scope *scope) {
    while (scope) {
        /* Cleanups run under the last reference. If a cleanup starts a job, which takes a new
         * reference, the remaining cleanups wait until that is released. */
        if (scope->ref_count == 1 && scope->cleanups)
            run_cleanups(scope);
        if (--scope->ref_count)
            return;
        ow_scope *parent = scope->parent;
        ow_list_remove(&scope->sibling);
        ow_scope_set_error(scope, NULL);
        if (scope->kind->on_released)
            scope->kind->on_released(scope);
        scope = parent;
    }
}

static void on_deadline(ow_timer *timer) {
    ow_scope *scope = OW_CONTAINER_OF(timer, ow_scope, deadline);
    ow_scope_describe_pending(scope);
    ow_scope_cancel(scope, OW_TIMEOUT);
}

void ow_scope_set_deadline(ow_scope *scope, ow_time deadline) {
    if (scope->cancelled)
        return;
    if (deadline <= ow_clock_now())
        on_deadline(&scope->deadline);
    else
        ow_timer_start_at(&scope->deadline, deadline, on_deadline);
}

void ow_scope_defer(ow_scope *scope, ow_cleanup *storage, void (*run)(void *arg), void *arg) {
    *storage = (ow_cleanup){scope->cleanups, run, arg};
    scope->cleanups = storage;
}

void ow_scope_on_finish(ow_scope *scope, ow_cleanup *storage, void (*run)(void *arg), void *arg) {
    ow_scope_defer(scope, storage, run, arg);
    storage->runs_on_finish = true;
}

void ow_scope_move_cleanups(ow_scope *scope, ow_scope *destination) {
    bool is_ancestor = ow_scope_is_within(scope, destination);
    ow_cleanup **source_link = &scope->cleanups, **destination_link = &destination->cleanups;
    for (ow_cleanup *cleanup; (cleanup = *source_link);) {
        if (cleanup->runs_on_finish && !is_ancestor) {
            source_link = &cleanup->next;
            continue;
        }
        *source_link = cleanup->next;
        cleanup->next = *destination_link;
        *destination_link = cleanup;
        destination_link = &cleanup->next;
    }
}

void ow_scope_set_error(ow_scope *scope, const char *detail) {
    char *previous = scope->error; /* `detail` may point into it */
    scope->error = detail ? strdup(detail) : NULL;
    if (previous)
        free(previous);
}

void ow_scope_log(const ow_scope *scope, ow_log_level level, const char *message,
                  ow_status status) {
    const ow_log_field fields[] = {
        ow_field("in", scope->name),
        ow_field("status", ow_status_name(status)),
        ow_field("error", scope->error ? scope->error : ow_status_message(status)),
    };
    ow_log_write(level, scope->request_id, message, fields, OW_ARRAY_SIZE(fields));
}
