/* Diagnostics: a thread with its own loop and server, so that it responds when the application's
 * loops are overloaded or blocked, and bypasses the application's filters and limits. */
#pragma once

#include "observe/diagnostics/inflight_query.h"
#include "observe/diagnostics/request_samples.h"
#include "observe/metrics/registry.h"
#include "runtime/signal_watcher.h"
#include "server/socket.h"

typedef struct ow_diagnostics {
    ow_service service;
    ow_diagnostics_sources sources;
    bool listener_enabled; /* if false, the thread only waits for SIGUSR1 and measures nothing */
    ow_str allowed_hosts;  /* comma-separated */
    int64_t slow_ms;

    ow_request_observer observer;
    ow_metrics_registry metrics;
    ow_request_samples request_samples;
    ow_inflight_query inflight_query;
    ow_list pending_requests; /* waiting for `inflight_query` */

    ow_loop *loop;
    ow_server server;
    pthread_t thread;
    bool prepared, running;
    ow_loop_callback start_command, open_command, close_command,
        stop_command; /* posted to `loop` */
    ow_signal_watcher signal_watcher;
    ow_timer tick_timer;
    unsigned tick_count;
} ow_diagnostics;

/* All of these are for the main thread, in this order. */

/* Reads the settings. Adds validation errors to `config`. */
void ow_diagnostics_configure(ow_diagnostics *self, ow_config *config);

/* Call after `sources.server` listens, and before its loops run. Logs the error on failure. */
bool ow_diagnostics_start(ow_diagnostics *self, ow_diagnostics_sources sources,
                          ow_sockets *sockets);

/* Connections are accepted between these two calls. After closing, the next worker process accepts
 * them. */
void ow_diagnostics_open(ow_diagnostics *self);
void ow_diagnostics_close(ow_diagnostics *self);

/* Joins the thread. Call before the application's loops exit. */
void ow_diagnostics_stop(ow_diagnostics *self);

/* Call after those loops have exited. Both are no-ops if the diagnostics never started. */
void ow_diagnostics_free(ow_diagnostics *self);

/* What the listener serves; see pages.c. */
extern const ow_service ow_diagnostics_service;
