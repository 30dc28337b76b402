/* A cache's hash table, its LRU eviction, and its life as a component. */
#include "cache/internal.h"

#include "base/memory/block.h"
#include "base/str.h"
#include "format/hash.h"

#include <stdlib.h>

constexpr size_t MIN_BUCKET_COUNT = 64;
constexpr size_t DEFAULT_MAX_SIZE = 64 << 20;

/* All caches together get a quarter of server.max_memory. Only a request evicts, so caches that
 * could fill it would make admission control reject every request for good. */
static size_t get_limit(const ow_cache *cache) {
    return OW_MIN(cache->max_size, ow_blocks_get_limit() / 4 / cache->cache_count);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as loaders nest */
void ow_cache_entry_unref(ow_cache_entry *entry) {
    if (atomic_fetch_sub_explicit(&entry->ref_count, 1, memory_order_acq_rel) != 1)
        return;
    for (ow_cache_reader *reader = entry->dependencies; reader; reader = reader->next_dependency)
        ow_cache_entry_unref(reader->entry);
    ow_scope_free(&entry->scope);
}

static ow_cache_entry **get_bucket(const ow_cache *cache, uint64_t hash) {
    return &cache->buckets[hash & (cache->bucket_count - 1)];
}

static void link_to_bucket(ow_cache_entry *entry) {
    ow_cache_entry **bucket = get_bucket(entry->cache, entry->hash);
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

/* For lack of memory the table keeps its size. */
static void grow_table(ow_cache *cache) {
    size_t old_count = cache->bucket_count, new_count = OW_MAX(2 * old_count, MIN_BUCKET_COUNT);
    ow_cache_entry **old_buckets = cache->buckets;
    ow_cache_entry **new_buckets = (ow_cache_entry **)calloc(new_count, sizeof(ow_cache_entry *));
    if (!new_buckets)
        return;
    cache->buckets = new_buckets;
    cache->bucket_count = new_count;
    for (size_t i = 0; i < old_count; i++)
        for (ow_cache_entry *entry = old_buckets[i], *next; entry; entry = next) {
            next = entry->next_in_bucket;
            link_to_bucket(entry);
        }
    free((void *)old_buckets);
}

ow_cache_entry *ow_cache_find(const ow_cache *cache, ow_str key, uint64_t hash, bool is_stored) {
    ow_cache_entry *entry = cache->bucket_count ? *get_bucket(cache, hash) : NULL;
    while (entry && (entry->hash != hash || ow_list_is_linked(&entry->lru_link) != is_stored ||
                     !ow_str_equal(entry->key, key)))
        entry = entry->next_in_bucket;
    return entry;
}

bool ow_cache_insert_load(ow_cache_entry *load) {
    ow_cache *cache = load->cache;
    if (cache->table_size >= cache->bucket_count)
        grow_table(cache);
    if (!cache->bucket_count)
        return false;
    link_to_bucket(load);
    load->is_in_table = true;
    cache->table_size++;
    return true;
}

void ow_cache_unlink(ow_cache_entry *entry) {
    if (!entry || !entry->is_in_table)
        return;
    ow_cache *cache = entry->cache;
    ow_cache_entry **link = get_bucket(cache, entry->hash);
    while (*link != entry)
        link = &(*link)->next_in_bucket;
    *link = entry->next_in_bucket;
    entry->is_in_table = false;
    cache->table_size--;
    if (!ow_list_is_linked(&entry->lru_link))
        return;
    ow_list_remove(&entry->lru_link);
    cache->counts.bytes -= entry->size;
    cache->counts.entries--;
    ow_cache_entry_unref(entry);
}

static void evict_oldest(ow_cache *cache) {
    ow_cache_unlink(OW_CONTAINER_OF(cache->lru.next, ow_cache_entry, lru_link));
    cache->counts.evictions++;
}

void ow_cache_store(ow_cache_entry *load) {
    ow_cache *cache = load->cache;
    size_t limit = get_limit(cache);
    if (load->size > limit) {
        ow_cache_unlink(load);
        return;
    }
    while (cache->counts.bytes > limit - load->size)
        evict_oldest(cache);
    ow_list_push_back(&cache->lru, &ow_cache_entry_ref(load)->lru_link);
    cache->counts.bytes += load->size;
    cache->counts.entries++;
}

void ow_cache_remove_key(ow_cache *cache, ow_str key) {
    uint64_t hash = ow_hash(key);
    pthread_mutex_lock(&cache->lock);
    ow_cache_unlink(ow_cache_find(cache, key, hash, true));
    ow_cache_unlink(ow_cache_find(cache, key, hash, false));
    pthread_mutex_unlock(&cache->lock);
}

ow_cache_counts ow_cache_get_counts(ow_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    ow_cache_counts counts = cache->counts;
    pthread_mutex_unlock(&cache->lock);
    counts.limit_bytes = get_limit(cache);
    return counts;
}

static void configure_cache(ow_component *component) {
    ow_cache *cache = (ow_cache *)component;
    ow_config *config = component->app->config;
    cache->max_size =
        ow_config_get_size(config, ow_component_get_setting_name(component, "max_size"),
                           DEFAULT_MAX_SIZE, 0, "Maximum memory of its entries");
    cache->timeout_ms =
        ow_config_get_ms(config, ow_component_get_setting_name(component, "timeout_ms"),
                         OW_DEFAULT_TIMEOUT_MS, "Timeout of each load");
    cache->cache_count = 0;
    for (const ow_component *each = component->app->first; each; each = each->next)
        cache->cache_count += each->kind == &ow_cache_kind;
}

static void free_cache(ow_component *component) {
    ow_cache *cache = (ow_cache *)component;
    while (cache->counts.entries)
        evict_oldest(cache);
    free((void *)cache->buckets);
}

const ow_component_kind ow_cache_kind = {"cache", configure_cache, .free = free_cache};

ow_cache *ow_cache_declare(ow_components *components, const char *name) {
    ow_cache *cache = ow_components_add(components, &ow_cache_kind, name, sizeof *cache);
    if (cache) {
        cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        ow_list_init(&cache->lru);
    }
    return cache;
}
