/* All the metrics, and their two output formats. The application's loops write `route_metrics`; the
 * diagnostics loop owns the other fields. */
#pragma once

#include "observe/metrics/route_metrics.h"
#include "observe/metrics/runtime_metrics.h"

enum { OW_HISTORY_SECONDS = 300 };

typedef struct ow_metrics_registry {
    const ow_diagnostics_sources *sources;
    ow_route_metrics route_metrics;
    ow_lag_probe *probes; /* by loop */
    ow_histogram lag_histogram;

    ow_route_totals *last_totals;      /* by route: the totals at the last sample */
    char *samples[OW_HISTORY_SECONDS]; /* a ring of JSON; each is malloc'd, or NULL */
    int64_t sample_count;
} ow_metrics_registry;

/* In Prometheus's text format, version 0.0.4. */
void ow_metrics_write(const ow_metrics_registry *self, ow_buf *out);

/* Call once per second. */
void ow_history_sample(ow_metrics_registry *self);

/* Writes the samples whose sequence numbers, which start at 1, are above `after`. */
void ow_history_write(const ow_metrics_registry *self, int64_t after, ow_buf *out);
