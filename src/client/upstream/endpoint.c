/* An endpoint's connections on each loop. */
#include "client/upstream/endpoint.h"

#include "client/h1/h1.h"

static ow_endpoint_shard *get_shard(const ow_endpoint *endpoint) {
    return &endpoint->shards[ow_current.loop->index];
}

bool ow_endpoint_init_loop(ow_endpoint *endpoint, const ow_client_options *options) {
    ow_endpoint_shard *shard = get_shard(endpoint);
    shard->pool_shard = ow_connection_pool_open_shard(endpoint->pool);
    if (!shard->pool_shard || !endpoint->h2.limiter)
        return shard->pool_shard != NULL;
    shard->multiplexer = ow_multiplexer_new(&endpoint->h2, options, shard->pool_shard);
    return shard->multiplexer != NULL;
}

void ow_endpoint_close_loop(ow_endpoint *endpoint) {
    ow_endpoint_shard *shard = get_shard(endpoint);
    if (shard->multiplexer)
        ow_multiplexer_free(shard->multiplexer);
    if (shard->pool_shard)
        ow_connection_pool_close_shard(shard->pool_shard);
}

void ow_endpoint_free(ow_endpoint *endpoint) {
    if (endpoint->pool)
        ow_connection_pool_unref(endpoint->pool);
    ow_concurrency_limiter_free(endpoint->h2.limiter);
    ow_breaker_free(&endpoint->breaker);
}

size_t ow_endpoint_get_load(const ow_endpoint *endpoint) {
    return endpoint->h2.is_enabled ? ow_concurrency_limiter_get_load(endpoint->h2.limiter)
                                   : ow_pool_shard_get_lease_count(get_shard(endpoint)->pool_shard);
}

void ow_endpoint_start_attempt(const ow_endpoint *endpoint, ow_attempt *attempt) {
    const ow_endpoint_shard *shard = get_shard(endpoint);
    if (endpoint->h2.is_enabled)
        ow_attempt_start(attempt, &ow_h2_transport, shard->multiplexer);
    else
        ow_attempt_start(attempt, &ow_h1_transport, shard->pool_shard);
}
