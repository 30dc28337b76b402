/* Poll coalescing: a minimum interval between polls, so that events are handled in batches.
 *
 * A loop that serves many slow requests wakes for almost every packet, and the sleeps and wakeups,
 * its own and its peers', cost more than the handlers. So, as in a network card's interrupt
 * moderation, the loop delays its next poll: only under such a load, and by at most 1% of the
 * lowest recent latency of a request or operation. One fast request disables the delay. */
#pragma once

#include "async/timer.h"

/* A zeroed coalescer never delays a poll. */
typedef struct ow_poll_coalescer {
    ow_time max_interval; /* the setting */
    ow_time interval;     /* the current minimum time between the starts of two iterations */
    ow_time window_start, min_latency;
    int64_t completion_count;
} ow_poll_coalescer;

constexpr int OW_COALESCE_LATENCY_DIVISOR = 100;

/* Records the latency of a completed request or operation. */
static inline void ow_poll_coalescer_record_latency(ow_poll_coalescer *coalescer,
                                                    ow_time duration) {
    coalescer->completion_count++;
    if (duration < coalescer->min_latency)
        coalescer->min_latency = duration;
    if (duration < coalescer->interval * OW_COALESCE_LATENCY_DIVISOR)
        coalescer->interval = 0;
}

/* The minimum time from `now`, the start of an iteration, to the next poll. */
ow_time ow_poll_coalescer_get_interval(ow_poll_coalescer *coalescer, ow_time now);
