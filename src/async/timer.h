/* Timers, in a pairing heap whose links live in the timers, so that starting one cannot fail.
 *
 * Most timers are stopped or postponed long before they expire. Both are constant-time here: a
 * postponed timer keeps its `key`, and is reinserted only if that time is reached. */
#pragma once

#include "base/common.h"

#include <time.h>

/* Nanoseconds on a loop's clock. */
typedef int64_t ow_time;

constexpr ow_time OW_MS = 1000000;
constexpr ow_time OW_NEVER = INT64_MAX;

/* `from` plus `ms`. OW_NO_TIMEOUT and values that risk overflow give OW_NEVER. Any other negative
 * `ms` results from arithmetic on an expired deadline, and counts as zero. */
static inline ow_time ow_time_after(ow_time from, int64_t ms) {
    if (ms == OW_NO_TIMEOUT || ms >= OW_NEVER / 2 / OW_MS)
        return OW_NEVER;
    return from + OW_MAX(ms, 0) * OW_MS;
}

static inline struct timespec ow_time_as_timespec(ow_time time) {
    return (struct timespec){time / (1000 * OW_MS), time % (1000 * OW_MS)};
}

/* A zeroed timer is stopped. */
typedef struct ow_timer {
    struct ow_timer *child, *next, *prev; /* `prev` of a first child is its parent */
    ow_time key;                          /* its key in the heap; never after `deadline` */
    ow_time deadline;
    void (*on_expired)(struct ow_timer *timer);
} ow_timer;

/* The heap's root is the only child of `sentinel`, so every running timer has a `prev`. */
typedef struct ow_timer_heap {
    ow_timer sentinel;
} ow_timer_heap;

/* Starts or reschedules `timer`. With OW_NEVER it does not fire, but must still be stopped. */
void ow_timer_start(ow_timer_heap *timers, ow_timer *timer, ow_time deadline,
                    void (*on_expired)(ow_timer *));

/* A no-op for a stopped timer. */
void ow_timer_stop(ow_timer *timer);

static inline ow_time ow_timer_get_deadline(const ow_timer *timer) {
    return timer->prev ? timer->deadline : OW_NEVER;
}

/* A lower bound on the next timer's deadline. */
static inline ow_time ow_timer_heap_get_next_deadline(const ow_timer_heap *timers) {
    return timers->sentinel.child ? timers->sentinel.child->key : OW_NEVER;
}

/* Fires, in order, every timer whose deadline is at or before `now`. */
void ow_timer_heap_run_expired(ow_timer_heap *timers, ow_time now);
