/* Writes: code that returns a success first completes the writes that it started.
 *
 * A write is a future with `writes` set. In a scope with `joins_tasks`, each child task and pool
 * job counts as one too. A write that is optional, or that the program cancelled, is exempt. */
#pragma once

#include "async/future.h"

/* Whether any operation or task in or under the scope is pending, or a failure is tracked. */
static inline bool ow_scope_has_work(const ow_scope *scope) {
    return !ow_list_is_empty(&scope->futures) || !ow_list_is_empty(&scope->children) ||
           scope->runnable_count || scope->has_untracked_failure;
}

/* Whether a write in or under the scope is pending or uncommitted, or failed and was not read. */
bool ow_scope_has_incomplete_write(ow_scope *scope);

/* Runs the tasks of the current scope that are runnable, and waits until no write in or under it
 * is pending. Fails with the first write whose failure has not been read. Suspends. */
ow_status ow_await_writes(void);

/* Ends the code of the current scope, which has returned the status `returned`. A success is
 * followed by ow_await_writes, and becomes OW_MISUSE if a transaction is uncommitted. Suspends. */
ow_status ow_complete_writes(ow_status returned);

/* The same for code whose status is unknown: a failure is left for the parent scope to report, if
 * that would otherwise succeed. */
void ow_complete_writes_deferred(void);

/* Tracks `future`, which has failed or is about to: unless user code reads the failure, a success
 * of its scope becomes that failure. */
OW_COLD void ow_track_failed_write(ow_future *future);

/* Sets `has_written` on the scope and its ancestors. */
static inline void ow_scope_mark_written(ow_scope *scope) {
    for (; scope->parent && !scope->has_written; scope = scope->parent)
        scope->has_written = true;
}
