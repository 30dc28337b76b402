/* HTTP/2 for the client: the transport, and the multiplexer that has one loop's connections to one
 * address. */
#pragma once

#include "async/sync/concurrency_limiter.h"
#include "client/attempt.h"

typedef struct ow_multiplexer ow_multiplexer;

/* What all loops' multiplexers for one address share. */
typedef struct ow_h2_endpoint {
    ow_concurrency_limiter *limiter; /* on attempts, since connections do not bound them */
    atomic_size_t connection_count;  /* they leave the pool that opened them */
    atomic_bool is_enabled;          /* until a TLS handshake on any loop chooses HTTP/1 */
} ow_h2_endpoint;

/* Its context is an ow_multiplexer. */
extern const ow_http_transport ow_h2_transport;

/* NULL for lack of memory. Its connections are opened through `pool_shard`. */
ow_multiplexer *ow_multiplexer_new(ow_h2_endpoint *endpoint, const ow_client_options *options,
                                   ow_connection_pool_shard *pool_shard);

/* It must have no attempts. */
void ow_multiplexer_free(ow_multiplexer *self);
