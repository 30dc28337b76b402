/* Lookups, and the loads that they share.
 *
 * A load is a child of the `root_scope` of the loop that missed first, so it has nothing of any
 * request. Its waiters are on any loop. When it ends, it claims each under the cache's lock and
 * posts the result. A reader that is cancelled after that references its scope until the result
 * arrives. */
#include "cache/internal.h"

#include "async/task.h"
#include "async/writes.h"
#include "format/hash.h"

static void on_load_released(ow_scope *scope) {
    ow_cache_entry_unref((ow_cache_entry *)scope);
}

static const ow_scope_kind load_kind = {.on_released = on_load_released};

static void release_entry(void *entry) {
    ow_cache_entry_unref(entry);
}

/* A loader's value may point into what it has read, so its entry takes that reference. */
static void complete_read(ow_cache_reader *reader) {
    ow_scope *owner = ow_scope_get_memory_owner(reader->scope);
    if (owner->kind == &load_kind) {
        reader->next_dependency = ((ow_cache_entry *)owner)->dependencies;
        ((ow_cache_entry *)owner)->dependencies = reader;
    } else {
        ow_scope_defer(owner, &reader->cleanup, release_entry, reader->entry);
    }
    reader->on_result(reader, &reader->entry->result);
}

static void deliver_result(ow_loop_callback *callback) {
    ow_cache_reader *reader = OW_CONTAINER_OF(callback, ow_cache_reader, delivery);
    if (reader->is_cancelled) {
        if (reader->entry)
            ow_cache_entry_unref(reader->entry);
        ow_scope_unref(reader->scope);
    } else if (reader->entry) {
        complete_read(reader);
    } else {
        reader->on_result(reader, NULL);
    }
}

/* Gives each waiter `load`, or `fallback` if that is recent enough. Returns how many got that. */
static size_t claim_waiters(ow_cache_entry *load, ow_cache_entry *fallback) {
    size_t fallback_count = 0;
    bool is_private =
        load->result.sharing == OW_CACHE_PRIVATE || load->result.sharing == OW_CACHE_PRIVATE_ERROR;
    OW_LIST_FOR_EACH (link, &load->waiters) {
        ow_cache_reader *reader = OW_CONTAINER_OF(link, ow_cache_reader, link);
        reader->load = NULL;
        if (fallback && load->loaded_at - fallback->loaded_at < reader->max_age_on_error) {
            reader->entry = ow_cache_entry_ref(fallback);
            fallback_count++;
        } else if (!is_private || reader->is_initiator) {
            reader->entry = ow_cache_entry_ref(load);
        }
    }
    return fallback_count;
}

/* Returns whether a stale value hid a failure from a reader. */
static bool publish_result(ow_cache_entry *load) {
    ow_cache *cache = load->cache;
    bool has_failed =
        load->result.sharing == OW_CACHE_ERROR || load->result.sharing == OW_CACHE_PRIVATE_ERROR;
    pthread_mutex_lock(&cache->lock);
    ow_cache_entry *previous = ow_cache_find(cache, load->key, load->hash, true);
    size_t fallback_count = claim_waiters(load, has_failed ? previous : NULL);
    cache->counts.stale_hits += fallback_count;
    cache->counts.load_failures += has_failed && load->result.status != OW_CANCELLED;
    if (load->is_in_table && !has_failed)
        ow_cache_unlink(previous);
    if (load->is_in_table && load->result.sharing == OW_CACHE_STORED)
        ow_cache_store(load);
    else
        ow_cache_unlink(load);
    if (load->is_cancellation_posted)
        ow_scope_ref(&load->scope);
    pthread_mutex_unlock(&cache->lock);
    return has_failed && (fallback_count || load->is_revalidation);
}

static void end_load(void *owner, ow_status status) {
    ow_cache_entry *load = owner;
    ow_scope *scope = &load->scope;
    if (status != OW_OK) {
        const char *error =
            scope->error ? ow_arena_copy(scope->arena, ow_str_of(scope->error)) : NULL;
        load->result =
            (ow_cache_result){status, OW_CACHE_ERROR, error ? error : ow_status_message(status)};
    }
    load->has_ended = true;
    load->loaded_at = ow_clock_now();
    load->size = ow_arena_get_size(scope->arena);
    for (const ow_cache_reader *each = load->dependencies; each; each = each->next_dependency)
        load->size += each->entry->size;
    if (publish_result(load))
        ow_scope_log(scope, OW_LOG_WARN, "cache load failed", status ? status : OW_ERROR_REPLY);
    for (ow_list *link; (link = ow_list_pop_front(&load->waiters));) {
        ow_cache_reader *reader = OW_CONTAINER_OF(link, ow_cache_reader, link);
        ow_loop_post(reader->scope->loop, &reader->delivery, deliver_result);
    }
    ow_scope_close(scope);
}

static ow_status run_loader(void *arg) {
    ow_cache_entry *load = arg;
    if (!load->argument)
        return OW_NO_MEMORY;
    return ow_complete_writes(load->source->load(load->key.data, load->argument, &load->result));
}

static void run_load(ow_loop_callback *callback) {
    ow_cache_entry *load = OW_CONTAINER_OF(callback, ow_cache_entry, start_callback);
    ow_task_run(&load->scope, run_loader, load, end_load, load);
}

static void start_load(ow_cache_entry *load, const ow_cache_source *source, const void *context) {
    load->source = source;
    load->argument = source->copy_argument(load->scope.arena, context);
    load->scope.name = load->cache->component.name;
    load->scope.joins_tasks = true;
    ow_scope_set_deadline(&load->scope, ow_time_after(ow_clock_now(), load->cache->timeout_ms));
    ow_loop_queue_ready(&load->start_callback, run_load);
}

/* Under the cache's lock. NULL for lack of memory. */
static ow_cache_entry *add_load(ow_cache *cache, ow_str key, uint64_t hash, bool is_revalidation) {
    ow_cache_entry *load = ow_scope_new(sizeof *load, &load_kind, &ow_current.loop->root_scope);
    if (!load)
        return NULL;
    load->cache = cache;
    load->key = (ow_str){ow_arena_copy(load->scope.arena, key), key.len};
    load->hash = hash;
    load->is_revalidation = is_revalidation;
    atomic_init(&load->ref_count, 1);
    ow_list_init(&load->waiters);
    if (!load->key.data || !ow_cache_insert_load(load)) {
        ow_scope_close(&load->scope);
        return NULL;
    }
    cache->counts.loads++;
    return load;
}

static ow_time get_max_age(const ow_cache_options *options, int64_t stale_ms) {
    ow_time fresh = ow_time_after(0, options->ttl_ms);
    return fresh == OW_NEVER ? fresh : ow_time_after(fresh, stale_ms);
}

void ow_cache_read(ow_cache_reader *reader, ow_str key, const ow_cache_options *options,
                   const ow_cache_source *source, const void *context) {
    ow_cache *cache = reader->cache;
    uint64_t hash = ow_hash(key);
    ow_time now = ow_clock_now();
    ow_cache_entry *load = NULL, *new_load = NULL;

    pthread_mutex_lock(&cache->lock);
    ow_cache_entry *stored = ow_cache_find(cache, key, hash, true);
    ow_time age = stored ? now - stored->loaded_at : OW_NEVER;
    bool is_fresh = age < get_max_age(options, 0);
    bool is_hit = stored && age < get_max_age(options, options->stale_while_revalidate_ms);
    if (!is_fresh && !(load = ow_cache_find(cache, key, hash, false)))
        load = new_load = add_load(cache, key, hash, is_hit);
    if (is_hit) {
        reader->entry = ow_cache_entry_ref(stored);
        ow_list_remove(&stored->lru_link);
        ow_list_push_back(&cache->lru, &stored->lru_link);
        cache->counts.hits += is_fresh;
        cache->counts.stale_hits += !is_fresh;
    } else if (load) {
        reader->load = load;
        reader->is_initiator = load == new_load;
        reader->max_age_on_error = get_max_age(options, options->stale_if_error_ms);
        ow_list_push_back(&load->waiters, &reader->link);
        cache->counts.misses++;
    }
    pthread_mutex_unlock(&cache->lock);

    if (new_load)
        start_load(new_load, source, context);
    if (is_hit)
        complete_read(reader);
    else if (!load)
        reader->on_result(reader, &(ow_cache_result){OW_NO_MEMORY, OW_CACHE_ERROR,
                                                     ow_status_message(OW_NO_MEMORY)});
}

/* A load that ended while this was queued has referenced its scope for it. */
static void cancel_load(ow_loop_callback *callback) {
    ow_cache_entry *load = OW_CONTAINER_OF(callback, ow_cache_entry, cancel_callback);
    load->is_cancellation_posted = false;
    if (load->has_ended)
        ow_scope_unref(&load->scope);
    else
        ow_scope_cancel(&load->scope, load->cancellation_reason);
}

void ow_cache_cancel_read(ow_cache_reader *reader, ow_status reason) {
    pthread_mutex_lock(&reader->cache->lock);
    ow_cache_entry *load = reader->load;
    if (load)
        ow_list_remove(&reader->link);
    bool is_abandoned = load && ow_list_is_empty(&load->waiters) && !load->is_revalidation;
    if (is_abandoned) {
        ow_cache_unlink(load);
        load->is_cancellation_posted = true;
        load->cancellation_reason = reason == OW_TIMEOUT ? OW_TIMEOUT : OW_CANCELLED;
    }
    pthread_mutex_unlock(&reader->cache->lock);

    if (is_abandoned)
        ow_loop_post(load->scope.loop, &load->cancel_callback, cancel_load);
    if (!load) {
        reader->is_cancelled = true;
        ow_scope_ref(reader->scope);
    }
}
