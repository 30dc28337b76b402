/* Running attempts until one gives the result. If a retry gets no response, the result is the
 * response that caused it. */
#include "client/upstream/dispatch.h"

#include "client/h1/h1.h"
#include "client/upstream/balancer.h"
#include "client/upstream/origin_pool_cache.h"
#include "client/upstream/retry.h"

#include <stdio.h>

typedef struct ow_retry_state {
    ow_timer timer; /* the attempt's timeout, or the backoff before the next attempt */
    ow_dispatch *dispatch;
    ow_client_response *last_response; /* or NULL */
    ow_retry_history history;
} ow_retry_state;

static ow_dispatch *get_dispatch(ow_attempt *attempt) {
    return OW_CONTAINER_OF(attempt, ow_dispatch, attempt);
}

static bool is_balanced(const ow_dispatch *self) {
    return self->request->upstream && self->request->upstream->endpoint_count;
}

static bool ensure_retry_state(ow_dispatch *self) {
    if (!self->retry && (self->retry = ow_arena_alloc(ow_client_request_get_arena(self->request),
                                                      sizeof *self->retry)))
        *self->retry = (ow_retry_state){.dispatch = self};
    return self->retry != NULL;
}

static void on_attempt_timeout(ow_timer *timer);

/* False for lack of memory. */
static bool start_attempt_timer(ow_dispatch *self) {
    const ow_upstream *upstream = self->request->upstream;
    if (!upstream || !upstream->attempt_timeout_ms)
        return true;
    if (ensure_retry_state(self))
        ow_timer_start_after(&self->retry->timer, upstream->attempt_timeout_ms, on_attempt_timeout);
    return self->retry != NULL;
}

static void stop_timer(ow_dispatch *self) {
    if (self->retry)
        ow_timer_stop(&self->retry->timer);
}

static void start_attempt(ow_dispatch *self) {
    ow_attempt *attempt = &self->attempt;
    const ow_http_transport *replacement = self->request->options->transport;
    ow_connection_pool_shard *shard;
    if (!start_attempt_timer(self)) {
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return;
    }
    if (replacement)
        ow_attempt_start(attempt, replacement, NULL);
    else if (is_balanced(self))
        ow_endpoint_start_attempt(ow_attempt_get_endpoint(attempt), attempt);
    else if ((shard = ow_origin_cache_get_shard(attempt->origin)))
        ow_attempt_start(attempt, &ow_h1_transport, shard);
    else
        ow_attempt_fail(attempt, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
}

static uint64_t get_tried_endpoints(const ow_dispatch *self) {
    if (self->is_hedge)
        return (uint64_t)1 << self->attempt.endpoint_index;
    return self->retry ? self->retry->history.tried_endpoints : 0;
}

static void start_balanced_attempt(ow_dispatch *self) {
    if (ow_balancer_select_endpoint(&self->attempt, get_tried_endpoints(self))) {
        start_attempt(self);
        return;
    }
    ow_attempt_failf(&self->attempt, OW_BUSY,
                     "the circuit breaker is open at every address (%s.breaker_failures=%u)",
                     self->request->upstream->section,
                     self->request->upstream->endpoints->breaker.threshold);
}

static void on_retry_timer(ow_timer *timer) {
    ow_dispatch *self = OW_CONTAINER_OF(timer, ow_retry_state, timer)->dispatch;
    ow_counter_add(&ow_upstream_get_counters(self->request->upstream)->retries, 1);
    start_balanced_attempt(self);
}

/* False if the request must not be sent again, or for lack of memory. */
static bool prepare_retry(ow_dispatch *self) {
    return !self->is_hedge && (!self->was_sent || ow_client_request_is_idempotent(self->request)) &&
           ensure_retry_state(self);
}

static bool retry_at(ow_dispatch *self, ow_time time) {
    if (time != OW_NEVER)
        ow_timer_start_at(&self->retry->timer, time, on_retry_timer);
    return time != OW_NEVER;
}

static void record_unconfirmed(ow_dispatch *self) {
    self->is_unconfirmed |= self->attempt.is_unconfirmed;
    self->was_sent |= self->attempt.is_unconfirmed;
}

static ow_client_response *take_last_response(ow_dispatch *self) {
    ow_client_response *response = self->retry ? self->retry->last_response : NULL;
    if (response)
        self->retry->last_response = NULL;
    return response;
}

static void on_response(ow_attempt *attempt) {
    ow_dispatch *self = get_dispatch(attempt);
    ow_client_response *response = attempt->response;
    stop_timer(self);
    record_unconfirmed(self);
    self->was_sent = true;
    take_last_response(self);
    if (is_balanced(self)) {
        ow_balancer_record_response(attempt);
        if (ow_is_retryable_response(attempt) && prepare_retry(self) &&
            retry_at(self, ow_retry_schedule_after_response(&self->retry->history, attempt))) {
            self->retry->last_response = response;
            self->is_unconfirmed |= ow_is_gateway_failure(response->message.status);
            return;
        }
    }
    self->events->on_response(self, response);
}

static void retry_or_fail(ow_dispatch *self, bool is_retryable, ow_status status,
                          const char *reason) {
    stop_timer(self);
    record_unconfirmed(self);
    if (is_retryable && prepare_retry(self) &&
        retry_at(self,
                 ow_retry_schedule_after_failure(&self->retry->history, &self->attempt, status)))
        return;
    ow_client_response *response = take_last_response(self);
    if (response)
        self->events->on_response(self, response);
    else
        self->events->on_failure(self, status, reason);
}

static void on_failure(ow_attempt *attempt, ow_status status, const char *reason) {
    ow_dispatch *self = get_dispatch(attempt);
    if (is_balanced(self))
        ow_balancer_record_failure(attempt, status);
    if (attempt->response && attempt->response->consumer) /* which reports it */
        return;
    retry_or_fail(self, is_balanced(self) && ow_is_endpoint_failure(attempt, status), status,
                  reason);
}

static void on_attempt_timeout(ow_timer *timer) {
    ow_dispatch *self = OW_CONTAINER_OF(timer, ow_retry_state, timer)->dispatch;
    const ow_upstream *upstream = self->request->upstream;
    char reason[256];
    (void)snprintf(reason, sizeof reason, "an attempt timed out (%s.attempt_timeout_ms=%lld)",
                   upstream->section, (long long)upstream->attempt_timeout_ms);
    ow_attempt_cancel(&self->attempt);
    /* Time in our own queue counts toward the timeout, but must not count against the endpoint. */
    int64_t hang_ms = upstream->attempt_timeout_ms / 2 + 1;
    if (!self->attempt.was_in_flight && self->attempt.duration_ms >= hang_ms) {
        on_failure(&self->attempt, OW_CONNECT_FAILED, reason);
        return;
    }
    ow_balancer_record_cancellation(&self->attempt, OW_TIMEOUT, hang_ms);
    retry_or_fail(self, true, OW_TIMEOUT, reason);
}

static void on_protocol_mismatch(ow_attempt *attempt, bool needs_http2) {
    ow_dispatch *self = get_dispatch(attempt);
    record_unconfirmed(self);
    if (needs_http2)
        ow_attempt_get_endpoint(attempt)->h2.is_enabled = true;
    start_attempt(self);
}

static ow_client_response *cancel_dispatch(ow_dispatch *self, ow_status reason) {
    stop_timer(self);
    if (self->attempt.transport) {
        ow_attempt_cancel(&self->attempt);
        record_unconfirmed(self);
        if (is_balanced(self))
            ow_balancer_record_cancellation(&self->attempt, reason, OW_DEFAULT_HANG_MS);
    }
    return take_last_response(self);
}

void ow_dispatch_start(ow_dispatch *dispatch) {
    static const ow_attempt_events events = {on_response, on_failure, on_protocol_mismatch};
    dispatch->cancel = cancel_dispatch;
    dispatch->attempt.events = &events;
    dispatch->attempt.request = dispatch->request;
    dispatch->attempt.origin = dispatch->request->origin;
    if (is_balanced(dispatch) && !dispatch->keeps_endpoint) {
        ow_upstream_counters *counters = ow_upstream_get_counters(dispatch->request->upstream);
        ow_counter_add(dispatch->is_hedge ? &counters->hedges : &counters->calls, 1);
        start_balanced_attempt(dispatch);
    } else {
        start_attempt(dispatch);
    }
}
