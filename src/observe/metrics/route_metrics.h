/* Finished requests, counted by route. Each loop has counters of its own. */
#pragma once

#include "observe/metrics/histogram.h"
#include "web/routing/service.h"

/* The first five are the classes of status, from 1xx. */
enum { OW_OUTCOME_2XX = 1, OW_OUTCOME_5XX = 4, OW_OUTCOME_ABANDONED, OW_OUTCOME_COUNT };

enum {
#define OW_COUNT_STATUS_(name, http, message) OW_COUNTED_##name,
    OW_STATUS_TABLE(OW_COUNT_STATUS_)
#undef OW_COUNT_STATUS_
        OW_CAUSE_COUNT
};

typedef struct ow_route_counters {
    alignas(64) ow_counter outcomes[OW_OUTCOME_COUNT];
    ow_histogram latency;
    ow_counter causes[OW_CAUSE_COUNT]; /* of those that ended in 5xx, by ow_status */
} ow_route_counters;

typedef struct ow_route_totals {
    uint64_t outcomes[OW_OUTCOME_COUNT], causes[OW_CAUSE_COUNT];
    ow_histogram_snapshot latency;
} ow_route_totals;

typedef struct ow_route_metrics {
    size_t loop_count, route_count;
    ow_route_counters *counters; /* by loop, then by route */
} ow_route_metrics;

/* False for lack of memory. */
bool ow_route_metrics_init(ow_route_metrics *self, size_t loop_count, size_t route_count);
void ow_route_metrics_free(ow_route_metrics *self);

/* On the request's loop. */
void ow_route_metrics_record(ow_route_metrics *self, const ow_request *req, ow_time now);

/* Any thread. */
ow_route_totals ow_route_metrics_read(const ow_route_metrics *self, const ow_action *action);

/* The route's pattern, so that no client can add to the set of names. No two actions share one. */
const char *ow_action_get_label(const ow_action *action);

/* The latency of a request that ends at `now`. A stream's latency ends when its head is sent. */
ow_time ow_request_get_latency(const ow_request *req, ow_time now);

/* Whether the request ended in a 5xx error, and the status that caused it. */
bool ow_request_is_server_error(const ow_request *req);
ow_status ow_request_get_error_cause(const ow_request *req);
