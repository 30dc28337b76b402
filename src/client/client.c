/* The client's life as a component. */
#include "client/client.h"

#include "cache/cache.h"
#include "net/tls/certificate_reloader.h"

static thread_local const ow_client *current_client;

const ow_client *ow_client_get_current(void) {
    return current_client;
}

ow_upstream *ow_client_upstream(ow_client *client, const char *name) {
    ow_components *app = client->component.app;
    if (!ow_components_check_name(app, "upstream", name))
        return NULL;
    ow_upstream **link = &client->upstreams;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    const char *copy =
        *link ? NULL
              : ow_components_check_allocation(app, ow_arena_copy(client->arena, ow_str_of(name)));
    if (copy &&
        (*link = ow_components_check_allocation(app, ow_arena_alloc(client->arena, sizeof **link))))
        **link = (ow_upstream){.name = copy};
    return *link;
}

static void configure_client(ow_component *component) {
    ow_client_configure((ow_client *)component);
}

static void free_options(ow_client *client, const ow_client_options *options) {
    if (options->pool.tls_context != client->system_trust)
        ow_tls_client_context_free(options->pool.tls_context);
}

static void free_client(ow_component *component) {
    ow_client *client = (ow_client *)component;
    for (ow_upstream *upstream = client->upstreams; upstream; upstream = upstream->next) {
        for (size_t i = 0; i < upstream->endpoint_count; i++)
            ow_endpoint_free(&upstream->endpoints[i]);
        free_options(client, &upstream->options);
    }
    free_options(client, &client->fetch_options);
    ow_tls_client_context_free(client->system_trust);
}

static bool init_loop(ow_component *component) {
    ow_client *client = (ow_client *)component;
    current_client = client;
    ow_origin_cache_init_loop(&client->origins);
    for (ow_upstream *upstream = client->upstreams; upstream; upstream = upstream->next) {
        if (upstream->origin.secure && !client->transport)
            (void)ow_tls_client_context_ensure_loaded(
                upstream->options.pool.tls_context); /* starts loading the CA certificates */
        for (size_t i = 0; i < upstream->endpoint_count; i++)
            if (!ow_endpoint_init_loop(&upstream->endpoints[i], &upstream->options))
                return false;
    }
    return true;
}

static void close_loop(ow_component *component) {
    ow_client *client = (ow_client *)component;
    for (ow_upstream *upstream = client->upstreams; upstream; upstream = upstream->next)
        for (size_t i = 0; i < upstream->endpoint_count; i++)
            ow_endpoint_close_loop(&upstream->endpoints[i]);
    ow_origin_cache_close_loop();
    current_client = NULL;
}

void ow_client_init(ow_client *client, ow_components *components) {
    static const ow_component_kind kind = {"upstream", configure_client, init_loop, close_loop,
                                           free_client};
    *client = (ow_client){.component = {.kind = &kind, .app = components},
                          .config = components->config,
                          .arena = components->arena};
    client->origins = (ow_origin_table){&client->fetch_options, PTHREAD_MUTEX_INITIALIZER};
    components->first = &client->component;
    client->cache = ow_cache_declare(components, OW_CALL_CACHE_NAME);
    ow_certificate_reloader_declare(components);
}
