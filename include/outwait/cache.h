/* Caches of any value. Concurrent requests on all event loops share one load of each key. */
#ifndef OUTWAIT_CACHE_H
#define OUTWAIT_CACHE_H

#include <outwait/app.h>
#include <outwait/future.h>

typedef struct ow_cache ow_cache;

/* Both stale periods begin when `ttl_ms` ends, and are off by default. */
typedef struct ow_cache_options {
    int64_t ttl_ms; /* how long a value is fresh: 60 s by default, or OW_NO_TIMEOUT */
    int64_t stale_while_revalidate_ms; /* a stale value is returned while it is loaded again */
    int64_t stale_if_error_ms;         /* a stale value is returned if its load fails */
} ow_cache_options;

/* Declares the cache with the settings cache.NAME.*. Call it from `main`. The result lives as long
 * as the application.
 *     rates = ow_app_cache(app, "rates", .ttl_ms = 30000); */
#define ow_app_cache(app, name, ...) ow_app_cache_with(app, name, &(ow_cache_options){__VA_ARGS__})
OW_API ow_cache *ow_app_cache_with(ow_app *app, const char *name, const ow_cache_options *options);

/* Sets `*value` for `key`. It runs as a task in a scope of its own, which belongs to no request and
 * whose memory becomes the cache entry: `*value` may point to anything allocated there, to `key`,
 * and to other cached values. The scope's cleanups run when the load ends. */
typedef ow_status ow_cache_loader(const char *key, const void *arguments, const void **value);

/* Returns a future of the value for `key`, which must identify everything that the value depends
 * on. On a miss it joins the load in flight, or starts `loader` with copies of `key` and of the
 * struct `*arguments`, which is optional. The load may outlive the caller, so that struct must not
 * point to the caller's memory; a debug build rejects one that does. A failure is not cached.
 *     ow_future *rate = ow_cache_get(rates, currency, load_rate); */
#define ow_cache_get(cache, key, loader, /* arguments */...)                                       \
    ow_cache_get_sized(cache, key, loader, __VA_OPT__(1 ? (__VA_ARGS__) :) NULL,                   \
                       0 __VA_OPT__(+sizeof *(__VA_ARGS__)))
OW_API ow_future *ow_cache_get_sized(ow_cache *cache, const char *key, ow_cache_loader *loader,
                                     const void *arguments, size_t size);

/* Returns the value of an ow_cache_get, or NULL if it failed. Other threads read the same value, so
 * it must not be changed. It lives as long as the future, even if it is evicted or removed. */
OW_API const void *ow_result_cached(const ow_future *future);

/* Removes the value for `key`. A load in flight still completes for the futures that wait for it,
 * but is neither stored nor joined. Any thread, while the application runs. */
OW_API void ow_cache_remove(ow_cache *cache, const char *key);

#endif
