/* Queries every loop for its requests in flight. Runs on the diagnostics loop. */
#pragma once

#include "observe/metrics/lag_probe.h"
#include "observe/metrics/sources.h"

typedef struct ow_inflight_query {
    const ow_diagnostics_sources *sources;
    const ow_lag_probe *probes; /* indexed by loop, like `loop_queries` */
    struct ow_loop_query *loop_queries;
    size_t pending_count;
    ow_timer timeout_timer;
    /* Non-NULL while a query is in progress. The callback owns `json`. */
    void (*on_done)(struct ow_inflight_query *inflight_query, ow_buf *json);
} ow_inflight_query;

/* False for lack of memory. Free it once every loop has ended. */
bool ow_inflight_query_init(ow_inflight_query *self, const ow_diagnostics_sources *sources,
                            const ow_lag_probe *probes);
void ow_inflight_query_free(ow_inflight_query *self);

/* Calls `on_done` asynchronously, when all loops have responded or the blocked ones have timed out.
 * A no-op while a query is in progress. */
void ow_inflight_query_start(ow_inflight_query *self,
                             void (*on_done)(ow_inflight_query *inflight_query, ow_buf *json));

/* Calls `on_done` immediately, if a query is in progress. */
void ow_inflight_query_finish(ow_inflight_query *self);

/* Has each loop log its requests in flight as soon as it can. */
void ow_inflight_query_log(ow_inflight_query *self);
