/* A cache and its entries.
 *
 * An entry begins as a load, and lives in that load's arena. The table has at most one load and one
 * stored entry for each key. The load's scope, the table (once it is stored) and each reader hold a
 * reference, and the last one frees the arena, on any thread. */
#pragma once

#include "cache/cache.h"

typedef struct ow_cache_entry {
    ow_scope scope; /* of the load; only its loop accesses it */
    ow_cache *cache;
    ow_str key;
    uint64_t hash;
    atomic_size_t ref_count;

    /* Immutable once the load has ended. */
    ow_cache_result result;
    ow_time loaded_at;
    size_t size;

    /* Under the cache's lock. */
    struct ow_cache_entry *next_in_bucket;
    ow_list lru_link; /* linked while it is stored */
    ow_list waiters;
    bool is_in_table;
    bool is_revalidation; /* it runs with no waiters too */
    bool is_cancellation_posted;
    uint8_t cancellation_reason; /* an ow_status */

    /* On the load's loop. */
    bool has_ended;
    const ow_cache_source *source;
    void *argument;
    ow_loop_callback start_callback, cancel_callback;
    ow_cache_reader *dependencies; /* the cached values that the loader read */
} ow_cache_entry;

struct ow_cache {
    ow_component component;
    ow_cache_options options;
    int64_t timeout_ms;
    size_t max_size;
    size_t cache_count; /* in the application */

    pthread_mutex_t lock;
    ow_cache_entry **buckets;
    size_t bucket_count; /* a power of two, or 0 before the first load */
    size_t table_size;
    ow_list lru; /* the least recently used first */
    ow_cache_counts counts;
};

static inline ow_cache_entry *ow_cache_entry_ref(ow_cache_entry *entry) {
    atomic_fetch_add_explicit(&entry->ref_count, 1, memory_order_relaxed);
    return entry;
}
void ow_cache_entry_unref(ow_cache_entry *entry);

/* The rest need the cache's lock. */

/* The stored entry for `key`, or else its load, as `is_stored` says; or NULL. */
ow_cache_entry *ow_cache_find(const ow_cache *cache, ow_str key, uint64_t hash, bool is_stored);

/* Adds a load to the table. False for lack of memory. */
bool ow_cache_insert_load(ow_cache_entry *load);

/* Turns a load in the table into a stored entry, and evicts others to fit it. One that exceeds the
 * limit by itself is unlinked instead. */
void ow_cache_store(ow_cache_entry *load);

/* Takes `entry` out of the table, unless it is NULL or not there. */
void ow_cache_unlink(ow_cache_entry *entry);
