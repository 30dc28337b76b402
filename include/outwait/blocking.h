/* The thread pool: bounded threads and a bounded queue, for blocking or CPU-bound code.
 *
 * A job has its own scope, so ow_alloc, ow_format, JSON and ow_fail work, and its allocations move
 * to the caller's scope when it returns. It may read the request and the caller's data, but not
 * modify them. It cannot start or await a future, and cannot be interrupted: when it is cancelled,
 * its future settles immediately, its memory stays valid until it returns, and ow_cancelled reports
 * the cancellation. */
#ifndef OUTWAIT_BLOCKING_H
#define OUTWAIT_BLOCKING_H

#include <outwait/task.h>

/* Runs `fn` on the thread pool with a copy of the struct `*in_out`, under the rules of ow_spawn;
 * ow_await_into copies the struct back. If the queue is full, the future fails with OW_BUSY, unless
 * the request has already run a job and currently has none in the pool. A job that is cancelled or
 * times out while queued never runs. */
#define ow_blocking(fn, /* in_out */...)                                                           \
    ow_blocking_sized(fn, __VA_ARGS__, sizeof *(__VA_ARGS__), #fn)
OW_API ow_future *ow_blocking_sized(ow_task_fn *fn, const void *in_out, size_t size,
                                    const char *name);

#endif
