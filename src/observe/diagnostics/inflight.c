/* Requests are found among the children of the loop's `root_scope`, so no list is kept for this. */
#include "observe/diagnostics/inflight.h"

#include "base/log/log.h"
#include "observe/diagnostics/report.h"
#include "observe/diagnostics/wait_tree.h"
#include "observe/metrics/route_metrics.h"
#include "web/actions/pair.h"
#include "web/pipeline/request.h"
#include "web/streams/writer.h"

#include <stdlib.h>

enum { MAX_VISITED_SCOPES = 20000, MAX_LISTED_JOBS = 20 };

typedef struct {
    ow_scope *scope;
    const ow_request *req; /* NULL for a job */
    const ow_scope *active;
    ow_time age, time_left; /* a job has no age */
} inflight_entry;

static const char *get_state_name(const ow_request *req) {
    if (req->pipeline.step == OW_STEP_RECEIVING)
        return req->exchange.transport ? "queued" : "receiving";
    /* A pool job, a shield or unsent output still references the request. */
    if (req->pipeline.step == OW_STEP_DONE)
        return "ending";
    if (req->pipeline.step >= OW_STEP_AFTER_RESULT)
        return ow_request_get_stream_writer(req) ? "streaming" : "responding";
    return req->pipeline.has_failed ? "failing" : "handling";
}

static inflight_entry make_entry(ow_scope *scope) {
    const ow_request *req = scope->kind == &ow_request_scope_kind ? (ow_request *)scope : NULL;
    ow_scope *active = req ? req->exchange.active_scope : scope;
    bool has_no_timer_yet = req && req->pipeline.step == OW_STEP_RECEIVING;
    ow_time now = ow_clock_now();
    ow_time deadline = has_no_timer_yet ? req->exchange.deadline : ow_scope_get_deadline(active);
    return (inflight_entry){scope, req, active, req ? now - req->exchange.arrived_at : 0,
                            deadline == OW_NEVER ? deadline : deadline - now};
}

static void for_each_entry(const ow_web_service *web_service, size_t max_count,
                           void (*visit)(const inflight_entry *, void *), void *arg) {
    uint16_t *route_counts = calloc(web_service->action_count, sizeof *route_counts);
    size_t visited_count = 0, request_count = 0, stream_count = 0, job_count = 0;
    OW_LIST_FOR_EACH (link, &ow_current.loop->root_scope.children) {
        if (!route_counts || ++visited_count > MAX_VISITED_SCOPES || request_count == max_count)
            break;
        inflight_entry entry = make_entry(OW_CONTAINER_OF(link, ow_scope, sibling));
        const ow_action *action = entry.req ? entry.req->action : NULL;
        if (action && ow_request_get_stream_writer(entry.req) && stream_count++ >= max_count / 4)
            continue;
        if (action && route_counts[action->index]++ < max_count / 2) {
            request_count++;
            visit(&entry, arg);
        } else if (!entry.req && *entry.scope->name && job_count++ < MAX_LISTED_JOBS) {
            visit(&entry, arg);
        }
    }
    free(route_counts);
}

static void write_request(ow_buf *out, const inflight_entry *self) {
    const ow_request *req = self->req;
    ow_report_begin_request(out, req);
    ow_report_add_text(out, "state", ow_str_of(get_state_name(req)));
    ow_report_add_duration(out, "age_ms", self->age);
    if (req->action->completed && req->pair && req->pair->stage == OW_PAIR_WAITING)
        ow_report_add_int(out, "outstanding", (int64_t)req->pair->outstanding_count);
}

static void write_entry(const inflight_entry *self, void *arrays) {
    ow_buf *out = ((ow_buf **)arrays)[self->req == NULL];
    ow_report_add_separator(out);
    if (self->req) {
        write_request(out, self);
    } else {
        ow_buf_printf(out, "{\"loop\":%zu", ow_current.loop->index);
        ow_report_add_text(out, "name", ow_str_of(self->scope->name));
    }
    ow_report_add_duration(out, "left_ms", self->time_left);
    ow_report_add_int(out, "pool_jobs", self->scope->pool_job_count);
    ow_buf_add(out, OW_STR(",\"waits\":["));
    ow_wait_tree_write(out, OW_WAIT_TREE_JSON, self->scope, self->active);
    ow_buf_add(out, OW_STR("]}"));
}

void ow_inflight_write(const ow_web_service *web_service, size_t max_count, ow_buf *requests,
                       ow_buf *jobs) {
    for_each_entry(web_service, max_count, write_entry, (void *)(ow_buf *[]){requests, jobs});
}

static void log_entry(const inflight_entry *self, void *) {
    const ow_request *req = self->req;
    ow_buf waits = {0};
    ow_wait_tree_write(&waits, OW_WAIT_TREE_TEXT, self->scope, self->active);
    ow_log_field fields[6];
    size_t count = 0;
    fields[count++] = ow_field("in", req ? ow_action_get_label(req->action) : self->scope->name);
    if (req) {
        fields[count++] = ow_field("path", ow_report_truncate(req->exchange.request.target));
        fields[count++] = ow_field("state", get_state_name(req));
        fields[count++] = ow_field("age_ms", self->age / OW_MS);
    }
    if (self->time_left != OW_NEVER)
        fields[count++] = ow_field("left_ms", OW_MAX(self->time_left, 0) / OW_MS);
    fields[count++] = ow_field("waits", waits.len ? ow_buf_as_str(&waits) : OW_STR(""));
    ow_log_write(OW_LOG_WARN, self->scope->request_id, req ? "in flight" : "job in flight", fields,
                 count);
    ow_buf_free(&waits);
}

void ow_inflight_log(const ow_web_service *web_service, size_t max_count) {
    for_each_entry(web_service, max_count, log_entry, NULL);
}
