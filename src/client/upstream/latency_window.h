/* The 95th percentile of recent latencies, from a histogram whose older samples decay. One thread
 * uses it. Zeroed, it has no samples. */
#pragma once

#include "base/common.h"

/* Four buckets for each power of two, up to about two minutes. */
constexpr int OW_LATENCY_BUCKET_COUNT = 64;

typedef struct ow_latency_window {
    uint16_t counts[OW_LATENCY_BUCKET_COUNT];
    uint16_t sample_count;
    uint32_t p95_ms; /* rounded up to a bucket's bound; 0 until there are enough samples */
} ow_latency_window;

void ow_latency_window_add(ow_latency_window *window, int64_t latency_ms);
