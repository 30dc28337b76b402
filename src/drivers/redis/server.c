/* A Redis server as a component of the application. */
#include "drivers/redis/internal.h"

enum { IDLE_TIMEOUT_MS = 30000, DEFAULT_MAX_SIZE = 16 << 20 };

static void format_handshake(ow_redis_server *self, const ow_redis_url *url) {
    ow_buf out = {0};
    bool needs_auth = url->user.len || url->password.len;
    if (needs_auth)
        ow_redis_format_command(&out, url->user.len
                                          ? ow_redis_command("AUTH", url->user, url->password)
                                          : ow_redis_command("AUTH", url->password));
    if (url->database)
        ow_redis_format_command(&out, ow_redis_command("SELECT", url->database));
    self->handshake_reply_count = (size_t)needs_auth + (url->database != 0);
    self->handshake = ow_buf_finish(&out, self->component.app->arena);
    ow_components_check_allocation(self->component.app, self->handshake.data);
}

static void read_url(ow_redis_server *self) {
    ow_components *app = self->component.app;
    const char *name = ow_component_get_setting_name(&self->component, "url");
    const char *text = ow_config_get_string(
        app->config, name, NULL, "Server URL: redis://[[user]:password@]host[:port][/db]");
    int64_t max_age_ms =
        ow_config_get_ms(app->config, ow_component_get_setting_name(&self->component, "max_age_ms"),
                         1800000, "Maximum age at which a connection is reused");
    ow_redis_url url;
    const char *error = ow_redis_read_url(text, app->arena, &url);
    if (error) { /* the URL is not shown, since it may hold a password */
        ow_config_add_error(app->config, name, "the URL %s", error);
        return;
    }
    format_handshake(self, &url);
    /* A loop uses one connection at a time, but its previous connection may still be closing. */
    const ow_connection_pool_options options = {.limit = 2 * app->loop_count,
                                                .max_queued = app->loop_count,
                                                .section =
                                                    ow_component_get_section(&self->component),
                                                .wait_ms = OW_NO_TIMEOUT,
                                                .idle_ms = IDLE_TIMEOUT_MS,
                                                .max_age_ms = max_age_ms,
                                                .dns = ow_dns_get_options(app)};
    self->pool =
        ow_components_check_allocation(app, ow_connection_pool_new(url.host, url.port, &options));
}

static void configure_server(ow_component *component) {
    ow_redis_server *self = (ow_redis_server *)component;
    ow_components *app = component->app;
    read_url(self);
    self->max_pending =
        (size_t)ow_config_get_int(app->config, ow_component_get_setting_name(component, "queue"),
                                  10000, 1, INT32_MAX, "Maximum pending commands; more get 503");
    self->max_size =
        ow_config_get_size(app->config, ow_component_get_setting_name(component, "max_size"),
                           DEFAULT_MAX_SIZE, 1, "Maximum size of a command or a reply");
    self->max_size = OW_MIN(self->max_size, (size_t)1 << 30); /* hiredis counts in ints */
    self->read_timeout_ms =
        ow_config_get_ms(app->config, ow_component_get_setting_name(component, "silence_ms"), 30000,
                         "Read timeout while a reply is pending");
    self->pipelines = ow_components_check_allocation(
        app, ow_arena_alloc_aligned(app->arena, app->loop_count * sizeof *self->pipelines));
}

static bool init_loop(ow_component *component) {
    ow_redis_server *self = (ow_redis_server *)component;
    ow_redis_pipeline *pipeline = &self->pipelines[ow_current.loop->index];
    pipeline->server = self;
    ow_list_init(&pipeline->waiting);
    pipeline->pool_shard = ow_connection_pool_open_shard(self->pool);
    return pipeline->pool_shard != NULL;
}

static void close_loop(ow_component *component) {
    ow_redis_pipeline *pipeline =
        &((ow_redis_server *)component)->pipelines[ow_current.loop->index];
    ow_redis_disconnect(pipeline);
    if (pipeline->pool_shard)
        ow_connection_pool_close_shard(pipeline->pool_shard);
}

static void free_server(ow_component *component) {
    ow_redis_server *self = (ow_redis_server *)component;
    if (self->pool)
        ow_connection_pool_unref(self->pool);
}

static ow_resource_usage get_usage(const ow_component *component) {
    const ow_redis_server *self = (const ow_redis_server *)component;
    size_t pending_count = self->pending_count; /* briefly includes calls that are being rejected */
    return (ow_resource_usage){self->max_pending, ow_connection_pool_get_usage(self->pool).open,
                               OW_MIN(pending_count, self->max_pending)};
}

static const ow_usage_metrics metrics = {
    .read_usage = get_usage,
    .families = {{"outwait_redis_limit", "redis", "Maximum pending commands"},
                 {"outwait_redis_connections", "redis", "Connections that are open or opening"},
                 {"outwait_redis_pending", "redis", "Commands queued or awaiting a reply"}}};

ow_redis_server *ow_app_redis(ow_app *app, const char *name) {
    static const ow_component_kind kind = {"redis",    configure_server, init_loop,
                                           close_loop, free_server,      &metrics};
    return ow_app_add_component(app, &kind, name, sizeof(ow_redis_server), __func__);
}
