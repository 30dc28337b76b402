/* The latest slow requests and the latest failed ones, each with its waterfall. */
#pragma once

#include "web/pipeline/observer.h"

#include <pthread.h>

enum { OW_SAMPLE_RING_SIZE = 32 };

/* One loop's rate limit for one ring. */
typedef struct ow_sample_rate_limit {
    ow_time window_end;
    int remaining;
} ow_sample_rate_limit;

typedef struct ow_sample_ring {
    ow_sample_rate_limit *rate_limits;  /* by loop */
    char *entries[OW_SAMPLE_RING_SIZE]; /* JSON; malloc'd */
    size_t added_count;
} ow_sample_ring;

typedef struct ow_request_samples {
    ow_time slow_threshold;
    pthread_mutex_t lock;        /* protects the rings' entries */
    ow_sample_ring slow, failed; /* separate, so that one kind cannot evict the other */
} ow_request_samples;

/* False for lack of memory. Free `self` in either case. */
bool ow_request_samples_init(ow_request_samples *self, ow_arena *arena, size_t loop_count,
                             int64_t slow_ms);
void ow_request_samples_free(ow_request_samples *self);

/* On the request's loop. Records `req` if it was slow or failed. */
void ow_request_samples_record(ow_request_samples *self, const ow_request *req, ow_time now);

/* Any thread. */
void ow_request_samples_write(ow_request_samples *self, ow_buf *out);
