/* Thread pools, and the work items that a loop runs on them.
 *
 * A pool has a bounded queue, and starts its threads lazily. From submission until its `on_done`
 * returns, a work item holds references to its loop and its scope, and keeps virtual time from
 * jumping. */
#pragma once

#include "async/loop.h"

typedef struct ow_thread_pool {
    const char *name; /* of each thread, for debuggers */
    size_t max_threads, max_queued;
    void *(*thread_main)(void *pool);

    pthread_mutex_t lock;
    pthread_cond_t work_available;
    ow_list queue;
    size_t outstanding; /* queued or running */
    size_t thread_count;
    pthread_t *threads;
    bool stopping;
} ow_thread_pool;

/* Separate pools, so that neither users' jobs nor a stalled mount can starve other work. */
typedef struct ow_thread_pools {
    ow_thread_pool user;  /* blocking actions and ow_blocking */
    ow_thread_pool files; /* disk I/O */
    /* Starting DNS lookups, connecting to databases and parsing large responses. */
    ow_thread_pool network;
    ow_thread_pool heap; /* trimming the heap */
} ow_thread_pools;

typedef struct ow_work_item ow_work_item;

typedef struct ow_work_kind {
    void (*run)(ow_work_item *work); /* on a pool thread */
    /* On the submitting loop, once for each submission. It may free or resubmit `work`, and may be
     * NULL. */
    void (*on_done)(ow_work_item *work);
} ow_work_kind;

/* Embedded in the struct that it operates on. Zeroed, it is not pending. */
struct ow_work_item {
    ow_loop_callback callback; /* linked in the pool's queue, and then in the loop's */
    const ow_work_kind *kind;
    ow_thread_pool *pool;
    ow_loop *loop;
    ow_scope *scope; /* or NULL */
    bool is_pending; /* submitted, and `on_done` has not been called; only the loop touches it */
    bool is_queued;  /* under the pool's lock */
    bool was_queued; /* no thread was idle when it was submitted */
};

/* Each thread starts in `thread_main`, which calls ow_thread_pool_run_next until that is false. */
void ow_thread_pool_init(ow_thread_pool *pool, const char *name, size_t max_threads,
                         size_t max_queued, void *(*thread_main)(void *pool));

/* Once no work is outstanding. Joins the threads. */
void ow_thread_pool_free(ow_thread_pool *pool);

/* On a pool thread: waits for one work item and runs it. False once the pool is being freed. */
bool ow_thread_pool_run_next(ow_thread_pool *pool);

/* Any thread. */
ow_resource_usage ow_thread_pool_get_usage(ow_thread_pool *pool);

/* Queues `work` on `pool`, and references `scope` unless that is NULL. Returns false, and calls
 * nothing, if no thread can be started, or if the queue is full and `admitted` is false. Pass
 * `admitted` for work that continues an accepted operation, or that another limit bounds. */
[[nodiscard]] bool ow_work_submit(ow_work_item *work, const ow_work_kind *kind,
                                  ow_thread_pool *pool, ow_scope *scope, bool admitted);

/* As ow_work_submit for work that needs no thread: skips `run`, and queues `on_done` behind the
 * user code that is ready. */
void ow_work_defer_completion(ow_work_item *work, const ow_work_kind *kind, ow_scope *scope);

/* Skips `run` if `work` is still queued. `on_done` is called in either case, never from inside this
 * function. Does nothing if `work` is not pending. */
void ow_work_cancel(ow_work_item *work);

/* If `work` is still queued, undoes its submission, so that neither function is called, and returns
 * true. */
bool ow_work_withdraw(ow_work_item *work);
