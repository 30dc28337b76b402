/* A span is serialized when it ends, so a request keeps only its ow_trace, however long it
 * lives. */
#include "observe/tracing/tracer.h"

#include "base/wall_clock.h"
#include "http/trace_context.h"
#include "net/io.h"
#include "observe/metrics/route_metrics.h"
#include "web/pipeline/request.h"

#include <outwait/peer.h>

#include <errno.h>
#include <unistd.h>

typedef struct ow_loop_tracer {
    ow_exporter exporter;
    struct {
        uint64_t counters[2], secret;
    } seed;
} loop_tracer;

static loop_tracer *get_loop_tracer(ow_tracer *self) {
    return &self->loops[ow_current.loop->index];
}

/* Never 0. The halves of a trace's id each use their own `stream`, so that the id has 128 bits of
 * seed. */
static uint64_t generate_id(loop_tracer *self, size_t stream) {
    uint64_t number = 0;
    while (!number)
        number = ow_mix64(self->seed.counters[stream] += 0x9e3779b97f4a7c15);
    return number;
}

static ow_trace_context create_trace_context(ow_tracer *self) {
    ow_trace_context context = {
        .id = {generate_id(get_loop_tracer(self), 0), generate_id(get_loop_tracer(self), 1)}};
    if ((double)(context.id[1] >> 11) * 0x1p-53 < self->sample_rate)
        context.flags = OW_TRACE_SAMPLED;
    return context;
}

static void on_routed(ow_request_observer *observer, ow_request *req) {
    ow_tracer *self = OW_CONTAINER_OF(observer, ow_tracer, observer);
    ow_exchange *exchange = &req->exchange;
    ow_arena *arena = exchange->scope.arena;
    ow_trace *trace = req->action->bypasses_admission ? NULL : ow_arena_alloc(arena, sizeof *trace);
    if (!trace)
        return;
    *trace = (ow_trace){.span_id = generate_id(get_loop_tracer(self), 0),
                        .secret = get_loop_tracer(self)->seed.secret,
                        .started_at = exchange->arrived_at};
    if (!self->uses_caller_context ||
        !ow_trace_context_read(exchange->request.headers, arena, &trace->context))
        trace->context = create_trace_context(self);
    if (trace->context.flags & OW_TRACE_SAMPLED) {
        trace->recorder = observer;
        trace->epoch_offset = ow_wall_clock_now_ns() - ow_clock_read();
    }
    exchange->scope.trace = trace;
}

static void on_settled(ow_request_observer *observer, const ow_future *future) {
    if (!future->kind->get_span_attributes)
        return;
    const ow_trace *trace = future->scope->trace;
    ow_time now = ow_clock_now();
    ow_otlp_span span = {.trace = trace,
                         .id = ow_trace_get_span_id(future),
                         .parent_id = trace->span_id,
                         .kind = OW_OTLP_CLIENT,
                         .start = OW_MAX(now - ow_future_get_age(future), trace->started_at),
                         .end = now,
                         .failure = future->status};
    future->kind->get_span_attributes(future, &span.attributes);
    ow_exporter_add(&get_loop_tracer(OW_CONTAINER_OF(observer, ow_tracer, observer))->exporter,
                    &span);
}

/* The route's pattern without its method; empty if there is no route. */
static ow_str get_path_pattern(const ow_request *req) {
    const char *path = strchr(req->exchange.scope.name, '/');
    return ow_str_or_empty(path);
}

static void set_request_attributes(const ow_request *req, ow_str id,
                                   ow_span_attributes *attributes) {
    const ow_exchange *exchange = &req->exchange;
    attributes->operation = ow_str_of(exchange->request.method);
    attributes->target = get_path_pattern(req);
    ow_span_attributes_add(attributes, "http.request.method", attributes->operation);
    ow_span_attributes_add(attributes, "url.scheme", ow_is_secure(req) ? "https" : "http");
    ow_span_attributes_add(attributes, "url.path", exchange->request.target);
    ow_span_attributes_add(attributes, "outwait.request_id", id);
    if (attributes->target.len)
        ow_span_attributes_add(attributes, "http.route", attributes->target);
    if (!req->pipeline.client_disconnected)
        ow_span_attributes_add(attributes, "http.response.status_code", exchange->response.status);
}

static void on_finished(ow_request_observer *observer, const ow_request *req, ow_time now) {
    const ow_trace *trace = req->exchange.scope.trace;
    if (!trace || !trace->recorder)
        return;
    ow_otlp_span span = {
        .trace = trace,
        .id = trace->span_id,
        .parent_id = trace->context.parent_id,
        .kind = OW_OTLP_SERVER,
        .start = trace->started_at,
        .end = now,
        .failure = ow_request_is_server_error(req) ? ow_request_get_error_cause(req) : OW_OK};
    char id[16];
    ow_hex_write(id, req->exchange.scope.request_id);
    set_request_attributes(req, (ow_str){id, sizeof id}, &span.attributes);
    ow_exporter_add(&get_loop_tracer(OW_CONTAINER_OF(observer, ow_tracer, observer))->exporter,
                    &span);
}

static void read_settings(ow_tracer *self, ow_config *config) {
    static const char *const callers[] = {"ignore", "follow", NULL};
    const char *rate_text = ow_config_get_string(config, "trace.sample", "1",
                                                 "Fraction of new traces that are sampled, 0 to 1");
    self->sample_rate = ow_str_to_double(ow_str_of(rate_text));
    if (!(self->sample_rate >= 0 && self->sample_rate <= 1))
        ow_config_add_error(config, "trace.sample", "\"%s\" must be a number from 0 to 1",
                            rate_text);
    self->uses_caller_context =
        ow_config_get_choice(config, "trace.callers", true, callers,
                             "What to do with a caller's trace and its sampling: follow or ignore");
    ow_export_options *options = &self->options;
    options->service = ow_config_get_string(config, "trace.service", program_invocation_short_name,
                                            "This service's name in traces");
    options->batch_ms = ow_config_get_ms(config, "trace.batch_ms", 1000,
                                         "Interval for which spans are batched before export");
    options->timeout_ms =
        ow_config_get_ms(config, "trace.timeout_ms", 5000, "Timeout for exporting one batch");
    if (options->batch_ms == OW_NO_TIMEOUT)
        ow_config_add_error(config, "trace.batch_ms", "cannot be off");
    if (options->timeout_ms == OW_NO_TIMEOUT || !options->timeout_ms)
        ow_config_add_error(config, "trace.timeout_ms", "must be above 0, and cannot be off");
}

void ow_tracer_configure(ow_tracer *self, ow_web_service *web_service, ow_client *client,
                         size_t loop_count) {
    const char *url =
        ow_config_get_string(web_service->config, "trace.url", "",
                             "An OTLP/HTTP collector, as http://host:4318; turns tracing on");
    read_settings(self, web_service->config);
    ow_upstream *collector = *url ? ow_client_upstream(client, "outwait_traces") : NULL;
    if (!collector)
        return;
    collector->section = "trace";
    self->options.collector = collector;
    if (client->transport) /* under the test kit, no mock expects these calls */
        return;
    self->loops = ow_components_check_allocation(
        client->component.app,
        ow_arena_alloc_aligned(client->arena, loop_count * sizeof *self->loops));
    for (size_t i = 0; self->loops && i < loop_count; i++) {
        self->loops[i] = (loop_tracer){.exporter = {.options = &self->options}};
        if (getentropy(&self->loops[i].seed, sizeof self->loops[i].seed) != 0)
            ow_config_add_error(web_service->config, "trace.url",
                                "cannot seed trace ids with getentropy: %s",
                                ow_errno_get_message(errno));
    }
    self->observer = (ow_request_observer){
        .on_routed = on_routed, .on_settled = on_settled, .on_finished = on_finished};
    ow_web_service_add_observer(web_service, &self->observer);
    web_service->sends_request_id = true;
}

uint64_t ow_tracer_get_dropped_count(const ow_tracer *self, size_t loop) {
    return self->loops ? ow_counter_read(&self->loops[loop].exporter.dropped_count) : 0;
}

void ow_tracer_flush(ow_tracer *self) {
    if (self->loops)
        ow_exporter_flush(&get_loop_tracer(self)->exporter);
}

void ow_tracer_finish(ow_tracer *self) {
    if (self->loops)
        ow_exporter_finish(&get_loop_tracer(self)->exporter);
}

const char *ow_trace_id(ow_request *req) {
    const ow_trace *trace = req->exchange.scope.trace;
    char digits[OW_TRACE_ID_SIZE];
    const char *id =
        trace ? ow_arena_copy(ow_request_get_arena(req), ow_trace_id_write(digits, &trace->context))
              : NULL;
    return id ? id : "";
}
