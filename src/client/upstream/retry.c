/* Failover, exponential backoff with jitter, Retry-After, and the retry budget. */
#include "client/upstream/retry.h"

#include "client/upstream/balancer.h"
#include "format/hash.h"
#include "http/date.h"

constexpr uint64_t RETRY_COST = 100;
constexpr uint64_t INITIAL_BALANCE = 200;
constexpr uint64_t MAX_BALANCE = 1000;
constexpr int MAX_RETRY_AFTER_MS = 5000;
constexpr int MAX_BACKOFF_DOUBLINGS = 6;

void ow_retry_policy_init(ow_retry_policy *policy) {
    pthread_mutex_init(&policy->lock, NULL);
    policy->balance = INITIAL_BALANCE;
    policy->counted_calls = 0;
}

/* Each call earns a share of a retry. The earnings are added up only when one is needed. */
static bool spend_budget(const ow_upstream *upstream, uint64_t reserve) {
    ow_retry_policy *policy = upstream->retry_policy;
    pthread_mutex_lock(&policy->lock);
    uint64_t calls = 0;
    for (size_t i = 0; i < upstream->loop_count; i++)
        calls += upstream->counters[i].calls;
    uint64_t earned = (calls - policy->counted_calls) * policy->budget_percent;
    policy->counted_calls = calls;
    policy->balance = OW_MIN(policy->balance + earned, MAX_BALANCE);
    bool is_affordable = policy->balance >= RETRY_COST + reserve;
    if (is_affordable)
        policy->balance -= RETRY_COST;
    pthread_mutex_unlock(&policy->lock);
    return is_affordable;
}

/* Hedges leave enough for the retries of one failed call. */
bool ow_retry_spend_on_hedge(const ow_upstream *upstream) {
    return spend_budget(upstream, INITIAL_BALANCE);
}

/* From half of the doubled backoff to all of it, so that calls that failed together spread out. */
static ow_time choose_backoff(const ow_retry_history *history, const ow_retry_policy *policy) {
    const uint64_t seed[] = {(uintptr_t)history, (uint64_t)ow_clock_now()};
    ow_time half = policy->backoff_ms * OW_MS / 2
                   << OW_MIN(history->retry_count, MAX_BACKOFF_DOUBLINGS);
    uint64_t random = ow_hash((ow_str){(const char *)seed, sizeof seed});
    return half + (ow_time)(random % (uint64_t)(half + 1));
}

static ow_time schedule_backoff(ow_retry_history *history, const ow_client_request *request,
                                int64_t min_delay_ms) {
    const ow_upstream *upstream = request->upstream;
    ow_time time = ow_time_after(ow_clock_now(), min_delay_ms) +
                   choose_backoff(history, upstream->retry_policy);
    if (history->retry_count >= upstream->retry_policy->max_retries ||
        time >= ow_future_get_deadline(request->future) ||
        (upstream->endpoint_count == 1 && upstream->endpoints->breaker.open) ||
        !spend_budget(upstream, 0))
        return OW_NEVER;
    history->retry_count++;
    return time;
}

static void record_tried(ow_retry_history *history, const ow_attempt *attempt) {
    history->tried_endpoints |= (uint64_t)1 << attempt->endpoint_index;
}

ow_time ow_retry_schedule_after_failure(ow_retry_history *history, const ow_attempt *attempt,
                                        ow_status status) {
    size_t endpoint_count = attempt->request->upstream->endpoint_count;
    record_tried(history, attempt);
    /* A failover adds nothing to what any server receives, so it needs no backoff and no budget. */
    if (ow_is_connect_failure(status) &&
        (size_t)__builtin_popcountll(history->tried_endpoints) < endpoint_count &&
        history->failover_count + (size_t)1 < endpoint_count) {
        history->failover_count++;
        return ow_clock_now();
    }
    /* A backoff fixes neither a certificate nor a name. */
    return status == OW_TLS_FAILED || status == OW_DNS_FAILED
               ? OW_NEVER
               : schedule_backoff(history, attempt->request, 0);
}

/* RFC 9110, section 10.2.3. Negative if there is no valid one. */
static int64_t get_retry_after_ms(const ow_message *response) {
    const char *text = ow_headers_find(response->headers, "Retry-After");
    int64_t seconds = -1;
    time_t date = 0;
    if (text && ow_date_read(text, &date))
        seconds = OW_MAX(date - time(NULL), 0);
    else if (text && *text && !text[strspn(text, "0123456789")] &&
             !ow_str_to_int(ow_str_of(text), &seconds))
        seconds = INT32_MAX;
    return OW_MIN(seconds, INT32_MAX) * 1000;
}

bool ow_is_retryable_response(const ow_attempt *attempt) {
    const ow_message *response = &attempt->response->message;
    int status = response->status;
    if ((status != 429 && !ow_is_transient_status(status)) ||
        ow_client_request_lists_status(attempt->request, status))
        return false;
    int64_t delay_ms = get_retry_after_ms(response);
    return ow_is_deadline_echo(attempt) ||
           (delay_ms <= MAX_RETRY_AFTER_MS && (status != 429 || delay_ms >= 0));
}

/* After an echo the call must end as a timeout, whichever service's timer fires first. So the next
 * attempt is due after the deadline, and is made only if that is extended meanwhile. */
ow_time ow_retry_schedule_after_response(ow_retry_history *history, const ow_attempt *attempt) {
    record_tried(history, attempt);
    if (ow_is_deadline_echo(attempt))
        return ow_time_after(ow_future_get_deadline(attempt->request->future), OW_DEADLINE_ECHO_MS);
    return schedule_backoff(history, attempt->request,
                            OW_MAX(get_retry_after_ms(&attempt->response->message), 0));
}
