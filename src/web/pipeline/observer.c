/* Few spans are ever read, so a span only points to its future. Its label is formatted immediately
 * only if the future is shorter-lived: on a task's stack, or in a child scope's arena. */
#include "web/pipeline/observer.h"

#include "async/trace.h"
#include "web/pipeline/request.h"
#include "web/routing/service.h"

void ow_web_service_add_observer(ow_web_service *web_service, ow_request_observer *observer) {
    observer->next = web_service->observers;
    web_service->observers = observer;
}

static ow_span *create_labeled_span(ow_arena *arena, const ow_future *future) {
    ow_buf label = {0};
    future->kind->describe(future, &label);
    ow_buf_add_char(&label, '\0');
    ow_span *span = label.failed ? NULL : ow_arena_alloc(arena, sizeof *span + label.len);
    if (span)
        memcpy(span->label, label.data, label.len);
    ow_buf_free(&label);
    return span;
}

/* A failed scope propagates its status to pending futures. Those are reported as cancelled, unless
 * they timed out. */
static ow_status get_span_status(const ow_future *future) {
    bool cancelled_by_scope = future->scope->cancelled && future->status != OW_OK;
    return cancelled_by_scope && future->status != OW_TIMEOUT ? OW_CANCELLED : future->status;
}

void ow_observers_notify_settled(const ow_future *future) {
    const ow_trace *trace = future->scope->trace;
    if (trace && trace->recorder)
        trace->recorder->on_settled(trace->recorder, future);
    ow_scope *root = ow_scope_get_outermost(future->scope);
    if (root->kind != &ow_request_scope_kind)
        return;
    ow_request *req = (ow_request *)root;
    uint32_t count = req->spans ? req->spans->count : 0;
    if (count >= OW_MAX_SPANS) {
        req->spans->count += count < UINT32_MAX;
        return;
    }
    bool outlives_span = future->in_arena && future->scope->arena == root->arena;
    ow_span *span = outlives_span ? ow_arena_alloc(root->arena, sizeof *span)
                                  : create_labeled_span(root->arena, future);
    if (!span)
        return;
    span->previous = req->spans;
    span->future = outlives_span ? future : NULL;
    span->end = ow_clock_now();
    span->start = span->end - ow_future_get_age(future);
    span->count = count + 1;
    span->status = (uint8_t)get_span_status(future);
    req->spans = span;
}

void ow_span_describe(const ow_span *span, ow_buf *label) {
    if (span->future)
        span->future->kind->describe(span->future, label);
    else
        ow_buf_add(label, ow_str_of(span->label));
}

void ow_observers_notify_routed(ow_request *req) {
    for (ow_request_observer *observer = req->action->options.web_service->observers; observer;
         observer = observer->next)
        if (observer->on_routed)
            observer->on_routed(observer, req);
}

void ow_observers_notify_finished(const ow_request *req) {
    for (ow_request_observer *observer = req->action->options.web_service->observers; observer;
         observer = observer->next)
        observer->on_finished(observer, req, ow_clock_now());
}
