/* A sample is serialized on the request's loop, while the request's memory is valid. That is
 * rate-limited, so that a loop on which every request fails does not spend its time recording
 * them. */
#include "observe/diagnostics/request_samples.h"

#include "base/wall_clock.h"
#include "observe/diagnostics/report.h"
#include "observe/metrics/route_metrics.h"
#include "web/pipeline/request.h"

#include <stdlib.h>

enum { MAX_ENTRIES_PER_SECOND = 10 };

bool ow_request_samples_init(ow_request_samples *self, ow_arena *arena, size_t loop_count,
                             int64_t slow_ms) {
    *self = (ow_request_samples){.slow_threshold = ow_time_after(0, slow_ms)};
    pthread_mutex_init(&self->lock, NULL);
    self->slow.rate_limits =
        ow_arena_alloc_aligned(arena, loop_count * sizeof(ow_sample_rate_limit));
    self->failed.rate_limits =
        ow_arena_alloc_aligned(arena, loop_count * sizeof(ow_sample_rate_limit));
    return self->slow.rate_limits && self->failed.rate_limits;
}

void ow_request_samples_free(ow_request_samples *self) {
    for (size_t i = 0; i < OW_SAMPLE_RING_SIZE; i++) {
        free(self->slow.entries[i]);
        free(self->failed.entries[i]);
    }
    pthread_mutex_destroy(&self->lock);
}

static bool acquire_rate_limit(ow_sample_rate_limit *limit, ow_time now) {
    if (now >= limit->window_end)
        *limit = (ow_sample_rate_limit){ow_time_after(now, 1000), MAX_ENTRIES_PER_SECOND};
    if (!limit->remaining)
        return false;
    limit->remaining--;
    return true;
}

static void write_span(ow_buf *out, const ow_span *span, ow_time arrived_at) {
    ow_buf label = {0};
    ow_span_describe(span, &label);
    ow_report_add_separator(out);
    ow_buf_printf(out, "{\"status\":\"%s\"", ow_status_name(span->status));
    ow_report_add_text(out, "label", ow_buf_as_str(&label));
    ow_report_add_duration(out, "start_ms", span->start - arrived_at);
    ow_report_add_duration(out, "end_ms", span->end - arrived_at);
    ow_buf_add_char(out, '}');
    ow_buf_free(&label);
}

static void write_spans(ow_buf *out, const ow_request *req) {
    const ow_span *spans[OW_MAX_SPANS];
    size_t count = 0;
    for (const ow_span *span = req->spans; span; span = span->previous)
        spans[count++] = span;
    ow_report_add_int(out, "omitted", count ? req->spans->count - (int64_t)count : 0);
    ow_buf_add(out, OW_STR(",\"operations\":["));
    while (count)
        write_span(out, spans[--count], req->exchange.arrived_at);
    ow_buf_add_char(out, ']');
}

OW_COLD static void add_sample(ow_request_samples *self, ow_sample_ring *ring,
                               const ow_request *req, ow_time now) {
    ow_buf out = {0};
    ow_report_begin_request(&out, req);
    ow_report_add_int(&out, "time", ow_wall_clock_now_ms());
    if (req->pipeline.client_disconnected)
        ow_buf_add(&out, OW_STR(",\"status\":null"));
    else
        ow_report_add_int(&out, "status", req->exchange.response.status);
    if (ring == &self->failed)
        ow_report_add_text(&out, "cause",
                           ow_str_of(ow_status_name(ow_request_get_error_cause(req))));
    ow_report_add_duration(&out, "duration_ms", now - req->exchange.arrived_at);
    ow_report_add_duration(&out, "running_ms", req->exchange.scope.run_time);
    write_spans(&out, req);
    ow_buf_add_char(&out, '}');
    char *entry = out.failed ? NULL : strndup(out.data, out.len);
    ow_buf_free(&out);
    if (!entry)
        return;

    pthread_mutex_lock(&self->lock);
    char **slot = &ring->entries[ring->added_count++ % OW_SAMPLE_RING_SIZE], *oldest = *slot;
    *slot = entry;
    pthread_mutex_unlock(&self->lock);
    free(oldest);
}

void ow_request_samples_record(ow_request_samples *self, const ow_request *req, ow_time now) {
    ow_sample_ring *ring = NULL;
    if (ow_request_is_server_error(req)) /* a shed request never ran, so it is skipped */
        ring = req->failure || req->exchange.scope.run_time ? &self->failed : NULL;
    else if (ow_request_get_latency(req, now) >= self->slow_threshold)
        ring = &self->slow;
    if (ring && acquire_rate_limit(&ring->rate_limits[ow_current.loop->index], now))
        add_sample(self, ring, req, now);
}

static void write_ring(const ow_sample_ring *ring, ow_buf *out) {
    for (size_t age = 1; age <= OW_MIN(ring->added_count, OW_SAMPLE_RING_SIZE); age++) {
        ow_report_add_separator(out);
        ow_buf_add(out, ow_str_of(ring->entries[(ring->added_count - age) % OW_SAMPLE_RING_SIZE]));
    }
}

void ow_request_samples_write(ow_request_samples *self, ow_buf *out) {
    pthread_mutex_lock(&self->lock);
    ow_buf_add(out, OW_STR("{\"slow\":["));
    write_ring(&self->slow, out);
    ow_buf_add(out, OW_STR("],\"failed\":["));
    write_ring(&self->failed, out);
    ow_buf_add(out, OW_STR("]}"));
    pthread_mutex_unlock(&self->lock);
}
