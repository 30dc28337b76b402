/* A loop's lag: how long new work waits there before it runs. Another thread measures it, so that
 * it is visible while the loop is still blocked. */
#pragma once

#include "async/loop.h"
#include "observe/metrics/histogram.h"

typedef struct ow_lag_probe {
    ow_loop *loop;
    ow_loop_callback callback;
    _Atomic ow_time completed_at;             /* 0 while `callback` is pending */
    const struct ow_current *_Atomic current; /* the loop's; NULL before the first probe */

    /* Owned by the measuring thread. */
    ow_time posted_at;  /* 0 before the first probe */
    ow_time max_lag[2]; /* of this period, and of the one before */
} ow_lag_probe;

/* Records the previous measurement in `lag_histogram` and starts another. A no-op while the
 * previous one is pending. */
void ow_lag_probe_measure(ow_lag_probe *self, ow_histogram *lag_histogram);
void ow_lag_probe_start_period(ow_lag_probe *self);

/* The route or job whose code the loop is running now; or NULL. */
const char *ow_lag_probe_get_running(const ow_lag_probe *self);

/* The maximum over the previous and the current period, including a pending measurement. */
ow_time ow_lag_probe_get_lag(const ow_lag_probe *self);
