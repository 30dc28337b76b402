/* Fixed windows of one second. Loops that race at a window's start may be off by a line. */
#include "web/pipeline/log_limiter.h"

#include <outwait/scope.h>
#include <stdatomic.h>

enum { WINDOW_MS = 1000 };

bool ow_log_limiter_acquire(ow_log_limiter *limiter, uint32_t *suppressed_count) {
    int64_t now_ms = ow_now_ms(), end_ms = limiter->window_end_ms;
    if (now_ms >= end_ms &&
        atomic_compare_exchange_strong(&limiter->window_end_ms, &end_ms, now_ms + WINDOW_MS))
        limiter->line_count = 0;
    if (limiter->line_count++ >= OW_LOG_LINES_PER_SECOND) {
        limiter->suppressed_count++;
        return false;
    }
    *suppressed_count = atomic_exchange(&limiter->suppressed_count, 0);
    return true;
}
