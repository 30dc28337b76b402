/* The application's HTTP client: its upstreams, and the settings of one-off URLs. */
#pragma once

#include "client/upstream/origin_pool_cache.h"
#include "client/upstream/upstream.h"
#include "runtime/component.h"

typedef struct ow_client {
    ow_component component;
    ow_config *config;
    ow_arena *arena;
    const ow_dns_options *dns;
    ow_tls_client_context *system_trust;
    ow_client_options fetch_options;
    ow_address_filter fetch_filter;
    ow_dns_options fetch_dns; /* `dns` with that filter */
    ow_origin_table origins;
    ow_upstream *upstreams;
    struct ow_cache *cache; /* for calls with `.cache_ttl_ms` */
    /* Carries every attempt in place of the network; or NULL. Set it before configuring. */
    const ow_http_transport *transport;
} ow_client;

/* On the main thread, before the loops run. The client becomes the first of the components, since
 * it reads the DNS settings for them all. Mistakes become problems of their configuration. */
void ow_client_init(ow_client *client, ow_components *components);
ow_upstream *ow_client_upstream(ow_client *client, const char *name);

/* The client of the application that this loop runs, or NULL. */
const ow_client *ow_client_get_current(void);

/* settings.c: reads the settings of one-off URLs and of each upstream. */
void ow_client_configure(ow_client *client);
