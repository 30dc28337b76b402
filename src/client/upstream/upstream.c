/* An upstream's totals, over its addresses and loops. */
#include "client/upstream/upstream.h"

ow_upstream_counts ow_upstream_count(const ow_upstream *upstream) {
    ow_upstream_counts counts = {.limit = upstream->endpoint_count * upstream->options.pool.limit};
    for (size_t i = 0; i < upstream->endpoint_count; i++) {
        ow_endpoint *endpoint = &upstream->endpoints[i];
        ow_resource_usage h1 = ow_connection_pool_get_usage(endpoint->pool);
        ow_resource_usage h2 = endpoint->h2.limiter
                                   ? ow_concurrency_limiter_get_usage(endpoint->h2.limiter)
                                   : (ow_resource_usage){};
        counts.connections += h1.open + endpoint->h2.connection_count;
        counts.in_flight += h1.busy + h2.busy;
        counts.waiting += h1.waiting + h2.waiting;
        counts.breakers_open += ow_breaker_is_open(&endpoint->breaker, ow_clock_now());
    }
    for (size_t i = 0; i < upstream->loop_count; i++) {
        const ow_upstream_counters *counters = &upstream->counters[i];
        counts.calls += counters->calls;
        counts.retries += counters->retries;
        counts.hedges += counters->hedges;
        counts.failures += counters->failures;
        counts.refused += counters->refused;
    }
    return counts;
}
