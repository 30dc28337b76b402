/* An upstream: a named service, with its addresses, limits and counters. */
#pragma once

#include "client/upstream/endpoint.h"

constexpr int OW_MAX_ENDPOINTS = 64;

/* One loop's counters, which only it writes. */
typedef struct ow_upstream_counters {
    ow_counter calls, failures, retries, hedges, refused;
    size_t next_endpoint; /* the round-robin cursor */
    char padding[80];     /* no two loops write to one cache line */
} ow_upstream_counters;

struct ow_upstream {
    ow_upstream *next;
    const char *name;
    const char *section; /* of its settings; "upstream.NAME" unless it is set before configuring */
    ow_origin origin;    /* its first address */
    ow_str base_path;    /* with no final slash */
    ow_client_options options;
    struct ow_interceptor *interceptors; /* outermost first */
    ow_endpoint *endpoints;
    size_t endpoint_count, loop_count;
    ow_upstream_counters *counters; /* by loop */
    struct ow_retry_policy *retry_policy;
    int64_t attempt_timeout_ms; /* 0 for none */
    bool sends_deadline;
};

static inline ow_upstream_counters *ow_upstream_get_counters(const ow_upstream *upstream) {
    return &upstream->counters[ow_current.loop->index];
}

typedef struct ow_upstream_counts {
    size_t limit, connections, in_flight, waiting; /* over all its addresses */
    size_t breakers_open;
    uint64_t calls;    /* that callers started */
    uint64_t retries;  /* attempts after a call's first */
    uint64_t hedges;   /* second attempts at slow calls */
    uint64_t failures; /* attempts that timed out, or got no valid response or a server error */
    uint64_t refused;  /* attempts that the limit or a breaker rejected */
} ow_upstream_counts;

/* On any loop. */
ow_upstream_counts ow_upstream_count(const ow_upstream *upstream);
