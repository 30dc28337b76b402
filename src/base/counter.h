/* Counters that one thread writes and others read, and the types that metrics share. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

/* Only one thread ever writes it, so adding is a plain load and store, with no locked operation. */
typedef _Atomic uint64_t ow_counter;

static inline uint64_t ow_counter_read(const ow_counter *counter) {
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void ow_counter_add(ow_counter *counter, int64_t amount) {
    atomic_store_explicit(counter, ow_counter_read(counter) + (uint64_t)amount,
                          memory_order_relaxed);
}

/* A snapshot of a thread pool or connection pool. */
typedef struct ow_resource_usage {
    size_t limit, open, busy;
    size_t waiting; /* callers waiting for a thread or connection */
} ow_resource_usage;

/* A metric family: the name, label and help text that its samples share. */
typedef struct ow_metric_family {
    const char *name;  /* a counter's ends in _total */
    const char *label; /* the name of its one label; or NULL */
    const char *help;
} ow_metric_family;
