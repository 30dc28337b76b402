/* The public functions: declaring a cache, and the future of a value. */
#include "cache/internal.h"

#include "async/function_future.h"

constexpr int DEFAULT_TTL_MS = 60000;

typedef struct {
    ow_future future;
    ow_cache_reader reader;
} value_future;

typedef struct {
    ow_cache_loader *loader;
    const void *arguments;
    size_t size;
} loader_call;

ow_cache *ow_app_cache_with(ow_app *app, const char *name, const ow_cache_options *options) {
    ow_app_base *base = (ow_app_base *)app;
    if (!base || !ow_check_called_from_main(&base->scope, "ow_app_cache"))
        return NULL;
    if (name && strcmp(name, OW_CALL_CACHE_NAME) == 0) {
        ow_config_add_error(base->components.config, NULL,
                            "cache \"%s\": the name is reserved for .cache_ttl_ms", name);
        return NULL;
    }
    ow_cache *cache = ow_cache_declare(&base->components, name);
    if (cache && options)
        cache->options = *options;
    if (cache && !cache->options.ttl_ms)
        cache->options.ttl_ms = DEFAULT_TTL_MS;
    return cache;
}

static void *copy_loader_call(ow_arena *arena, const void *context) {
    const loader_call *call = context;
    loader_call *copy = ow_arena_alloc(arena, sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *call;
    if (!call->arguments)
        return copy;
    void *arguments = ow_arena_alloc_aligned(arena, call->size);
    if (!arguments)
        return NULL;
    copy->arguments = memcpy(arguments, call->arguments, call->size);
    return copy;
}

static ow_status call_loader(const char *key, void *argument, ow_cache_result *result) {
    const loader_call *call = argument;
    return call->loader(key, call->arguments, &result->value);
}

static void stop_read(ow_future *future, ow_status reason) {
    ow_cache_reader *reader = &((value_future *)future)->reader;
    if (reader->cache)
        ow_cache_cancel_read(reader, reason);
}

/* The key is left out, since it may hold a secret. */
static void describe_read(const ow_future *future, ow_buf *label) {
    const ow_cache *cache = ((const value_future *)future)->reader.cache;
    ow_buf_printf(label, "cache %s", cache ? cache->component.name : "lookup");
}

static const ow_future_kind value_kind = {stop_read, describe_read};

static void on_result(ow_cache_reader *reader, const ow_cache_result *result) {
    ow_future *future = &OW_CONTAINER_OF(reader, value_future, reader)->future;
    future->data = (void *)result->value;
    if (result->status == OW_OK)
        ow_future_settle(future, OW_OK);
    else
        ow_future_fail(future, result->status, "%s", result->error);
}

/* A start hook allocates from the application's arena, which outlives every load. */
static bool is_in_caller_arena(const void *context, void *address) {
    const ow_cache *cache = context;
    for (const ow_scope *scope = ow_current.scope; scope->parent; scope = scope->parent)
        if (scope->arena != cache->component.app->arena && ow_arena_contains(scope->arena, address))
            return true;
    return false;
}

static void start_read(value_future *self, ow_cache *cache, const char *key,
                       const loader_call *call) {
    static const ow_cache_source source = {copy_loader_call, call_loader};
    self->reader = (ow_cache_reader){cache, self->future.scope, on_result};
    ow_cache_read(&self->reader, ow_str_of(key), &cache->options, &source, call);
}

ow_future *ow_cache_get_sized(ow_cache *cache, const char *key, ow_cache_loader *loader,
                              const void *arguments, size_t size) {
    value_future *self = ow_future_new(sizeof *self, &value_kind, "ow_cache_get");
    if (!ow_future_is_pending((ow_future *)self))
        return (ow_future *)self;
    if (!cache || !loader)
        ow_fail_current_scope(OW_MISUSE,
                              "ow_cache_get needs a cache from ow_app_cache, and a loader");
    else if (!key)
        ow_future_fail(&self->future, OW_BAD_INPUT, "the key is NULL");
    else if (ow_argument_points_to_caller(arguments, size, is_in_caller_arena, cache))
        ow_fail_current_scope(OW_MISUSE,
                              "the struct for ow_cache_get points to its caller's memory, "
                              "which the load may outlive: put the text in the key");
    else
        start_read(self, cache, key, &(loader_call){loader, arguments, size});
    return &self->future;
}

const void *ow_result_cached(const ow_future *future) {
    return ow_future_check_readable(future, &value_kind, __func__) ? future->data : NULL;
}

void ow_cache_remove(ow_cache *cache, const char *key) {
    if (cache && key)
        ow_cache_remove_key(cache, ow_str_of(key));
}
