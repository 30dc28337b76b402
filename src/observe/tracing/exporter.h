/* Batches one loop's spans and sends them to a collector. Only that loop uses it. */
#pragma once

#include "async/loop.h"
#include "base/counter.h"
#include "observe/tracing/otlp.h"

#include <outwait/client.h>

enum { OW_MAX_EXPORT_BATCHES = 16 };

typedef struct ow_export_options {
    ow_upstream *collector;
    const char *service;
    int64_t batch_ms, timeout_ms;
} ow_export_options;

typedef struct ow_span_batch {
    ow_buf body;
    size_t span_count;
    bool closed;
} ow_span_batch;

typedef enum {
    OW_EXPORT_IDLE,
    OW_EXPORT_BATCHING,
    OW_EXPORT_SENDING,
    OW_EXPORT_BACKOFF
} ow_export_state;

/* Zero-initialize it, except for `options`. Unless idle, it references its loop's `root_scope`. */
typedef struct ow_exporter {
    const ow_export_options *options;
    ow_export_state state;
    ow_span_batch
        /* a ring: the first batch is being sent, and the last is being filled */
        batches[OW_MAX_EXPORT_BATCHES];
    size_t first_index, batch_count;
    ow_timer timer;
    ow_loop_callback callback;
    unsigned failure_count;   /* of the first batch */
    int64_t backoff_ms;       /* before the first batch's retry; 0 for no retry */
    bool disabled;            /* the collector has failed during shutdown */
    ow_counter dropped_count; /* spans; any thread may read it */
    uint64_t reported_count;  /* the part of `dropped_count` that has been logged */
    char drop_reason[200];    /* of the latest drop that has not been logged */
    ow_time next_report_at;
} ow_exporter;

/* Queues the span, or counts it as dropped. Call within a scope under the loop's `root_scope`. */
void ow_exporter_add(ow_exporter *self, const ow_otlp_span *span);

/* Call when the loop begins to stop. Sends without waiting for the batch or backoff timer. */
void ow_exporter_flush(ow_exporter *self);

/* Call after the loop has drained. Logs any unreported drops. */
void ow_exporter_finish(ow_exporter *self);
