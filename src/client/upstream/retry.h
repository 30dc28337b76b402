/* Retries: whether a call makes another attempt, and when. */
#pragma once

#include "client/attempt.h"

/* One upstream's settings, and its retry budget, which all loops share. */
typedef struct ow_retry_policy {
    unsigned max_retries;
    unsigned budget_percent; /* the retries that every hundred calls earn */
    int64_t backoff_ms;

    pthread_mutex_t lock;
    uint64_t balance; /* in hundredths of a retry */
    uint64_t counted_calls;
} ow_retry_policy;

/* Its settings must be set. */
void ow_retry_policy_init(ow_retry_policy *policy);

/* Charges one hedge to the upstream's budget, or returns false. */
bool ow_retry_spend_on_hedge(const ow_upstream *upstream);

/* One call's history. Zeroed, it has none. */
typedef struct ow_retry_history {
    uint64_t tried_endpoints; /* a bit for each */
    uint8_t retry_count;      /* those that the budget paid for */
    uint8_t failover_count;
} ow_retry_history;

/* Whether such an outcome can be retried, if the request is safe to send again. */
bool ow_is_retryable_response(const ow_attempt *attempt);

/* For an attempt that has a retryable response, or an endpoint's failure. Each returns the time of
 * the next attempt, which it charges to the budget; or OW_NEVER. */
ow_time ow_retry_schedule_after_response(ow_retry_history *history, const ow_attempt *attempt);
ow_time ow_retry_schedule_after_failure(ow_retry_history *history, const ow_attempt *attempt,
                                        ow_status status);
