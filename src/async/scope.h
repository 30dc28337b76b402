/* Scopes: a tree on each loop. Cancellation propagates down, and each child references its parent.
 *
 * A scope is released when `ref_count` reaches zero. Its opener holds a reference until
 * ow_scope_close, and each child scope, running task and uninterruptible operation holds one. The
 * scope finishes earlier, once it is closed and none of its code runs: a background job or a
 * response that is being sent retains only its memory. Only the scope's loop accesses it. */
#pragma once

#include "async/timer.h"
#include "base/list.h"
#include "base/memory/arena.h"

#include <outwait/log.h>
#include <outwait/scope.h>

constexpr int OW_DEFAULT_TIMEOUT_MS = 45000;

typedef struct ow_loop ow_loop;
typedef struct ow_scope ow_scope;

typedef struct ow_scope_kind {
    bool shielded; /* its parent's cancellation and deadline stop here */
    /* Each may be NULL. `on_cancelled` runs after the contents are cancelled, unless ow_scope_close
     * cancelled them. `on_released` is the last use of the scope, and frees its memory if it owns
     * any. `on_finished` runs once, between closing and `on_released`. */
    void (*on_cancelled)(ow_scope *scope);
    void (*on_released)(ow_scope *scope);
    void (*on_finished)(ow_scope *scope);
} ow_scope_kind;

struct ow_scope {
    const ow_scope_kind *kind;
    ow_loop *loop; /* NULL for a scope in which nothing can wait */
    ow_arena *arena;
    ow_scope *parent;
    ow_list sibling, children;
    ow_list futures; /* those that have not settled */
    struct ow_cleanup *cleanups;
    ow_timer deadline;
    ow_time run_time; /* of a request or background job: how long its code has had a thread */
    uint64_t request_id;
    const struct ow_trace *trace; /* NULL unless its request is traced */
    const char *name;             /* the route or the job, for crash reports */
    char *error;                  /* the latest error message; malloc'd */
    uint32_t ref_count;
    uint32_t pool_job_count : 23,
        pool_admitted : 1;    /* of a request or background job, as a whole */
    uint8_t cancelled;        /* an ow_status; sticky */
    uint32_t active_count;    /* its opener, tasks, cancelled pool jobs and unfinished children */
    uint16_t runnable_count;  /* tasks that are in the ready queue, to start or resume in it */
    uint8_t operation_status; /* of a request: the latest 4xx ow_status that an operation gave it */
    bool finished : 1;
    /* For writes.h. */
    bool joins_tasks : 1;           /* inherited: child tasks and pool jobs count as writes */
    bool has_written : 1;           /* a write has settled, in it or under it */
    bool has_untracked_failure : 1; /* a write failed, and there was no memory to record that */
    bool has_error_response : 1;    /* of a request: so far its status is 400 or above */
};

/* The loop, scope, task and job of the code that runs on this thread. */
extern thread_local struct ow_current {
    ow_loop *loop;
    ow_scope *scope;                /* set for user code */
    struct ow_task *task;           /* set for user code that may wait */
    struct ow_thread_pool_job *job; /* set for user code on a pool thread */
    ow_time running_since;          /* when the task was resumed, or the job began */
    const char *running_name; /* route or job name; the watchdog reads it and `running_since` */
} ow_current;

/* Restores `scope` and `task` from `saved`. Assigning the whole struct would race with the watchdog
 * thread. */
static inline void ow_current_restore(const struct ow_current *saved) {
    ow_current.scope = saved->scope;
    ow_current.task = saved->task;
}

/* Opens a scope with no deadline of its own. `parent` is NULL for a root. */
void ow_scope_open(ow_scope *scope, const ow_scope_kind *kind, ow_scope *parent, ow_arena *arena);

/* Allocates `size` zeroed bytes that begin with a scope, in a new arena that the scope owns, and
 * opens it. Its kind's `on_released` must end with ow_scope_free. NULL for lack of memory. */
void *ow_scope_new(size_t size, const ow_scope_kind *kind, ow_scope *parent);
void ow_scope_free(ow_scope *scope);

/* Cancels what still runs, and releases the opener's reference. */
void ow_scope_close(ow_scope *scope);

static inline void ow_scope_ref(ow_scope *scope) {
    scope->ref_count++;
}
void ow_scope_unref(ow_scope *scope);

/* As ow_scope_ref and ow_scope_unref, for running code: the scope does not finish in between. */
static inline void ow_scope_ref_active(ow_scope *scope) {
    scope->ref_count++;
    scope->active_count++;
}
void ow_scope_unref_active(ow_scope *scope);

/* Cancels the scope, its futures and its unshielded children, unless it is cancelled already. */
void ow_scope_cancel(ow_scope *scope, ow_status reason);

/* Calls `visit` on each child, which may release any of them. */
void ow_scope_for_each_child(ow_scope *scope, void (*visit)(ow_scope *child));

/* A `deadline` in the past cancels the scope now. */
void ow_scope_set_deadline(ow_scope *scope, ow_time deadline);

/* The earliest deadline that can cancel the scope. */
ow_time ow_scope_get_deadline(ow_scope *scope);

/* Whether `scope`, which may be NULL, is `outer` or lies inside it. `outer` is not dereferenced. */
static inline bool ow_scope_is_within(const ow_scope *scope, const ow_scope *outer) {
    while (scope && scope != outer)
        scope = scope->parent;
    return scope != NULL;
}

/* The outermost scope that shares this one's memory: the owner of what results point to. */
static inline ow_scope *ow_scope_get_memory_owner(ow_scope *scope) {
    while (scope->parent && scope->parent->arena == scope->arena)
        scope = scope->parent;
    return scope;
}

/* The request or background job that a scope on a loop is part of. */
static inline ow_scope *ow_scope_get_outermost(ow_scope *scope) {
    while (scope->parent && scope->parent->parent)
        scope = scope->parent;
    return scope;
}

/* Sets `operation_status`, if `status` maps to a 4xx. Returns whether it does. */
static inline bool ow_scope_record_operation_status(ow_scope *scope, ow_status status) {
    bool is_client_error = ow_status_http(status) / 100 == 4;
    if (is_client_error)
        ow_scope_get_outermost(scope)->operation_status = (uint8_t)status;
    return is_client_error;
}

/* Registers a cleanup in `storage`, which must last as long as the scope's memory. */
typedef struct ow_cleanup {
    struct ow_cleanup *next;
    void (*run)(void *arg);
    void *arg;
    bool runs_on_finish;
} ow_cleanup;
void ow_scope_defer(ow_scope *scope, ow_cleanup *storage, void (*run)(void *arg), void *arg);

/* As ow_scope_defer, but `run` is called when the scope finishes: it is closed, and none of its
 * tasks, child scopes or pool jobs still runs. Its memory may be held for longer. `run` cannot
 * wait. If the scope has already finished, this is ow_scope_defer. */
void ow_scope_on_finish(ow_scope *scope, ow_cleanup *storage, void (*run)(void *arg), void *arg);

/* Moves the scope's cleanups to `destination`, which shares its memory and outlives it. Those from
 * ow_scope_on_finish move only if `destination` is an ancestor. */
void ow_scope_move_cleanups(ow_scope *scope, ow_scope *destination);

/* Keeps a copy of `detail`, which may be NULL, for ow_error. */
void ow_scope_set_error(ow_scope *scope, const char *detail);

/* The scope's final status: its cancellation reason if it is cancelled, or else `returned`. */
static inline ow_status ow_scope_get_outcome(const ow_scope *scope, ow_status returned) {
    return scope->cancelled ? (ow_status)scope->cancelled : returned;
}

/* Fails the current scope with `status` and a message, for a public function that cannot return a
 * status. A misuse is also logged. Returns `status`. Not for the framework's own callbacks. */
OW_COLD OW_PRINTF(2, 3) ow_status ow_fail_current_scope(ow_status status, const char *format, ...);

/* Logs `message` with the scope's request, name and latest error. */
OW_COLD void ow_scope_log(const ow_scope *scope, ow_log_level level, const char *message,
                          ow_status status);

/* The current scope; or NULL, after reporting that `caller` was used outside one. */
static inline ow_scope *ow_scope_require_current(const char *caller) {
    if (!ow_current.scope)
        ow_fail_current_scope(OW_MISUSE, "%s was called outside a handler, task or hook", caller);
    return ow_current.scope;
}
