/* An endpoint: one of an upstream's addresses, with its connections and its health. */
#pragma once

#include "client/h2/h2.h"
#include "client/upstream/breaker.h"

/* One loop's part of it. */
typedef struct ow_endpoint_shard {
    ow_connection_pool_shard *pool_shard;
    ow_multiplexer *multiplexer; /* NULL if it can never use HTTP/2 */
} ow_endpoint_shard;

typedef struct ow_endpoint {
    ow_origin origin;
    ow_connection_pool *pool;
    ow_h2_endpoint h2;                  /* with no limiter if it can never use HTTP/2 */
    ow_endpoint_shard *shards;          /* by loop */
    _Atomic ow_time ejected_until;      /* it has failed, so the others are preferred */
    _Atomic ow_time latency_sampled_at; /* 0 before the first sample */
    _Atomic uint32_t latest_latency_ms, previous_latency_ms;
    ow_breaker breaker;
} ow_endpoint;

/* On each loop, as a component's functions are. */
bool ow_endpoint_init_loop(ow_endpoint *endpoint, const ow_client_options *options);
void ow_endpoint_close_loop(ow_endpoint *endpoint);

void ow_endpoint_free(ow_endpoint *endpoint);

/* This loop's attempts on it, in flight or queued. */
size_t ow_endpoint_get_load(const ow_endpoint *endpoint);

/* Starts the attempt on the version of HTTP that the endpoint is known to use. */
void ow_endpoint_start_attempt(const ow_endpoint *endpoint, ow_attempt *attempt);
