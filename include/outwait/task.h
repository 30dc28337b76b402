/* Tasks: coroutines that run concurrently with their caller, on the same event loop. */
#ifndef OUTWAIT_TASK_H
#define OUTWAIT_TASK_H

#include <outwait/future.h>
#include <outwait/scope.h>

/* Starts `fn` as a child task with a copy of the struct `*in_out`, so the caller may return while
 * the child runs. Pointers in the struct must point to scope memory or static storage; a debug
 * build rejects a pointer into the caller's stack. The child shares the caller's arena, and its
 * future settles with the status that `fn` returns. A background job, a start hook or a request
 * with an unsafe method waits for the child before succeeding, unless it is cancelled or
 * optional. */
#define ow_spawn(fn, /* in_out */...) ow_spawn_sized(fn, __VA_ARGS__, sizeof *(__VA_ARGS__), #fn)
OW_API ow_future *ow_spawn_sized(ow_task_fn *fn, const void *in_out, size_t size, const char *name);

/* Waits for a child task or thread pool job and, on success, copies its struct to `*out`.
 * Suspends. */
#define ow_await_into(future, out) ow_await_into_sized(future, out, sizeof *(out))
OW_API [[nodiscard]] ow_status ow_await_into_sized(ow_future *future, void *out, size_t size);

typedef struct ow_background_options {
    const char *name;   /* for the log; a static string, by default the function's name */
    int64_t timeout_ms; /* 45 s by default */
    bool until_stop;    /* no timeout; cancelled when shutdown begins */
    const char *fn_name_;
} ow_background_options;

/* Starts `fn` in the application's scope with a copy of `*in`, so that it outlives the request.
 * Shutdown waits for it, and a failure is logged. The caller's memory is retained until it ends, so
 * the pointer rule of ow_spawn applies. A periodic job should therefore loop over ow_within: one
 * that starts its own successor retains the memory of every iteration.
 *     OW_TRY(ow_background(send_receipt, &order, .timeout_ms = 10000)); */
#define ow_background(fn, in, ...)                                                                 \
    ow_background_sized(fn, in, sizeof *(in),                                                      \
                        &(ow_background_options){.fn_name_ = #fn, __VA_ARGS__})
OW_API [[nodiscard]] ow_status ow_background_sized(ow_task_fn *fn, const void *in, size_t size,
                                                   const ow_background_options *options);

typedef struct ow_run_options {
    int64_t timeout_ms; /* 45 s by default */
    /* Whenever nothing is runnable, the clock jumps to the next timer. It advances in real time
     * while another thread is awaited (a thread pool job, a promise, a pair's handle). */
    bool virtual_time;
    size_t pool_threads, pool_queue; /* default to the defaults of pool.threads and pool.queue */
} ow_run_options;

/* Runs `fn(arg)` as a task on a new event loop, and returns its status once everything it started
 * has ended. For tests and scripts: it blocks the calling thread, which must not be an event
 * loop. */
#define ow_run(fn, arg, ...) ow_run_with(fn, arg, &(ow_run_options){__VA_ARGS__})
OW_API ow_status ow_run_with(ow_task_fn *fn, void *arg, const ow_run_options *options);

#endif
