/* A limit on the rate of one kind of log line, shared by all loops. */
#pragma once

#include "base/common.h"

constexpr uint32_t OW_LOG_LINES_PER_SECOND = 10;

/* Zero is the initial state. */
typedef struct ow_log_limiter {
    _Atomic int64_t window_end_ms;
    _Atomic uint32_t line_count;       /* in the current window */
    _Atomic uint32_t suppressed_count; /* since the last line that was written */
} ow_log_limiter;

/* Whether a line may be written now. If so, `*suppressed_count` is the number of lines that were
 * suppressed since the previous one. Any loop. */
bool ow_log_limiter_acquire(ow_log_limiter *limiter, uint32_t *suppressed_count);
