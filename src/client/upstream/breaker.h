/* A circuit breaker, shared by every loop. While calls succeed it is only read.
 *
 * It opens after `threshold` consecutive failures, and any success closes it.
 * While it is open two kinds of call pass: those of one request each second, as a probe, and those
 * to a path that has not failed. No state waits for a call to end, so a stuck call cannot block it.
 */
#pragma once

#include "async/timer.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct ow_breaker {
    atomic_uint consecutive_failures;
    atomic_bool open;
    unsigned threshold; /* 0 never opens */

    pthread_mutex_t lock;
    ow_time failing_since, last_activity_at;
    ow_time probe_started_at;
    uint64_t probe_owner; /* 0 once the probe has failed */
    uint64_t failed_paths[4];
} ow_breaker;

/* The `path` of a failure that does not depend on the path, such as a refused connection. */
#define OW_ALL_PATHS ((ow_str){NULL, 0})

void ow_breaker_init(ow_breaker *breaker, unsigned threshold);
void ow_breaker_free(ow_breaker *breaker);

/* For a breaker whose `open` is set. `owner` is not 0, and identifies the inbound request. */
bool ow_breaker_admit(ow_breaker *breaker, ow_str path, uint64_t owner, ow_time now);

/* Each returns whether the breaker changed state. */
bool ow_breaker_record_success(ow_breaker *breaker);
bool ow_breaker_record_failure(ow_breaker *breaker, ow_str path, ow_time now);

/* For a call that ended with no outcome. If it was the probe, the next call may probe. */
void ow_breaker_cancel_probe(ow_breaker *breaker, uint64_t owner);

bool ow_breaker_is_open(ow_breaker *breaker, ow_time now);
