/* A limit on concurrent operations over all loops, with a bounded queue and a bounded wait.
 *
 * While nothing waits, acquiring and releasing a permit take no lock. Waiters are served in order
 * on each loop, and the loop whose first waiter is the oldest goes first. */
#pragma once

#include "async/loop.h"
#include "base/counter.h"

typedef struct ow_concurrency_limiter ow_concurrency_limiter;
typedef struct ow_permit ow_permit;

typedef struct ow_concurrency_limits {
    size_t limit, queue;
    int64_t wait_ms;
    const char *section; /* the configuration section of these settings, for error messages */
} ow_concurrency_limits;

/* Gives the outcome of ow_permit_acquire. `error` is NULL if the permit is held, and otherwise
 * valid during the call. */
typedef void ow_permit_callback(ow_permit *permit, const char *error);

struct ow_permit {
    struct ow_limiter_shard *shard; /* NULL once it is released or rejected */
    ow_permit_callback *callback;
    ow_list link; /* in its shard's queue while it waits */
    ow_time queued_at;
};

/* NULL for lack of memory. Free it once the loops have ended. */
ow_concurrency_limiter *ow_concurrency_limiter_new(ow_concurrency_limits limits, size_t loop_count);
void ow_concurrency_limiter_free(ow_concurrency_limiter *limiter);

/* The callback may run before this returns. */
void ow_permit_acquire(ow_permit *permit, ow_concurrency_limiter *limiter,
                       ow_permit_callback *callback);

/* Releases the permit, or stops waiting for it. A no-op the second time. */
void ow_permit_release(ow_permit *permit);

/* The permits that this loop holds or waits for. */
size_t ow_concurrency_limiter_get_load(const ow_concurrency_limiter *limiter);

/* Any thread. */
ow_resource_usage ow_concurrency_limiter_get_usage(const ow_concurrency_limiter *limiter);
