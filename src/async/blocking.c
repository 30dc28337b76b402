/* Thread pool jobs. A running job cannot be interrupted, so it holds a reference to its caller's
 * scope: memory that its argument points to stays valid even after its future is cancelled. */
#include "async/blocking.h"

#include <outwait/blocking.h>
#include <outwait/callback.h>

/* Moves the job's memory and cleanups to the caller's scope. */
static void merge_into_caller(ow_thread_pool_job *job) {
    ow_scope *caller = job->function.future.scope;
    ow_scope_move_cleanups(job->scope, ow_scope_get_memory_owner(caller));
    ow_arena_merge(caller->arena, job->scope->arena);
    ow_scope_close(job->scope);
    job->scope = NULL;
}

static void finish_job(ow_thread_pool_job *job) {
    ow_scope *caller = job->function.future.scope;
    if (job->work.pool == &caller->loop->thread_pools->user)
        ow_scope_get_outermost(caller)->pool_job_count--;
    ow_scope_get_outermost(caller)->run_time += job->scope->run_time;
    merge_into_caller(job);
}

static bool dequeue_job(ow_thread_pool_job *job) {
    if (!ow_work_withdraw(&job->work))
        return false;
    finish_job(job);
    return true;
}

static void stop_job(ow_future *future, ow_status reason) {
    ow_thread_pool_job *job = (ow_thread_pool_job *)future;
    if (!job->scope)
        return;
    if (!job->work.pool) {
        merge_into_caller(job);
    } else if (!dequeue_job(job)) {
        job->cancel_status = reason;
        ow_scope_ref_active(future->scope);
    }
}

static void describe_job(const ow_future *future, ow_buf *label) {
    ow_buf_printf(label, "pool job %s", ((const ow_function_future *)future)->name);
}

static const ow_future_kind job_kind = {stop_job, describe_job, .is_function_future = true};

static void run_job(ow_work_item *work) {
    ow_thread_pool_job *job = OW_CONTAINER_OF(work, ow_thread_pool_job, work);
    ow_current = (struct ow_current){.scope = job->scope, .job = job};
    ow_current.running_since = ow_clock_read_loop_time();
    /* The job's loop may be too busy to have run the deadline timer. */
    ow_status returned = ow_cancelled();
    if (returned == OW_OK)
        returned = job->function.fn(job->function.future.data);
    job->scope->run_time = ow_clock_read_loop_time() - ow_current.running_since;
    /* A job that detected the deadline before its loop did may have returned a partial result. */
    ow_status cancelled = ow_cancelled();
    job->returned = cancelled ? cancelled : returned;
    ow_current = (struct ow_current){0};
}

static void on_done(ow_work_item *work) {
    ow_thread_pool_job *job = OW_CONTAINER_OF(work, ow_thread_pool_job, work);
    ow_future *future = &job->function.future;
    bool is_pending = ow_future_is_pending(future);
    ow_function_future_settle(&job->function, job->returned, job->scope);
    finish_job(job);
    if (!is_pending)
        ow_scope_unref_active(future->scope);
}

ow_thread_pool_job *ow_thread_pool_job_new(ow_task_fn *fn, const void *in_out, size_t size,
                                           const char *name) {
    static const ow_scope_kind scope_kind = {0};
    ow_thread_pool_job *job = ow_future_new(sizeof *job, &job_kind, "ow_blocking");
    if (!job)
        return NULL;
    ow_future *future = &job->function.future;
    job->function.name = name;
    if (!ow_future_is_pending(future))
        return job;
    job->scope = ow_scope_new(sizeof *job->scope, &scope_kind, NULL);
    if (!job->scope) {
        ow_future_settle(future, OW_NO_MEMORY);
        return job;
    }
    job->scope->name = future->scope->name;
    job->scope->request_id = future->scope->request_id;
    job->deadline = ow_scope_get_deadline(future->scope);
    job->clock_offset = ow_clock_get_offset();
    (void)ow_function_future_prepare(&job->function, fn, job->scope->arena, in_out, size);
    return job;
}

OW_COLD static void fail_saturated(ow_future *future, const ow_thread_pool *pool) {
    if (pool == &ow_current.loop->thread_pools->user)
        ow_future_fail(future, OW_BUSY,
                       "thread pool saturated: the queue is full "
                       "(pool.threads=%zu, pool.queue=%zu)",
                       pool->max_threads, pool->max_queued);
    else
        ow_future_fail(future, OW_BUSY,
                       "thread pool %s saturated: the queue is full (threads=%zu, queue=%zu)",
                       pool->name, pool->max_threads, pool->max_queued);
}

void ow_thread_pool_job_submit(ow_thread_pool_job *job, ow_thread_pool *pool) {
    static const ow_work_kind work_kind = {run_job, on_done};
    ow_future *future = &job->function.future;
    ow_scope *request =
        pool == &ow_current.loop->thread_pools->user ? ow_scope_get_outermost(future->scope) : NULL;
    /* An admitted request may exceed the queue limit by one job; more would make the queue
     * unbounded. */
    bool admitted = request && request->pool_admitted && !request->pool_job_count;
    if (!ow_work_submit(&job->work, &work_kind, pool, NULL, admitted)) {
        merge_into_caller(job);
        fail_saturated(future, pool);
        return;
    }
    if (request) {
        request->pool_admitted = true;
        request->pool_job_count++;
    }
}

static ow_thread_pool_job *get_job_from_link(ow_list *link) {
    ow_future *future = OW_CONTAINER_OF(link, ow_future, link);
    return future->kind == &job_kind ? (ow_thread_pool_job *)future : NULL;
}

void ow_thread_pool_update_deadlines(ow_scope *scope) {
    OW_LIST_FOR_EACH (link, &scope->futures)
        if (get_job_from_link(link))
            get_job_from_link(link)->deadline = ow_scope_get_deadline(scope);
    ow_scope_for_each_child(scope, ow_thread_pool_update_deadlines);
}

bool ow_thread_pool_dequeue_action(ow_scope *scope) {
    OW_LIST_FOR_EACH (link, &scope->futures) {
        ow_thread_pool_job *job = get_job_from_link(link);
        if (job && job->is_action)
            return !job->scope || (job->work.was_queued && dequeue_job(job));
    }
    return false;
}

ow_future *ow_blocking_sized(ow_task_fn *fn, const void *in_out, size_t size, const char *name) {
    ow_thread_pool_job *job = ow_thread_pool_job_new(fn, in_out, size, name);
    if (ow_future_is_pending((ow_future *)job))
        ow_thread_pool_job_submit(job, &ow_current.loop->thread_pools->user);
    return (ow_future *)job;
}

ow_status ow_run_on_file_pool(ow_task_fn *fn, void *in_out, size_t size, const char *name) {
    if (!ow_current.loop)
        return fn(in_out);
    ow_thread_pool_job *job = ow_thread_pool_job_new(fn, in_out, size, name);
    if (ow_future_is_pending((ow_future *)job))
        ow_thread_pool_job_submit(job, &ow_current.loop->thread_pools->files);
    return ow_end_into_sized((ow_future *)job, in_out, size);
}
