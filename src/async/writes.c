/* Completing a scope's writes.
 *
 * A pending write is in its scope's list of futures, so nothing is recorded until one fails. The
 * record of a failure is a future in that list too, which stays pending until the scope ends. */
#include "async/writes.h"

#include "async/spawn.h"
#include "async/task.h"

#define UNCOMMITTED_ERROR                                                                          \
    "a transaction that wrote is still open: call ow_sql_commit or ow_sql_rollback before "        \
    "returning a success"

/* A task that is always runnable must not delay a success until its deadline. */
constexpr int MAX_YIELD_COUNT = 100;

typedef struct {
    ow_future future;
    ow_future *write; /* NULL if it was in a scope that has ended, and so cannot be read */
    ow_status status; /* `status` and `error` are used if `write` is NULL */
    const char *error;
} failure_record;

/* The first pending write and the first unread failure in a scope or its descendants. */
typedef struct {
    ow_future *pending;
    const failure_record *failure;
    bool has_runnable_task, has_uncommitted, has_untracked_failure;
} write_scan;

static void stop_record(ow_future *, ow_status) {}

static const ow_future_kind record_kind = {.stop = stop_record};

static failure_record *add_record(ow_scope *scope) {
    failure_record *record = ow_arena_alloc(scope->arena, sizeof *record);
    if (!record) {
        scope->has_untracked_failure = true;
        return NULL;
    }
    *record = (failure_record){0};
    ow_future_start(&record->future, &record_kind, scope);
    return record;
}

void ow_track_failed_write(ow_future *future) {
    if (future->optional || future->scope->cancelled)
        return;
    failure_record *record = add_record(future->scope);
    if (record)
        record->write = future;
}

static bool is_unread(const failure_record *record) {
    return !record->write || !(record->write->failure_read || record->write->optional);
}

/* A transaction under `root` is waited for, since the task that opened it is still running. */
static void scan_future(write_scan *scan, ow_future *future, const ow_scope *root) {
    if (future->kind == &record_kind) {
        if (!scan->failure && is_unread((failure_record *)future))
            scan->failure = (failure_record *)future;
    } else if (future->uncommitted && future->scope == root) {
        scan->has_uncommitted = true;
    } else if (!future->optional) {
        bool is_joined = root->joins_tasks && future->kind->is_function_future;
        if (future->writes || future->uncommitted || is_joined)
            scan->pending = future;
    }
}

/* Stops at the first pending write, so only a scan that finds none is complete. */
static void scan_scope(write_scan *scan, const ow_scope *scope, const ow_scope *root) {
    scan->has_runnable_task |= scope->runnable_count > 0;
    scan->has_untracked_failure |= scope->has_untracked_failure;
    OW_LIST_FOR_EACH (link, &scope->futures) {
        scan_future(scan, OW_CONTAINER_OF(link, ow_future, link), root);
        if (scan->pending)
            return;
    }
    OW_LIST_FOR_EACH (link, &scope->children) {
        const ow_scope *child = OW_CONTAINER_OF(link, ow_scope, sibling);
        const ow_future *task = ow_spawn_get_future(child);
        if (!scan->pending && !child->cancelled && !(task && task->optional))
            scan_scope(scan, child, root);
    }
}

static write_scan scan_writes(const ow_scope *root) {
    write_scan scan = {0};
    scan_scope(&scan, root, root);
    return scan;
}

bool ow_scope_has_incomplete_write(ow_scope *scope) {
    write_scan scan = scan_writes(scope);
    return scan.pending || scan.failure || scan.has_uncommitted || scan.has_untracked_failure;
}

/* The ready queue is first in, first out, so every task that is runnable now runs first. */
static void yield_to_runnable_tasks(ow_scope *scope) {
    scope->runnable_count++;
    ow_task_wake(ow_current.task);
    ow_task_suspend();
    scope->runnable_count--;
}

/* On OW_OK, `*scan` is complete. */
static ow_status await_pending_writes(ow_scope *scope, write_scan *scan) {
    for (int yield_count = 0; !scope->cancelled;) {
        *scan = scan_writes(scope);
        if (scan->pending)
            OW_TRY(ow_await_unread(scan->pending));
        else if (scan->has_runnable_task && ow_current.task && yield_count++ < MAX_YIELD_COUNT)
            yield_to_runnable_tasks(scope);
        else
            return scan->has_untracked_failure
                       ? ow_fail_current_scope(OW_NO_MEMORY, "a write failed, and "
                                                             "there was no memory to record it")
                       : OW_OK;
    }
    return scope->cancelled;
}

static ow_status report_failure(const failure_record *record) {
    if (!record->write)
        return ow_fail(record->status, "%s", record->error);
    return ow_fail(ow_result_status(record->write), "a write that was not awaited failed: %s",
                   ow_result_error(record->write));
}

static ow_status check_writes(bool requires_commit) {
    ow_scope *scope = ow_current.scope;
    if (!ow_scope_has_work(scope))
        return OW_OK;
    write_scan scan = {0};
    OW_TRY(await_pending_writes(scope, &scan));
    if (scan.failure)
        return report_failure(scan.failure);
    if (requires_commit && scan.has_uncommitted &&
        !ow_scope_get_outermost(scope)->has_error_response)
        return ow_fail(OW_MISUSE, UNCOMMITTED_ERROR);
    return OW_OK;
}

ow_status ow_await_writes(void) {
    return check_writes(false);
}

ow_status ow_complete_writes(ow_status returned) {
    return returned == OW_OK ? check_writes(true) : returned;
}

void ow_complete_writes_deferred(void) {
    ow_scope *scope = ow_current.scope;
    if (!ow_scope_has_work(scope))
        return;
    /* The code may be returning a failure of its own, whose message must be preserved. */
    const char *own_error =
        scope->error ? ow_arena_copy(scope->arena, ow_str_of(scope->error)) : NULL;
    ow_status status = check_writes(true);
    if (status == OW_OK || scope->cancelled)
        return;
    failure_record *record = add_record(scope->parent);
    if (record) {
        const char *error = ow_arena_copy(scope->parent->arena, ow_str_of(ow_error()));
        record->status = status;
        record->error = error ? error : ow_status_message(status);
    }
    ow_scope_set_error(scope, own_error);
}
