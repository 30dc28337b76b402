/* The lifecycle of the diagnostics thread. */
#include "observe/diagnostics/diagnostics.h"

#include "net/io.h"
#include "runtime/threads.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum {
    TICK_MS = 100,
    TICKS_PER_SECOND = 1000 / TICK_MS,
    DRAIN_IDLE_TIMEOUT_MS =
        250, /* for a scrape that had just connected when the worker was replaced */
    FINAL_FLUSH_MS = 1000,
};

void ow_diagnostics_configure(ow_diagnostics *self, ow_config *config) {
    *self = (ow_diagnostics){.service = ow_diagnostics_service};
    self->server = (ow_server){.service = &self->service,
                               .drain_idle_timeout_ms = DRAIN_IDLE_TIMEOUT_MS,
                               .listener = -1,
                               .spare_fd = -1};
    self->server.options = (ow_server_options){.max_connections = 64,
                                               .max_head = (size_t)32 * 1024,
                                               .read_timeout_ms = 10000,
                                               .write_timeout_ms = 10000,
                                               .idle_timeout_ms = 75000};
    const char *text = ow_config_get_string(config, "diagnostics.port", "0",
                                            "Port of the dashboard and metrics; 0 for any, or off");
    int64_t port = 0;
    self->listener_enabled = strcmp(text, "off") != 0;
    if (self->listener_enabled && !ow_str_to_int_in_range(ow_str_of(text), 0, UINT16_MAX, &port))
        ow_config_add_error(config, "diagnostics.port",
                            "\"%s\" must be a whole number from 0 to 65535, or off", text);
    ow_server_read_host(config, "diagnostics.host", (uint16_t)port, &self->server.options.address);
    self->allowed_hosts =
        ow_str_of(ow_config_get_string(config, "diagnostics.allowed_hosts", "",
                                       "Comma-separated Host names that the diagnostics accept"));
    self->slow_ms = ow_config_get_ms(config, "diagnostics.slow_ms", 1000,
                                     "Latency from which a request is recorded as slow");
}

static void on_finished(ow_request_observer *observer, const ow_request *req, ow_time now) {
    ow_diagnostics *self = OW_CONTAINER_OF(observer, ow_diagnostics, observer);
    ow_route_metrics_record(&self->metrics.route_metrics, req, now);
    ow_request_samples_record(&self->request_samples, req, now);
}

static void on_tick(ow_timer *timer) {
    ow_diagnostics *self = OW_CONTAINER_OF(timer, ow_diagnostics, tick_timer);
    bool new_second = self->tick_count++ % TICKS_PER_SECOND == 0;
    for (size_t i = 0; i < self->sources.server->loop_count; i++) {
        ow_lag_probe_measure(&self->metrics.probes[i], &self->metrics.lag_histogram);
        if (new_second)
            ow_lag_probe_start_period(&self->metrics.probes[i]);
    }
    if (new_second)
        ow_history_sample(&self->metrics);
    ow_timer_start_after(timer, TICK_MS, on_tick);
}

static void on_signal(ow_signal_watcher *signal_watcher) {
    ow_inflight_query_log(
        &OW_CONTAINER_OF(signal_watcher, ow_diagnostics, signal_watcher)->inflight_query);
}

static void on_start_command(ow_loop_callback *) {
    ow_loop_ref();
}

static void on_open_command(ow_loop_callback *callback) {
    ow_diagnostics *self = OW_CONTAINER_OF(callback, ow_diagnostics, open_command);
    if (!ow_server_accept(&self->server))
        ow_log_error("cannot accept diagnostics connections",
                     ow_field("error", ow_status_message(OW_NO_MEMORY)));
    on_tick(&self->tick_timer);
}

static void on_close_command(ow_loop_callback *callback) {
    ow_diagnostics *self = OW_CONTAINER_OF(callback, ow_diagnostics, close_command);
    if (self->loop->stopping)
        return;
    if (self->listener_enabled)
        ow_server_stop_accepting(&self->server);
    ow_loop_stop(NULL);
    ow_server_drain(&self->server, false);
}

static void on_final_flush_timeout(ow_timer *timer) {
    ow_diagnostics *self = OW_CONTAINER_OF(timer, ow_diagnostics, tick_timer);
    ow_server_drain(&self->server, true);
    ow_inflight_query_finish(&self->inflight_query);
}

/* The loop exits when its last connection closes, which is usually immediately. */
static void on_stop_command(ow_loop_callback *callback) {
    ow_diagnostics *self = OW_CONTAINER_OF(callback, ow_diagnostics, stop_command);
    on_close_command(&self->close_command);
    ow_timer_start_after(&self->tick_timer, FINAL_FLUSH_MS, on_final_flush_timeout);
    ow_signal_watcher_stop(&self->signal_watcher);
    ow_loop_unref();
}

static void *run_thread(void *arg) {
    ow_diagnostics *self = arg;
    (void)pthread_setname_np(pthread_self(), "ow-diagnostics");
    ow_loop_run(self->loop);
    return NULL;
}

static bool init_collectors(ow_diagnostics *self) {
    const ow_diagnostics_sources *sources = &self->sources;
    ow_arena *arena = sources->components->arena;
    size_t loop_count = sources->server->loop_count,
           route_count = sources->web_service->action_count;
    ow_metrics_registry *metrics = &self->metrics;
    self->prepared = true;
    ow_list_init(&self->pending_requests);
    metrics->sources = sources;
    metrics->probes = ow_arena_alloc_aligned(arena, loop_count * sizeof *metrics->probes);
    if (!ow_request_samples_init(&self->request_samples, arena, loop_count, self->slow_ms) ||
        !metrics->probes)
        return false;
    for (size_t i = 0; i < loop_count; i++)
        metrics->probes[i].loop = sources->server->loops[i].loop;
    if (self->listener_enabled) {
        metrics->last_totals =
            ow_arena_alloc_aligned(arena, route_count * sizeof *metrics->last_totals);
        if (!metrics->last_totals ||
            !ow_route_metrics_init(&metrics->route_metrics, loop_count, route_count))
            return false;
        self->observer.on_finished = on_finished;
        ow_web_service_add_observer(sources->web_service, &self->observer);
    }
    return ow_inflight_query_init(&self->inflight_query, sources, metrics->probes);
}

static bool report_start_failure(int error) {
    ow_log_error("cannot start", ow_field("error", ow_errno_get_message(error)));
    return false;
}

static bool start_listener(ow_diagnostics *self, ow_sockets *sockets) {
    int listener = ow_sockets_listen(sockets, "diagnostics", &self->server.options.address);
    return listener >= 0 && (ow_server_listen(&self->server, listener, &self->loop, 1) ||
                             report_start_failure(ENOMEM));
}

bool ow_diagnostics_start(ow_diagnostics *self, ow_diagnostics_sources sources,
                          ow_sockets *sockets) {
    self->sources = sources;
    if (!init_collectors(self))
        return report_start_failure(ENOMEM);
    if (!(self->loop = ow_loop_new(0, NULL, false)))
        return report_start_failure(errno);
    if (self->listener_enabled && !start_listener(self, sockets))
        return false;
    int error = ow_signal_watcher_start(&self->signal_watcher, self->loop, SIGUSR1, on_signal);
    if (error)
        return report_start_failure(error);
    ow_loop_post(self->loop, &self->start_command, on_start_command);
    error = pthread_create(&self->thread, NULL, run_thread, self);
    if (error)
        ow_signal_watcher_stop(&self->signal_watcher);
    self->running = !error;
    return self->running || report_start_failure(error);
}

void ow_diagnostics_open(ow_diagnostics *self) {
    if (!self->listener_enabled)
        return;
    ow_loop_post(self->loop, &self->open_command, on_open_command);
    ow_socket_log(OW_LOG_INFO, "diagnostics", &self->server.options.address, false,
                  ow_field("metrics", "/metrics"));
}

void ow_diagnostics_close(ow_diagnostics *self) {
    ow_loop_post(self->loop, &self->close_command, on_close_command);
}

void ow_diagnostics_stop(ow_diagnostics *self) {
    if (!self->running)
        return;
    ow_loop_post(self->loop, &self->stop_command, on_stop_command);
    pthread_join(self->thread, NULL);
    self->running = false;
}

void ow_diagnostics_free(ow_diagnostics *self) {
    if (!self->prepared)
        return;
    if (self->loop)
        ow_loop_free(self->loop);
    ow_server_free(&self->server);
    ow_inflight_query_free(&self->inflight_query);
    ow_request_samples_free(&self->request_samples);
    ow_route_metrics_free(&self->metrics.route_metrics);
    for (size_t i = 0; i < OW_HISTORY_SECONDS; i++)
        free(self->metrics.samples[i]);
}
