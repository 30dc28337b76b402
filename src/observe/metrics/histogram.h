/* Durations, counted in fixed buckets by one thread. */
#pragma once

#include "async/timer.h"
#include "base/counter.h"

/* Upper bounds in microseconds. The last bucket is unbounded. */
static const int32_t ow_bucket_bounds[] = {100,     250,     500,     1000,     2500,     5000,
                                           10000,   25000,   50000,   100000,   250000,   500000,
                                           1000000, 2500000, 5000000, 10000000, 30000000, 60000000};

enum { OW_BUCKET_COUNT = OW_ARRAY_SIZE(ow_bucket_bounds) + 1 };

typedef struct ow_histogram {
    ow_counter sum_us, buckets[OW_BUCKET_COUNT];
} ow_histogram;

/* The sum of one or more histograms at one time. */
typedef struct ow_histogram_snapshot {
    uint64_t sum_us, buckets[OW_BUCKET_COUNT];
} ow_histogram_snapshot;

static inline void ow_histogram_record(ow_histogram *self, ow_time duration) {
    int64_t us = (OW_MAX(duration, 0) + 500) / 1000;
    size_t bucket = 0;
    while (bucket < OW_BUCKET_COUNT - 1 && us > ow_bucket_bounds[bucket])
        bucket++;
    ow_counter_add(&self->buckets[bucket], 1);
    ow_counter_add(&self->sum_us, us);
}

static inline void ow_histogram_snapshot_add(ow_histogram_snapshot *self,
                                             const ow_histogram *histogram) {
    self->sum_us += ow_counter_read(&histogram->sum_us);
    for (size_t i = 0; i < OW_BUCKET_COUNT; i++)
        self->buckets[i] += ow_counter_read(&histogram->buckets[i]);
}
