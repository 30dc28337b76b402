/* The connection pools for one-off URLs: one for each origin, created on first use and evicted when
 * idle. */
#pragma once

#include "client/message.h"

/* The process's table. */
typedef struct ow_origin_table {
    const ow_client_options *options;
    pthread_mutex_t lock;
    struct ow_shared_origin *origins;
} ow_origin_table;

/* For this loop. */
void ow_origin_cache_init_loop(ow_origin_table *shared_table);
void ow_origin_cache_close_loop(void);

/* This loop's shard of the pool for `origin`, on which to start a lease at once. NULL for lack of
 * memory. */
ow_connection_pool_shard *ow_origin_cache_get_shard(const ow_origin *origin);

/* A new pool for `origin`, or NULL. */
ow_connection_pool *ow_origin_pool_new(const ow_origin *origin, const ow_client_options *options);
