/* A pair's count of outstanding operations, which determines when its completed handler runs. */
#include "web/actions/pair.h"

#include "async/writes.h"
#include "web/pipeline/request.h"

#include <outwait/callback.h>

ow_pair_manager *ow_pair_get_manager(ow_request *req, const char *caller) {
    if (!ow_scope_is_within(ow_current.scope, (const ow_scope *)req))
        ow_fail_current_scope(OW_MISUSE, "%s was called from outside its request: use ow_pair_sync",
                              caller);
    else if (!req->action->completed || !req->pair)
        ow_request_report_misuse(req, "%s was called on a request that is not in a pair", caller);
    else
        return req->pair;
    return NULL;
}

void ow_pair_close(ow_request *req) {
    if (!req->pair)
        return;
    req->pair->stage = OW_PAIR_CLOSED;
    ow_pair_unregister_handle(req->pair);
}

/* Resumes the pipeline if the completed handler is ready to run. Returns whether it did. */
static bool try_resume(ow_request *req) {
    const ow_pair_manager *pair = req->pair;
    if (pair->stage != OW_PAIR_WAITING || req->exchange.active_scope->cancelled ||
        (pair->outstanding_count && !pair->finished && !pair->failed_future))
        return false;
    ow_pair_close(req);
    ow_pipeline_resume(req);
    return true;
}

static bool try_resume_and_finish(ow_request *req) {
    bool resumed = try_resume(req);
    if (!resumed || !req->pair->finished)
        return resumed;
    req->exchange.active_scope->joins_tasks = false;
    req->pair->cancels_after_writes = ow_scope_has_incomplete_write(req->exchange.active_scope);
    if (!req->pair->cancels_after_writes)
        ow_pipeline_cancel_work(req);
    return true;
}

static bool is_required_failure(const ow_future *future) {
    return !ow_future_is_pending(future) && future->status != OW_OK && !future->optional;
}

/* The start handler may have made a future optional after tracking it, and after it had failed. */
static ow_future *find_first_failure(const ow_pair_manager *pair) {
    ow_future *first = NULL;
    for (const ow_property *entry = pair->parameters; entry; entry = entry->next)
        if (entry->type == OW_PROPERTY_FUTURE && is_required_failure(entry->value.pointer))
            first = entry->value.pointer;
    return first;
}

ow_status ow_pair_start(ow_request *req) {
    ow_pair_manager *pair = req->pair = ow_arena_alloc(ow_request_get_arena(req), sizeof *pair);
    if (!pair)
        return OW_NO_MEMORY;
    *pair = (ow_pair_manager){0};
    OW_TRY(ow_pipeline_call(req, req->action->handler));
    if (req->has_response)
        return ow_fail_current_scope(
            OW_MISUSE, "the start handler set a response; only the completed handler may");
    if (pair->failed_future && pair->failed_future->optional)
        pair->failed_future = find_first_failure(pair);
    pair->stage = OW_PAIR_WAITING;
    if (!try_resume_and_finish(req))
        ow_pipeline_suspend(req);
    return OW_OK;
}

ow_status ow_pair_complete(ow_request *req) {
    if (req->pair->failed_future)
        return ow_end(req->pair->failed_future);
    if (req->pair->cancels_after_writes) {
        OW_TRY(ow_complete_writes(OW_OK));
        req->pair->cancels_after_writes = false;
        ow_pipeline_cancel_work(req);
        return OW_CANCELLED; /* this step runs again in the new scope */
    }
    return ow_pipeline_call(req, req->action->completed);
}

ow_status ow_pair_increment(ow_request *req, size_t count) {
    ow_pair_manager *pair = ow_pair_get_manager(req, __func__);
    if (!pair)
        return OW_MISUSE;
    if (count > PTRDIFF_MAX - pair->outstanding_count)
        return ow_request_fail(req, OW_MISUSE, "ow_pair_increment was given a negative count");
    pair->outstanding_count += count;
    return OW_OK;
}

ow_status ow_pair_decrement(ow_request *req, size_t count) {
    ow_pair_manager *pair = ow_pair_get_manager(req, __func__);
    if (!pair)
        return OW_MISUSE;
    if (count > pair->outstanding_count)
        return ow_request_report_misuse(
            req, "ow_pair_decrement: count exceeds the outstanding operations (%zu > %zu)", count,
            pair->outstanding_count);
    pair->outstanding_count -= count;
    (void)try_resume(req);
    return OW_OK;
}

ow_status ow_pair_finish(ow_request *req) {
    ow_pair_manager *pair = ow_pair_get_manager(req, __func__);
    if (!pair)
        return OW_MISUSE;
    pair->finished = true;
    (void)try_resume_and_finish(req);
    return OW_OK;
}

typedef struct {
    ow_observer observer;
    ow_request *req;
} future_tracker;

static void on_tracked_settled(ow_observer *observer, ow_future *future) {
    ow_request *req = ((future_tracker *)observer)->req;
    ow_pair_manager *pair = req->pair;
    if (pair->stage == OW_PAIR_CLOSED)
        return;
    if (!pair->failed_future && is_required_failure(future))
        pair->failed_future = future;
    pair->outstanding_count -= pair->outstanding_count > 0;
    (void)try_resume(req);
}

ow_future *ow_pair_track(ow_request *req, const char *name, ow_future *future) {
    if (ow_pair_set(req, name, OW_PROPERTY_FUTURE, (ow_property_value){.pointer = future},
                    __func__) != OW_OK)
        return future;
    ow_arena *arena = ow_request_get_arena(req);
    future_tracker *self = future ? ow_arena_alloc(arena, sizeof *self) : NULL;
    if (!self) {
        ow_request_fail(req, OW_NO_MEMORY, "no memory to start an operation");
    } else if (future->scope->arena != arena) {
        ow_request_fail(req, OW_MISUSE,
                        "ow_pair_track needs a future that lives as long as the request");
    } else {
        *self = (future_tracker){.req = req};
        req->pair->outstanding_count++;
        if (ow_future_is_pending(future))
            ow_future_observe(future, &self->observer, on_tracked_settled);
        else
            on_tracked_settled(&self->observer, future);
    }
    return future;
}
