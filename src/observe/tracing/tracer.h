/* Tracing: gives each request a trace context, and records spans for the sampled requests. */
#pragma once

#include "client/client.h"
#include "observe/tracing/exporter.h"
#include "web/routing/service.h"

typedef struct ow_tracer {
    ow_request_observer observer;
    ow_export_options options;
    double sample_rate;
    bool uses_caller_context;
    struct ow_loop_tracer *loops; /* NULL if tracing is off */
} ow_tracer;

/* Reads the settings, before the client reads its own. Adds validation errors to the
 * configuration. */
void ow_tracer_configure(ow_tracer *self, ow_web_service *web_service, ow_client *client,
                         size_t loop_count);

/* How many spans this loop has dropped so far. Any thread. */
uint64_t ow_tracer_get_dropped_count(const ow_tracer *self, size_t loop);

/* On each loop: when it has begun to stop, and when its work has ended. */
void ow_tracer_flush(ow_tracer *self);
void ow_tracer_finish(ow_tracer *self);
