/* The interceptor for an upstream's `hedge` setting. A safe call that is much slower than recent
 * ones is dispatched a second time, and the first good response wins.
 *
 * A hedge helps against an outlier and harms a congested upstream. So none is sent while many calls
 * are late, while calls are queued or a breaker is open, or beyond the retry budget. */
#include "client/interceptor.h"
#include "client/upstream/balancer.h"
#include "client/upstream/latency_window.h"
#include "client/upstream/retry.h"

constexpr int MIN_DELAY_MS = 5; /* a shorter delay would hedge against scheduling jitter */
constexpr float LATE_RATIO_SMOOTHING = 1.0f / 16;
constexpr float MAX_LATE_RATIO = 0.25f;

/* What one loop has seen of the upstream. */
typedef struct {
    ow_latency_window latencies;
    float late_ratio; /* a moving average of the calls that outlast their delay */
    char padding[64]; /* no two loops write to one cache line */
} hedge_shard;

typedef struct {
    ow_interceptor interceptor;
    hedge_shard shards[];
} hedge_interceptor;

typedef struct hedged_call hedged_call;

typedef struct {
    ow_dispatch dispatch;
    hedged_call *call;
    bool is_running;
} contender;

struct hedged_call {
    ow_dispatch *outer;
    hedge_shard *shard;
    ow_timer timer;
    ow_time started_at;
    bool is_late;
    const contender *failed; /* one that ended with an error response while the other was running */
    ow_client_response *error_response;
    contender primary, hedge;
};

static void record_lateness(hedge_shard *shard, bool is_late) {
    shard->late_ratio += ((is_late ? 1.0f : 0.0f) - shard->late_ratio) * LATE_RATIO_SMOOTHING;
}

static contender *get_rival(const contender *self) {
    return self == &self->call->primary ? &self->call->hedge : &self->call->primary;
}

static ow_client_response *cancel_contender(contender *self, ow_status reason) {
    if (!self->is_running)
        return NULL;
    self->is_running = false;
    return self->dispatch.cancel(&self->dispatch, reason);
}

/* Reports the address of `source` as the one that the call went to. */
static void end_call(hedged_call *call, const contender *source) {
    ow_timer_stop(&call->timer);
    call->outer->cancel = NULL;
    call->outer->attempt.origin = source->dispatch.attempt.origin;
    call->outer->attempt.endpoint_index = source->dispatch.attempt.endpoint_index;
}

static ow_client_response *cancel_call(ow_dispatch *outer, ow_status reason) {
    hedged_call *call = outer->attempt.state;
    ow_client_response *response = cancel_contender(&call->primary, reason);
    cancel_contender(&call->hedge, reason);
    end_call(call, &call->primary);
    return response ? response : call->error_response;
}

static void deliver_response(const contender *source, ow_client_response *response) {
    ow_dispatch *outer = source->call->outer;
    end_call(source->call, source);
    outer->events->on_response(outer, response);
}

static void on_response(ow_dispatch *dispatch, ow_client_response *response) {
    contender *self = OW_CONTAINER_OF(dispatch, contender, dispatch);
    hedged_call *call = self->call;
    int status = response->message.status;
    bool is_error = status == 429 || ow_is_server_failure(dispatch->request, status);
    self->is_running = false;
    if (is_error && get_rival(self)->is_running) {
        call->failed = self;
        call->error_response = response;
        return;
    }
    cancel_contender(get_rival(self), OW_CANCELLED);
    if (!call->is_late)
        record_lateness(call->shard, false);
    if (!is_error)
        ow_latency_window_add(&call->shard->latencies, (ow_clock_now() - call->started_at) / OW_MS);
    deliver_response(self, response);
}

static void on_failure(ow_dispatch *dispatch, ow_status status, const char *reason) {
    contender *self = OW_CONTAINER_OF(dispatch, contender, dispatch);
    hedged_call *call = self->call;
    self->is_running = false;
    if (get_rival(self)->is_running)
        return;
    if (call->failed) {
        deliver_response(call->failed, call->error_response);
        return;
    }
    end_call(call, self);
    call->outer->events->on_failure(call->outer, status, reason);
}

static void start_contender(hedged_call *call, contender *self) {
    static const ow_dispatch_events events = {on_response, on_failure};
    self->call = call;
    self->is_running = true;
    self->dispatch.events = &events;
    self->dispatch.request = call->outer->request;
    ow_dispatch_start(&self->dispatch);
}

static bool is_congested(const hedged_call *call) {
    if (call->shard->late_ratio > MAX_LATE_RATIO)
        return true;
    ow_upstream_counts counts = ow_upstream_count(call->outer->request->upstream);
    return counts.waiting || counts.breakers_open;
}

/* A call that may not be hedged yet is considered again when it is twice as old. */
static void on_delay_expired(ow_timer *timer) {
    hedged_call *call = OW_CONTAINER_OF(timer, hedged_call, timer);
    const ow_attempt *attempt = &call->primary.dispatch.attempt;
    if (!call->is_late)
        record_lateness(call->shard, true);
    call->is_late = true;
    bool awaits_response = attempt->transport && !attempt->response;
    if (!awaits_response || is_congested(call) ||
        !ow_retry_spend_on_hedge(call->outer->request->upstream)) {
        ow_timer_start_at(timer, 2 * ow_clock_now() - call->started_at, on_delay_expired);
        return;
    }
    call->hedge.dispatch.is_hedge = true;
    call->hedge.dispatch.attempt.endpoint_index = attempt->endpoint_index;
    start_contender(call, &call->hedge);
}

static void intercept_dispatch(const ow_interceptor *self, ow_dispatch *dispatch) {
    const ow_client_request *request = dispatch->request;
    if (ow_client_request_is_write(request) || request->streams_response ||
        dispatch->keeps_endpoint) {
        ow_dispatch_start(dispatch);
        return;
    }
    hedged_call *call = ow_arena_alloc(ow_client_request_get_arena(request), sizeof *call);
    if (!call) {
        dispatch->events->on_failure(dispatch, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return;
    }
    hedge_shard *shard = &((hedge_interceptor *)self)->shards[ow_current.loop->index];
    *call = (hedged_call){.outer = dispatch, .shard = shard, .started_at = ow_clock_now()};
    dispatch->attempt.state = call;
    dispatch->cancel = cancel_call;
    /* The margin leaves the top of a narrow distribution unhedged. */
    int64_t p95_ms = shard->latencies.p95_ms;
    if (p95_ms)
        ow_timer_start_after(&call->timer, OW_MAX(p95_ms + p95_ms / 4, MIN_DELAY_MS),
                             on_delay_expired);
    start_contender(call, &call->primary);
}

ow_interceptor *ow_hedge_interceptor_new(ow_arena *arena, size_t loop_count) {
    hedge_interceptor *self =
        ow_arena_alloc_aligned(arena, sizeof *self + loop_count * sizeof(hedge_shard));
    if (self)
        self->interceptor.intercept = intercept_dispatch;
    return (ow_interceptor *)self;
}
