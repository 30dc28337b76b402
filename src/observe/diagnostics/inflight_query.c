/* Only a loop may read its scopes, so each is posted a query, and never a second until it has
 * completed the first. A blocked loop thus delays one query, and later queries skip it. */
#include "observe/diagnostics/inflight_query.h"

#include "base/log/log.h"
#include "observe/diagnostics/inflight.h"
#include "observe/diagnostics/report.h"

#include <stdlib.h>

enum { QUERY_TIMEOUT_MS = 500, MAX_LISTED_REQUESTS = 400, MIN_LISTED_PER_LOOP = 20 };

typedef struct ow_loop_query {
    ow_inflight_query *inflight_query;
    ow_loop *loop, *origin_loop;
    ow_loop_callback callback, log_callback;
    enum { IDLE, PENDING, TIMED_OUT, COMPLETED } state;
    ow_buf requests, jobs; /* owned by `loop` while PENDING or TIMED_OUT */
    atomic_bool log_pending;
} loop_query;

static size_t get_loop_count(const ow_inflight_query *self) {
    return self->sources->server->loop_count;
}

static size_t get_per_loop_limit(const ow_inflight_query *self) {
    return OW_MAX(MAX_LISTED_REQUESTS / get_loop_count(self), MIN_LISTED_PER_LOOP);
}

bool ow_inflight_query_init(ow_inflight_query *self, const ow_diagnostics_sources *sources,
                            const ow_lag_probe *probes) {
    *self = (ow_inflight_query){sources, probes,
                                calloc(sources->server->loop_count, sizeof(loop_query))};
    for (size_t i = 0; self->loop_queries && i < get_loop_count(self); i++) {
        self->loop_queries[i].inflight_query = self;
        self->loop_queries[i].loop = probes[i].loop;
    }
    return self->loop_queries != NULL;
}

static void reset_loop_query(loop_query *self) {
    ow_buf_free(&self->requests);
    ow_buf_free(&self->jobs);
    self->state = IDLE;
}

void ow_inflight_query_free(ow_inflight_query *self) {
    for (size_t i = 0; self->loop_queries && i < get_loop_count(self); i++)
        reset_loop_query(&self->loop_queries[i]);
    free(self->loop_queries);
}

static void write_loop(const ow_inflight_query *self, size_t index, ow_buf *out) {
    const loop_query *query = &self->loop_queries[index];
    ow_report_add_separator(out);
    ow_buf_printf(out, "{\"loop\":%zu,\"blocked\":%s", index,
                  query->state == COMPLETED ? "false" : "true");
    ow_report_add_int(out, "in_flight", (int64_t)ow_counter_read(&query->loop->request_count));
    ow_report_add_duration(out, "lag_ms", ow_lag_probe_get_lag(&self->probes[index]));
    const char *running =
        query->state == COMPLETED ? NULL : ow_lag_probe_get_running(&self->probes[index]);
    if (running)
        ow_report_add_text(out, "running", ow_str_of(running));
    ow_buf_add_char(out, '}');
}

static void write_results(const ow_inflight_query *self, bool list_jobs, ow_buf *out) {
    for (size_t i = 0; i < get_loop_count(self); i++) {
        const loop_query *query = &self->loop_queries[i];
        const ow_buf *result = list_jobs ? &query->jobs : &query->requests;
        if (query->state != COMPLETED || !result->len)
            continue;
        ow_report_add_separator(out);
        ow_buf_add(out, ow_buf_as_str(result));
        out->failed |= result->failed;
    }
}

void ow_inflight_query_finish(ow_inflight_query *self) {
    void (*on_done)(ow_inflight_query *, ow_buf *) = self->on_done;
    if (!on_done)
        return;
    ow_buf out = {0};
    ow_buf_add(&out, OW_STR("{\"loops\":["));
    for (size_t i = 0; i < get_loop_count(self); i++)
        write_loop(self, i, &out);
    ow_buf_add(&out, OW_STR("],\"requests\":["));
    write_results(self, false, &out);
    ow_buf_add(&out, OW_STR("],\"jobs\":["));
    write_results(self, true, &out);
    ow_buf_add(&out, OW_STR("]}"));

    for (loop_query *query = self->loop_queries; query < self->loop_queries + get_loop_count(self);
         query++)
        if (query->state == COMPLETED)
            reset_loop_query(query);
        else if (query->state == PENDING)
            query->state = TIMED_OUT;
    ow_timer_stop(&self->timeout_timer);
    self->on_done = NULL;
    on_done(self, &out);
}

static void on_loop_result(ow_loop_callback *callback) {
    loop_query *self = OW_CONTAINER_OF(callback, loop_query, callback);
    if (self->state == TIMED_OUT) {
        reset_loop_query(self);
        return;
    }
    self->state = COMPLETED;
    if (--self->inflight_query->pending_count == 0)
        ow_inflight_query_finish(self->inflight_query);
}

static void run_loop_query(ow_loop_callback *callback) {
    loop_query *self = OW_CONTAINER_OF(callback, loop_query, callback);
    ow_inflight_write(self->inflight_query->sources->web_service,
                      get_per_loop_limit(self->inflight_query), &self->requests, &self->jobs);
    ow_loop_post(self->origin_loop, callback, on_loop_result);
}

static void on_timeout(ow_timer *timer) {
    ow_inflight_query_finish(OW_CONTAINER_OF(timer, ow_inflight_query, timeout_timer));
}

void ow_inflight_query_start(ow_inflight_query *self,
                             void (*on_done)(ow_inflight_query *inflight_query, ow_buf *json)) {
    if (self->on_done)
        return;
    self->on_done = on_done;
    self->pending_count = 0;
    for (size_t i = 0; i < get_loop_count(self); i++) {
        loop_query *query = &self->loop_queries[i];
        if (query->state != IDLE)
            continue;
        query->state = PENDING;
        query->origin_loop = ow_current.loop;
        self->pending_count++;
        ow_loop_post(query->loop, &query->callback, run_loop_query);
    }
    ow_timer_start_after(&self->timeout_timer, self->pending_count ? QUERY_TIMEOUT_MS : 0,
                         on_timeout);
}

static void log_loop_requests(ow_loop_callback *callback) {
    loop_query *self = OW_CONTAINER_OF(callback, loop_query, log_callback);
    ow_inflight_log(self->inflight_query->sources->web_service,
                    get_per_loop_limit(self->inflight_query));
    self->log_pending = false;
}

void ow_inflight_query_log(ow_inflight_query *self) {
    for (size_t i = 0; i < get_loop_count(self); i++) {
        loop_query *query = &self->loop_queries[i];
        ow_log_warn("requests in flight", ow_field("loop", i),
                    ow_field("count", ow_counter_read(&query->loop->request_count)));
        if (!atomic_exchange(&query->log_pending, true))
            ow_loop_post(query->loop, &query->log_callback, log_loop_requests);
    }
}
