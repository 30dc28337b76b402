/* Threads for blocking work, started as they are needed. */
#include "async/thread_pool.h"

#include <stdlib.h>

void ow_thread_pool_init(ow_thread_pool *pool, const char *name, size_t max_threads,
                         size_t max_queued, void *(*thread_main)(void *pool)) {
    *pool = (ow_thread_pool){.name = name,
                             .max_threads = max_threads,
                             .max_queued = max_queued,
                             .thread_main = thread_main};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_available, NULL);
    ow_list_init(&pool->queue);
}

void ow_thread_pool_free(ow_thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_available);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool->threads);
    pthread_cond_destroy(&pool->work_available);
    pthread_mutex_destroy(&pool->lock);
}

/* Returns NULL once the pool is stopping and its queue is empty. */
static ow_work_item *wait_for_work(ow_thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (ow_list_is_empty(&pool->queue) && !pool->stopping)
        pthread_cond_wait(&pool->work_available, &pool->lock);
    ow_list *link = ow_list_pop_front(&pool->queue);
    ow_work_item *work = link ? OW_CONTAINER_OF(link, ow_work_item, callback.link) : NULL;
    if (work)
        work->is_queued = false;
    pthread_mutex_unlock(&pool->lock);
    return work;
}

static void acquire_refs(ow_work_item *work) {
    work->is_pending = true;
    work->loop->external_operation_count++;
    ow_loop_ref();
    if (work->scope)
        ow_scope_ref(work->scope);
}

static void release_refs(ow_scope *scope) {
    ow_current.loop->external_operation_count--;
    if (scope)
        ow_scope_unref(scope);
    ow_loop_unref();
}

static void complete_work(ow_loop_callback *callback) {
    ow_work_item *work = OW_CONTAINER_OF(callback, ow_work_item, callback);
    ow_scope *scope = work->scope; /* `on_done` may free or resubmit `work` */
    work->is_pending = false;
    if (work->kind->on_done)
        work->kind->on_done(work);
    release_refs(scope);
}

bool ow_thread_pool_run_next(ow_thread_pool *pool) {
    ow_work_item *work = wait_for_work(pool);
    if (!work)
        return false;
    work->kind->run(work);
    /* Free the queue slot before the completion becomes visible to the loop. */
    pthread_mutex_lock(&pool->lock);
    pool->outstanding--;
    pthread_mutex_unlock(&pool->lock);
    ow_loop_post(work->loop, &work->callback, complete_work);
    return true;
}

static void add_thread(ow_thread_pool *pool) {
    if (!pool->threads)
        pool->threads = calloc(pool->max_threads, sizeof *pool->threads);
    if (pool->threads &&
        pthread_create(&pool->threads[pool->thread_count], NULL, pool->thread_main, pool) == 0)
        pool->thread_count++;
}

static bool enqueue_work(ow_thread_pool *pool, ow_work_item *work, bool admitted) {
    pthread_mutex_lock(&pool->lock);
    if (pool->outstanding >= pool->thread_count && pool->thread_count < pool->max_threads)
        add_thread(pool);
    bool is_accepted = pool->thread_count &&
                       (admitted || pool->outstanding < pool->thread_count + pool->max_queued);
    if (is_accepted) {
        work->was_queued = ++pool->outstanding > pool->thread_count;
        work->is_queued = true;
        ow_list_push_back(&pool->queue, &work->callback.link);
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_accepted)
        pthread_cond_signal(&pool->work_available);
    return is_accepted;
}

ow_resource_usage ow_thread_pool_get_usage(ow_thread_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    size_t busy = OW_MIN(pool->outstanding, pool->thread_count);
    ow_resource_usage usage = {pool->max_threads, pool->thread_count, busy,
                               pool->outstanding - busy};
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

bool ow_work_submit(ow_work_item *work, const ow_work_kind *kind, ow_thread_pool *pool,
                    ow_scope *scope, bool admitted) {
    *work = (ow_work_item){.kind = kind, .pool = pool, .loop = ow_current.loop, .scope = scope};
    if (!enqueue_work(pool, work, admitted))
        return false;
    acquire_refs(work); /* safe after enqueuing, since the completion runs on this thread */
    return true;
}

void ow_work_defer_completion(ow_work_item *work, const ow_work_kind *kind, ow_scope *scope) {
    *work = (ow_work_item){.kind = kind, .loop = ow_current.loop, .scope = scope};
    acquire_refs(work);
    ow_loop_queue_ready(&work->callback, complete_work);
}

/* False if `work` is not in a pool's queue. */
static bool dequeue_work(ow_work_item *work) {
    ow_thread_pool *pool = work->pool;
    if (!work->is_pending || !pool)
        return false;
    pthread_mutex_lock(&pool->lock);
    bool was_queued = work->is_queued;
    if (was_queued) {
        work->is_queued = false;
        ow_list_remove(&work->callback.link);
        pool->outstanding--;
    }
    pthread_mutex_unlock(&pool->lock);
    return was_queued;
}

void ow_work_cancel(ow_work_item *work) {
    if (dequeue_work(work))
        ow_loop_queue_internal(&work->callback, complete_work);
}

bool ow_work_withdraw(ow_work_item *work) {
    if (!dequeue_work(work))
        return false;
    work->is_pending = false;
    release_refs(work->scope);
    return true;
}
