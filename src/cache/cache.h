/* The cache's interface to the rest of the framework: shared loads of immutable values.
 *
 * store.c keeps the entries, load.c runs the loads and their waiters, and api.c is the public
 * future. */
#pragma once

#include "async/loop.h"
#include "runtime/component.h"

#include <outwait/cache.h>

/* The name of the cache that holds the responses of calls. */
#define OW_CALL_CACHE_NAME "calls"

/* Who may read the value of a load that returned OW_OK. */
typedef enum ow_cache_sharing : uint8_t {
    OW_CACHE_STORED,        /* its waiters and later readers */
    OW_CACHE_SHARED,        /* its waiters */
    OW_CACHE_ERROR,         /* its waiters, unless stale-if-error gives them an older value */
    OW_CACHE_PRIVATE,       /* only the reader that started the load */
    OW_CACHE_PRIVATE_ERROR, /* as OW_CACHE_ERROR, but only for that reader */
} ow_cache_sharing;

typedef struct ow_cache_result {
    ow_status status;
    ow_cache_sharing sharing;
    const char *error; /* set unless `status` is OW_OK */
    const void *value;
} ow_cache_result;

typedef struct ow_cache_source {
    /* Runs on a miss, before ow_cache_read returns. Copies what `load` needs from `context` to the
     * load's arena. NULL for lack of memory. */
    void *(*copy_argument)(ow_arena *arena, const void *context);
    /* Runs as a task in the load's scope. It may set `value` and `sharing`. */
    ow_status (*load)(const char *key, void *argument, ow_cache_result *result);
} ow_cache_source;

/* One lookup. It is in the arena of `scope`, which then holds a reference to the result. */
typedef struct ow_cache_reader {
    /* Its owner sets these in a zeroed one. `result` is NULL if it is private to another reader. */
    ow_cache *cache;
    ow_scope *scope;
    void (*on_result)(struct ow_cache_reader *reader, const ow_cache_result *result);

    /* Under the cache's lock, while it waits. */
    struct ow_cache_entry *load;
    ow_list link;
    ow_time max_age_on_error;
    bool is_initiator;

    bool is_cancelled;
    struct ow_cache_entry *entry; /* referenced */
    union {
        ow_loop_callback delivery;
        ow_cleanup cleanup;
        struct ow_cache_reader *next_dependency;
    };
} ow_cache_reader;

/* Calls `on_result` once, possibly before it returns. `key` is copied if it is needed. */
void ow_cache_read(ow_cache_reader *reader, ow_str key, const ow_cache_options *options,
                   const ow_cache_source *source, const void *context);

/* Ends a reader whose `on_result` has not run. The last waiter to leave cancels the load, as a
 * timeout if that is its `reason`, so that the circuit breaker detects a hung upstream. */
void ow_cache_cancel_read(ow_cache_reader *reader, ow_status reason);

/* As ow_cache_remove, for a key of any bytes. */
void ow_cache_remove_key(ow_cache *cache, ow_str key);

typedef struct ow_cache_counts {
    uint64_t limit_bytes, bytes, entries;
    uint64_t hits, stale_hits, misses, loads, load_failures, evictions;
} ow_cache_counts;

/* An ow_cache begins with a component of this kind. */
extern const ow_component_kind ow_cache_kind;

/* As ow_components_add. */
ow_cache *ow_cache_declare(ow_components *components, const char *name);

/* Any thread, while the loops run. */
ow_cache_counts ow_cache_get_counts(ow_cache *cache);
