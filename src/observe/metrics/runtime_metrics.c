/* Reading the counters and gauges that the other modules maintain. */
#include "observe/metrics/runtime_metrics.h"

#include "base/log/log.h"
#include "cache/cache.h"

#include <stdio.h>

enum { MAX_ROW_VALUES = 10 };

static void write_loop_metric(ow_metric_writer *writer, const ow_metric_family *family, size_t loop,
                              double value) {
    char label[24];
    (void)snprintf(label, sizeof label, "%zu", loop);
    ow_metric_writer_add(writer, family, label, value);
}

static void read_loops(const ow_server *server, const ow_lag_probe *probes,
                       ow_metric_writer *writer) {
    static const ow_metric_family lag = {"outwait_loop_lag_seconds", "loop",
                                         "Maximum event loop lag in the last second"},
                                  requests = {"outwait_requests_in_flight", "loop",
                                              "Requests whose memory is still held"},
                                  connections = {"outwait_connections", "loop",
                                                 "Open connections from clients"},
                                  limit = {"outwait_connections_limit", NULL,
                                           "Maximum open connections"};
    for (size_t i = 0; i < server->loop_count; i++)
        write_loop_metric(writer, &lag, i, (double)ow_lag_probe_get_lag(&probes[i]) / 1e9);
    for (size_t i = 0; i < server->loop_count; i++)
        write_loop_metric(writer, &requests, i,
                          (double)ow_counter_read(&probes[i].loop->request_count));
    for (size_t i = 0; i < server->loop_count; i++)
        write_loop_metric(writer, &connections, i, (double)server->loops[i].connection_count);
    ow_metric_writer_add(writer, &limit, NULL, (double)server->options.max_connections);
}

static void read_shedding(const ow_server *server, ow_metric_writer *writer) {
    static const ow_metric_family family = {"outwait_requests_shed_total", "reason",
                                            "Requests that got 503 before any handler ran"};
    static const char *const reasons[OW_SHED_REASON_COUNT] = {
        [OW_SHED_DELAY] = "delay", [OW_SHED_MEMORY] = "memory", [OW_SHED_STACKS] = "stacks"};
    for (size_t reason = 0; reason < OW_SHED_REASON_COUNT; reason++) {
        uint64_t shed = 0;
        for (size_t i = 0; i < server->loop_count; i++)
            shed += ow_counter_read(&server->loops[i].admission.shed_counts[reason]);
        ow_metric_writer_add(writer, &family, reasons[reason], (double)shed);
    }
}

/* The values of one thread pool, upstream or component, in the order of their families. They are
 * read once, since that takes locks, and so that they agree with each other. */
typedef struct {
    const char *label;
    uint64_t values[MAX_ROW_VALUES];
} metric_row;

static void add_row(ow_buf *rows, metric_row row) {
    ow_buf_add(rows, (ow_str){(const char *)&row, sizeof row});
}

static void add_usage(ow_buf *rows, const char *label, ow_resource_usage usage) {
    add_row(rows, (metric_row){label, {usage.limit, usage.open, usage.busy, usage.waiting}});
}

/* Frees `rows`. */
static void write_rows(ow_metric_writer *writer, const ow_metric_family *families, size_t count,
                       ow_buf *rows) {
    const metric_row *items = (const metric_row *)rows->data;
    for (size_t i = 0; i < count; i++)
        for (size_t row_index = 0; row_index < rows->len / sizeof *items; row_index++)
            ow_metric_writer_add(writer, &families[i], items[row_index].label,
                                 (double)items[row_index].values[i]);
    writer->out->failed |= rows->failed;
    ow_buf_free(rows);
}

static void read_thread_pools(ow_thread_pools *thread_pools, ow_metric_writer *writer) {
    static const ow_metric_family families[] = {
        {"outwait_pool_limit", "pool", "Threads that may be started"},
        {"outwait_pool_threads", "pool", "Threads that have been started"},
        {"outwait_pool_busy", "pool", "Threads that have a job"},
        {"outwait_pool_waiting", "pool", "Jobs that wait for a thread"}};
    ow_buf rows = {0};
    add_usage(&rows, "blocking", ow_thread_pool_get_usage(&thread_pools->user));
    add_usage(&rows, "files", ow_thread_pool_get_usage(&thread_pools->files));
    write_rows(writer, families, OW_ARRAY_SIZE(families), &rows);
}

static void read_upstreams(const ow_client *client, ow_metric_writer *writer) {
    static const ow_metric_family families[] = {
        {"outwait_upstream_limit", "upstream", "Calls that may be in flight"},
        {"outwait_upstream_connections", "upstream", "Connections that are open or opening"},
        {"outwait_upstream_in_flight", "upstream",
         "Calls that hold a slot of the concurrency limit"},
        {"outwait_upstream_waiting", "upstream", "Calls that wait for a slot"},
        {"outwait_upstream_breakers_open", "upstream", "Addresses whose circuit breaker is open"},
        {"outwait_upstream_calls_total", "upstream", "Calls that were started"},
        {"outwait_upstream_retries_total", "upstream", "Attempts after a call's first"},
        {"outwait_upstream_hedges_total", "upstream", "Second attempts at slow calls"},
        {"outwait_upstream_failures_total", "upstream", "Attempts that failed or timed out"},
        {"outwait_upstream_refused_total", "upstream",
         "Attempts that the limit or a circuit breaker rejected"}};
    ow_buf rows = {0};
    for (const ow_upstream *upstream = client->upstreams; upstream; upstream = upstream->next) {
        ow_upstream_counts counts = ow_upstream_count(upstream);
        add_row(&rows,
                (metric_row){upstream->name,
                             {counts.limit, counts.connections, counts.in_flight, counts.waiting,
                              counts.breakers_open, counts.calls, counts.retries, counts.hedges,
                              counts.failures, counts.refused}});
    }
    write_rows(writer, families, OW_ARRAY_SIZE(families), &rows);
}

static void read_caches(const ow_components *components, ow_metric_writer *writer) {
    static const ow_metric_family families[] = {
        {"outwait_cache_limit_bytes", "cache", "Maximum memory of the stored entries"},
        {"outwait_cache_bytes", "cache", "Memory of the stored entries"},
        {"outwait_cache_entries", "cache", "Stored entries"},
        {"outwait_cache_hits_total", "cache", "Lookups that found a fresh value"},
        {"outwait_cache_stale_hits_total", "cache", "Lookups that returned a stale value"},
        {"outwait_cache_misses_total", "cache", "Lookups that waited for a load"},
        {"outwait_cache_loads_total", "cache", "Loads started"},
        {"outwait_cache_load_failures_total", "cache", "Loads that failed or timed out"},
        {"outwait_cache_evictions_total", "cache", "Entries evicted to stay within the limit"}};
    ow_buf rows = {0};
    for (ow_component *each = components->first; each; each = each->next) {
        if (each->kind != &ow_cache_kind)
            continue;
        ow_cache_counts counts = ow_cache_get_counts((ow_cache *)each);
        add_row(&rows, (metric_row){each->name,
                                    {counts.limit_bytes, counts.bytes, counts.entries, counts.hits,
                                     counts.stale_hits, counts.misses, counts.loads,
                                     counts.load_failures, counts.evictions}});
    }
    write_rows(writer, families, OW_ARRAY_SIZE(families), &rows);
}

static void read_component_kind(const ow_components *components, const ow_component_kind *kind,
                                ow_metric_writer *writer) {
    const ow_usage_metrics *metrics = kind->metrics;
    ow_buf rows = {0};
    for (const ow_component *entry = components->first; entry; entry = entry->next)
        if (entry->kind == kind)
            add_usage(&rows, entry->name, metrics->read_usage(entry));
    size_t family_count = 0;
    while (family_count < OW_ARRAY_SIZE(metrics->families) && metrics->families[family_count].name)
        family_count++;
    write_rows(writer, metrics->families, family_count, &rows);
}

/* Among the kinds that have metrics, the one whose section sorts next after `section`; or NULL. */
static const ow_component_kind *find_next_kind(const ow_components *components,
                                               const char *section) {
    const ow_component_kind *next = NULL;
    for (const ow_component *entry = components->first; entry; entry = entry->next)
        if (entry->kind->metrics && strcmp(entry->kind->section, section) > 0 &&
            (!next || strcmp(entry->kind->section, next->section) < 0))
            next = entry->kind;
    return next;
}

/* Sorted by section, so that the output does not depend on the order of the declarations. */
static void read_components(const ow_components *components, ow_metric_writer *writer) {
    for (const ow_component_kind *kind = find_next_kind(components, ""); kind;
         kind = find_next_kind(components, kind->section))
        read_component_kind(components, kind, writer);
}

static void read_drop_counts(const ow_diagnostics_sources *sources, ow_metric_writer *writer) {
    static const ow_metric_family lines = {"outwait_log_lines_dropped_total", NULL,
                                           "Lines that could not be queued or written"},
                                  spans = {"outwait_spans_dropped_total", NULL,
                                           "Spans that the collector did not receive or rejected"};
    ow_metric_writer_add(writer, &lines, NULL, (double)ow_log_get_dropped_count());
    uint64_t dropped = 0;
    for (size_t i = 0; i < sources->server->loop_count; i++)
        dropped += ow_tracer_get_dropped_count(sources->tracer, i);
    ow_metric_writer_add(writer, &spans, NULL, (double)dropped);
}

void ow_runtime_metrics_collect(const ow_diagnostics_sources *sources, const ow_lag_probe *probes,
                                ow_metric_writer *writer) {
    read_loops(sources->server, probes, writer);
    read_shedding(sources->server, writer);
    read_thread_pools(sources->thread_pools, writer);
    read_upstreams(sources->client, writer);
    read_caches(sources->components, writer);
    read_components(sources->components, writer);
    read_drop_counts(sources, writer);
}
