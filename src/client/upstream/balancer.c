/* Least-connections balancing weighted by latency, outlier ejection, and the input of the circuit
 * breakers. */
#include "client/upstream/balancer.h"

#include "base/log/log.h"

constexpr int EJECTION_MS = 2000;
constexpr unsigned EJECTION_FAILURE_COUNT = 3;

/* Sampling keeps the loops from writing to one cache line for each response. */
constexpr ow_time LATENCY_SAMPLE_INTERVAL = 10 * OW_MS;
/* A slow endpoint gets a call when its latency expires, so that its recovery is seen. */
constexpr ow_time LATENCY_LIFETIME = 10000 * OW_MS;
constexpr uint32_t UNKNOWN_LATENCY = UINT32_MAX;
constexpr uint32_t LATENCY_TOLERANCE_MS = 10;
/* Bounds the imbalance when the latencies differ because the calls do. */
constexpr uint32_t MAX_WEIGHT = 8;

static uint64_t get_bit(size_t index) {
    return (uint64_t)1 << index;
}

/* Identifies the incoming request, all of whose calls share a half-open breaker's probe. */
static uint64_t get_probe_owner(const ow_attempt *attempt) {
    const ow_scope *scope = ow_scope_get_outermost(attempt->request->future->scope);
    return ((uintptr_t)scope ^ scope->request_id << 1) | 1;
}

/* The lower of the last two samples, so that one outlier does not make an endpoint slow. */
static uint32_t get_latency_ms(const ow_endpoint *endpoint) {
    if (ow_clock_now() >= endpoint->latency_sampled_at + LATENCY_LIFETIME ||
        !endpoint->latency_sampled_at)
        return UNKNOWN_LATENCY;
    uint32_t latest_ms = endpoint->latest_latency_ms, previous_ms = endpoint->previous_latency_ms;
    return OW_MIN(latest_ms, previous_ms);
}

static void sample_latency(const ow_attempt *attempt) {
    ow_endpoint *endpoint = ow_attempt_get_endpoint(attempt);
    if (attempt->request->upstream->endpoint_count == 1 ||
        ow_clock_now() < endpoint->latency_sampled_at + LATENCY_SAMPLE_INTERVAL)
        return;
    endpoint->previous_latency_ms = endpoint->latest_latency_ms;
    endpoint->latest_latency_ms = attempt->duration_ms;
    endpoint->latency_sampled_at = ow_clock_now();
}

static uint32_t find_lowest_latency_ms(const ow_upstream *upstream) {
    uint32_t lowest_ms = UNKNOWN_LATENCY;
    for (size_t i = 0; i < upstream->endpoint_count; i++) {
        uint32_t latency_ms = get_latency_ms(&upstream->endpoints[i]);
        lowest_ms = OW_MIN(lowest_ms, latency_ms);
    }
    return lowest_ms;
}

/* How many attempts each one at this endpoint counts as: 1 unless it is clearly slow. */
static uint32_t get_weight(const ow_endpoint *endpoint, uint32_t lowest_ms) {
    uint32_t latency_ms = get_latency_ms(endpoint);
    if (latency_ms == UNKNOWN_LATENCY ||
        latency_ms <= 2 * (uint64_t)lowest_ms + LATENCY_TOLERANCE_MS)
        return 1;
    return OW_MIN(latency_ms / OW_MAX(lowest_ms, 1), MAX_WEIGHT);
}

/* The endpoint with the lowest weighted count of this loop's attempts, round-robin among equals.
 * One that has been tried comes after the others, and an ejected one comes last. */
static size_t find_least_loaded(const ow_upstream *upstream, uint64_t tried, uint64_t excluded) {
    uint64_t lowest_cost = UINT64_MAX;
    uint32_t lowest_ms = find_lowest_latency_ms(upstream);
    size_t first = ow_upstream_get_counters(upstream)->next_endpoint++, best = 0;
    for (size_t i = 0; i < upstream->endpoint_count; i++) {
        size_t index = (first + i) % upstream->endpoint_count;
        const ow_endpoint *endpoint = &upstream->endpoints[index];
        uint64_t cost = (ow_endpoint_get_load(endpoint) + 1) * get_weight(endpoint, lowest_ms) +
                        (endpoint->ejected_until > ow_clock_now() ? get_bit(33) : 0) +
                        (tried & get_bit(index) ? get_bit(32) : 0);
        if (!(excluded & get_bit(index)) && cost < lowest_cost) {
            lowest_cost = cost;
            best = index;
        }
    }
    return best;
}

bool ow_balancer_select_endpoint(ow_attempt *attempt, uint64_t tried_endpoints) {
    const ow_upstream *upstream = attempt->request->upstream;
    uint64_t rejecting = 0;
    for (size_t i = 0; i < upstream->endpoint_count; i++) {
        size_t index = upstream->endpoint_count > 1
                           ? find_least_loaded(upstream, tried_endpoints, rejecting)
                           : 0;
        ow_endpoint *endpoint = &upstream->endpoints[index];
        if (!atomic_load_explicit(&endpoint->breaker.open, memory_order_relaxed) ||
            ow_breaker_admit(&endpoint->breaker, ow_client_request_get_path(attempt->request),
                             get_probe_owner(attempt), ow_clock_now())) {
            attempt->endpoint_index = (uint8_t)index;
            attempt->origin = &endpoint->origin;
            return true;
        }
        rejecting |= get_bit(index);
    }
    return false;
}

OW_COLD static void log_breaker(const ow_attempt *attempt, ow_log_level level,
                                const char *message) {
    const ow_log_field fields[] = {
        ow_field("upstream", attempt->request->upstream->name),
        ow_field("address", ow_attempt_get_endpoint(attempt)->origin.text),
    };
    ow_log_write(level, 0, message, fields, OW_ARRAY_SIZE(fields));
}

static void count_failure(const ow_attempt *attempt) {
    ow_counter_add(&ow_upstream_get_counters(attempt->request->upstream)->failures, 1);
}

static void eject_endpoint(ow_endpoint *endpoint) {
    endpoint->ejected_until = ow_time_after(ow_clock_now(), EJECTION_MS);
}

static void mark_healthy(const ow_attempt *attempt) {
    ow_breaker *breaker = &ow_attempt_get_endpoint(attempt)->breaker;
    sample_latency(attempt);
    if (atomic_load_explicit(&breaker->consecutive_failures, memory_order_relaxed) &&
        ow_breaker_record_success(breaker))
        log_breaker(attempt, OW_LOG_INFO, "circuit breaker closed");
}

static void mark_unhealthy(const ow_attempt *attempt, bool was_reached) {
    ow_endpoint *endpoint = ow_attempt_get_endpoint(attempt);
    count_failure(attempt);
    if (ow_breaker_record_failure(&endpoint->breaker,
                                  was_reached ? ow_client_request_get_path(attempt->request)
                                              : OW_ALL_PATHS,
                                  ow_clock_now()))
        log_breaker(attempt, OW_LOG_WARN, "circuit breaker opened");
    if (!was_reached || endpoint->breaker.consecutive_failures >= EJECTION_FAILURE_COUNT)
        eject_endpoint(endpoint);
}

bool ow_is_deadline_echo(const ow_attempt *attempt) {
    return attempt->response->message.status == 504 &&
           ow_future_get_deadline(attempt->request->future) <=
               ow_time_after(ow_clock_now(), OW_DEADLINE_ECHO_MS);
}

bool ow_is_server_failure(const ow_client_request *request, int status) {
    return (ow_is_transient_status(status) || (status == 500 && !request->is_rpc)) &&
           !ow_client_request_lists_status(request, status);
}

void ow_balancer_record_response(const ow_attempt *attempt) {
    if (!ow_is_server_failure(attempt->request, attempt->response->message.status))
        mark_healthy(attempt);
    else if (ow_is_deadline_echo(attempt) && attempt->duration_ms < OW_DEFAULT_HANG_MS)
        count_failure(attempt);
    else
        mark_unhealthy(attempt, true);
}

void ow_balancer_record_failure(const ow_attempt *attempt, ow_status status) {
    if (ow_is_endpoint_failure(attempt, status))
        mark_unhealthy(attempt, !ow_is_connect_failure(status));
    else if (status == OW_BUSY)
        ow_counter_add(&ow_upstream_get_counters(attempt->request->upstream)->refused, 1);
    else
        count_failure(attempt);
}

/* Whether the call spent most of its time waiting for this attempt's connection to open. */
static bool has_stalled_connecting(const ow_attempt *attempt) {
    return !attempt->was_in_flight &&
           attempt->duration_ms * OW_MS > ow_future_get_age(attempt->request->future) / 2;
}

void ow_balancer_record_cancellation(const ow_attempt *attempt, ow_status reason, int64_t hang_ms) {
    ow_endpoint *endpoint = ow_attempt_get_endpoint(attempt);
    bool has_no_response = reason == OW_TIMEOUT && !attempt->has_response_begun;
    /* The duration is a lower bound, so it must not lower a current estimate. */
    uint32_t latency_ms = get_latency_ms(endpoint);
    if (latency_ms == UNKNOWN_LATENCY || attempt->duration_ms > latency_ms)
        sample_latency(attempt);
    if (has_no_response && attempt->duration_ms >= hang_ms) {
        mark_unhealthy(attempt, true);
        return;
    }
    if (reason == OW_TIMEOUT)
        count_failure(attempt);
    if (has_no_response && has_stalled_connecting(attempt))
        eject_endpoint(endpoint);
    if (endpoint->breaker.open)
        ow_breaker_cancel_probe(&endpoint->breaker, get_probe_owner(attempt));
}
