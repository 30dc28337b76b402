/* Thread pool jobs: futures of functions that run on a pool thread, in their own scope and
 * arena. */
#pragma once

#include "async/function_future.h"
#include "async/thread_pool.h"

#include <stdatomic.h>

typedef struct ow_thread_pool_job {
    ow_function_future function;
    ow_work_item work;
    ow_scope *scope; /* owned by the pool thread from submission to completion; then NULL */
    ow_status returned;
    bool is_action; /* the job runs a blocking action */
    /* The caller's state, which the pool thread may read. */
    ow_time clock_offset;
    _Atomic ow_time deadline;
    _Atomic ow_status cancel_status;
} ow_thread_pool_job;

/* Creates a job in the current scope. Its argument of `size` bytes, at `function.future.data`, is a
 * copy of `in_out`, or zeroed if that is NULL. The caller must submit the job if its future is
 * pending. */
ow_thread_pool_job *ow_thread_pool_job_new(ow_task_fn *fn, const void *in_out, size_t size,
                                           const char *name);
void ow_thread_pool_job_submit(ow_thread_pool_job *job, ow_thread_pool *pool);

/* Updates `deadline` in every job under `scope`, after the scope's deadline has changed. */
void ow_thread_pool_update_deadlines(ow_scope *scope);

/* Dequeues the blocking action of `scope` if it is waiting for a thread. Returns true if this call
 * or an earlier one dequeued it; the caller must then cancel `scope`. */
bool ow_thread_pool_dequeue_action(ow_scope *scope);

/* Runs `fn(in_out)` on the `files` thread pool, with the rules of ow_blocking, and waits for it. On
 * a thread that has no loop it calls `fn` directly. */
ow_status ow_run_on_file_pool(ow_task_fn *fn, void *in_out, size_t size, const char *name);
