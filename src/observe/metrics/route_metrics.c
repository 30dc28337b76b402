/* Counting a request costs a few plain stores, to cache lines that no other loop writes. */
#include "observe/metrics/route_metrics.h"

#include "web/streams/writer.h"

#include <outwait/filter.h>
#include <stdlib.h>

bool ow_route_metrics_init(ow_route_metrics *self, size_t loop_count, size_t route_count) {
    size_t size = loop_count * route_count * sizeof *self->counters;
    *self = (ow_route_metrics){loop_count, route_count,
                               aligned_alloc(alignof(ow_route_counters), size)};
    if (self->counters)
        memset(self->counters, 0, size);
    return self->counters != NULL;
}

void ow_route_metrics_free(ow_route_metrics *self) {
    free(self->counters);
}

const char *ow_action_get_label(const ow_action *action) {
    if (action->route)
        return action->route->pattern;
    return action == &action->options.web_service->preflight ? "(preflight)" : "(no route)";
}

static ow_status get_stream_failure(const ow_request *req) {
    const ow_stream_writer *stream = ow_request_get_stream_writer(req);
    return stream ? (ow_status)stream->failure : OW_OK;
}

/* A failed stream counts under the status that it would have had if its head were still unsent. */
static size_t get_outcome(const ow_request *req) {
    if (req->pipeline.client_disconnected)
        return OW_OUTCOME_ABANDONED;
    ow_status failure = get_stream_failure(req);
    int code = failure ? ow_status_http(failure) : req->exchange.response.status;
    return (size_t)OW_MIN(OW_MAX(code / 100, 1), 5) - 1;
}

bool ow_request_is_server_error(const ow_request *req) {
    return get_outcome(req) == OW_OUTCOME_5XX;
}

ow_status ow_request_get_error_cause(const ow_request *req) {
    ow_status cause = get_stream_failure(req);
    if (!cause && req->failure)
        cause = req->failure->status;
    if (cause && (size_t)cause < OW_CAUSE_COUNT)
        return cause;
    return req->exchange.response.status == 503 ? OW_BUSY : OW_FAILED;
}

ow_time ow_request_get_latency(const ow_request *req, ow_time now) {
    const ow_stream_writer *stream = ow_request_get_stream_writer(req);
    return (stream ? stream->opened_at : now) - req->exchange.arrived_at;
}

void ow_route_metrics_record(ow_route_metrics *self, const ow_request *req, ow_time now) {
    ow_route_counters *counters =
        &self->counters[ow_current.loop->index * self->route_count + req->action->index];
    ow_counter_add(&counters->outcomes[get_outcome(req)], 1);
    ow_histogram_record(&counters->latency, ow_request_get_latency(req, now));
    if (ow_request_is_server_error(req))
        ow_counter_add(&counters->causes[ow_request_get_error_cause(req)], 1);
}

ow_route_totals ow_route_metrics_read(const ow_route_metrics *self, const ow_action *action) {
    ow_route_totals totals = {0};
    for (size_t loop = 0; loop < self->loop_count; loop++) {
        const ow_route_counters *counters =
            &self->counters[loop * self->route_count + action->index];
        for (size_t i = 0; i < OW_OUTCOME_COUNT; i++)
            totals.outcomes[i] += ow_counter_read(&counters->outcomes[i]);
        for (size_t i = 0; i < OW_CAUSE_COUNT; i++)
            totals.causes[i] += ow_counter_read(&counters->causes[i]);
        ow_histogram_snapshot_add(&totals.latency, &counters->latency);
    }
    return totals;
}
