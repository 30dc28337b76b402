/* The metrics that are not per route: one list, for /metrics and for the dashboard's charts. */
#pragma once

#include "base/counter.h"
#include "observe/metrics/lag_probe.h"
#include "observe/metrics/sources.h"

/* Receives metric values. The values of one family arrive consecutively. */
typedef struct ow_metric_writer {
    void (*write)(struct ow_metric_writer *writer, const ow_metric_family *family,
                  const char *label, double value);
    ow_buf *out;
    const ow_metric_family *family; /* of the previous value */
} ow_metric_writer;

/* On the diagnostics' loop. It takes a few short locks, and waits for no other loop. */
void ow_runtime_metrics_collect(const ow_diagnostics_sources *sources, const ow_lag_probe *probes,
                                ow_metric_writer *writer);

/* CPU time and memory. `include_all` adds the metrics that rarely change or are slow to read. */
void ow_process_metrics_collect(ow_metric_writer *writer, bool include_all);

static inline void ow_metric_writer_add(ow_metric_writer *writer, const ow_metric_family *family,
                                        const char *label, double value) {
    writer->write(writer, family, label, value);
    writer->family = family;
}
