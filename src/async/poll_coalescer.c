/* Computes the interval between loop iterations from the last sample window. */
#include "async/poll_coalescer.h"

constexpr ow_time SAMPLE_WINDOW = 50 * OW_MS;
/* The kernel's timer slack, which is the shortest effective sleep. */
constexpr ow_time MIN_INTERVAL = OW_MS / 20;
/* With fewer completions, the extra sleep saves nothing. */
enum { MIN_COMPLETIONS_PER_INTERVAL = 4 };

ow_time ow_poll_coalescer_get_interval(ow_poll_coalescer *coalescer, ow_time now) {
    ow_time elapsed = now - coalescer->window_start;
    if (elapsed < SAMPLE_WINDOW)
        return coalescer->interval;
    ow_time interval =
        OW_MIN(coalescer->min_latency / OW_COALESCE_LATENCY_DIVISOR, coalescer->max_interval);
    bool should_coalesce =
        interval >= MIN_INTERVAL &&
        coalescer->completion_count * interval / MIN_COMPLETIONS_PER_INTERVAL >= elapsed;
    *coalescer = (ow_poll_coalescer){.max_interval = coalescer->max_interval,
                                     .interval = should_coalesce ? interval : 0,
                                     .window_start = now,
                                     .min_latency = OW_NEVER};
    return coalescer->interval;
}
