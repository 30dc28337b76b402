/* The process has one table of origins, so that an origin's limit counts over every loop. Each loop
 * caches its entries, so that only its first call to an origin takes a lock. */
#include "client/upstream/origin_pool_cache.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1 /* a failed add leaves the element's `hh.tbl` NULL */
#include <uthash.h>

/* Unused origins beyond this many on a loop lose their idle connections early. */
enum { MAX_CACHED_ORIGINS = 256, EVICTION_INTERVAL_MS = 10000 };

typedef struct ow_shared_origin {
    UT_hash_handle hh;
    ow_connection_pool *pool;
    size_t loop_count;
    char text[];
} shared_origin;

typedef struct {
    UT_hash_handle hh;
    shared_origin *shared;
    ow_connection_pool_shard *shard;
    ow_list lru_link;
    ow_time last_used_at;
} local_origin;

static thread_local struct {
    ow_origin_table *shared_table;
    local_origin *table;
    ow_list lru_list; /* least recently used first */
    ow_timer evict_unused;
} local_cache;

ow_connection_pool *ow_origin_pool_new(const ow_origin *origin, const ow_client_options *options) {
    ow_connection_pool_options pool = options->pool;
    pool.tls_context = origin->secure ? pool.tls_context : NULL;
    return ow_connection_pool_new(origin->host, origin->port, &pool);
}

static void free_shared(shared_origin *shared) {
    if (shared->pool)
        ow_connection_pool_unref(shared->pool);
    free(shared);
}

static shared_origin *add_shared(ow_origin_table *shared_table, const ow_origin *origin) {
    shared_origin *shared = calloc(1, sizeof *shared + origin->text.len);
    if (!shared)
        return NULL;
    memcpy(shared->text, origin->text.data, origin->text.len);
    shared->pool = ow_origin_pool_new(origin, shared_table->options);
    if (shared->pool)
        HASH_ADD_KEYPTR(hh, shared_table->origins, shared->text, (unsigned)origin->text.len,
                        shared);
    if (shared->hh.tbl)
        return shared;
    free_shared(shared);
    return NULL;
}

static shared_origin *acquire_shared(ow_origin_table *shared_table, const ow_origin *origin) {
    shared_origin *shared = NULL;
    pthread_mutex_lock(&shared_table->lock);
    HASH_FIND(hh, shared_table->origins, origin->text.data, (unsigned)origin->text.len, shared);
    if (shared || (shared = add_shared(shared_table, origin)))
        shared->loop_count++;
    pthread_mutex_unlock(&shared_table->lock);
    return shared;
}

static void release_shared(ow_origin_table *shared_table, shared_origin *shared) {
    pthread_mutex_lock(&shared_table->lock);
    if (--shared->loop_count == 0) {
        HASH_DEL(shared_table->origins, shared);
        free_shared(shared);
    }
    pthread_mutex_unlock(&shared_table->lock);
}

static void evict_origin(local_origin *local) {
    if (local->hh.tbl)
        HASH_DEL(local_cache.table, local);
    ow_list_remove(&local->lru_link);
    if (local->shard)
        ow_connection_pool_close_shard(local->shard);
    if (local->shared)
        release_shared(local_cache.shared_table, local->shared);
    free(local);
}

static void mark_used(local_origin *local) {
    ow_list_remove(&local->lru_link);
    ow_list_push_back(&local_cache.lru_list, &local->lru_link);
    local->last_used_at = ow_clock_now();
}

static local_origin *pop_least_recent(void) {
    return OW_CONTAINER_OF(ow_list_pop_front(&local_cache.lru_list), local_origin, lru_link);
}

static bool can_keep_least_recent(void) {
    const local_origin *local = OW_CONTAINER_OF(local_cache.lru_list.next, local_origin, lru_link);
    return HASH_COUNT(local_cache.table) <= MAX_CACHED_ORIGINS &&
           ow_time_after(local->last_used_at, local_cache.shared_table->options->pool.idle_ms) >
               ow_clock_now();
}

static void evict_unused(ow_timer *timer) {
    for (unsigned remaining = HASH_COUNT(local_cache.table); remaining && !can_keep_least_recent();
         remaining--) {
        local_origin *local = pop_least_recent();
        if (ow_pool_shard_get_lease_count(local->shard))
            mark_used(local);
        else
            evict_origin(local);
    }
    if (local_cache.table)
        ow_timer_start_after(timer, EVICTION_INTERVAL_MS, evict_unused);
}

static local_origin *add_local(const ow_origin *origin) {
    local_origin *local = calloc(1, sizeof *local);
    if (!local)
        return NULL;
    if ((local->shared = acquire_shared(local_cache.shared_table, origin)) &&
        (local->shard = ow_connection_pool_open_shard(local->shared->pool)))
        HASH_ADD_KEYPTR(hh, local_cache.table, local->shared->text, (unsigned)origin->text.len,
                        local);
    if (!local->hh.tbl) {
        evict_origin(local);
        return NULL;
    }
    /* Only the timer evicts, since a redirect calls this from a callback of another pool. */
    if (HASH_COUNT(local_cache.table) == 1 || HASH_COUNT(local_cache.table) > MAX_CACHED_ORIGINS)
        ow_timer_start_after(&local_cache.evict_unused,
                             HASH_COUNT(local_cache.table) == 1 ? EVICTION_INTERVAL_MS : 0,
                             evict_unused);
    return local;
}

ow_connection_pool_shard *ow_origin_cache_get_shard(const ow_origin *origin) {
    local_origin *local = NULL;
    HASH_FIND(hh, local_cache.table, origin->text.data, (unsigned)origin->text.len, local);
    if (!local && !(local = add_local(origin)))
        return NULL;
    mark_used(local);
    return local->shard;
}

void ow_origin_cache_init_loop(ow_origin_table *shared_table) {
    local_cache.shared_table = shared_table;
    ow_list_init(&local_cache.lru_list);
}

void ow_origin_cache_close_loop(void) {
    while (local_cache.table)
        evict_origin(pop_least_recent());
    ow_timer_stop(&local_cache.evict_unused);
    local_cache.shared_table = NULL;
}
