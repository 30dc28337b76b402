/* The time of day. It can jump, so use it for timestamps and never for durations. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Both are since 1970, and safe in a signal handler. */
static inline int64_t ow_wall_clock_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t ow_wall_clock_now_ms(void) {
    return ow_wall_clock_now_ns() / 1000000;
}
