/* The PostgreSQL driver: its settings, its connection pool, and its ow_sql_driver. */
#include "drivers/postgres/session.h"

#include <stdlib.h>

typedef struct engine {
    ow_pg_target target;
    ow_connection_pool *pool;
    size_t loop_count;
    ow_pg_shard shards[];
} engine;

static ow_pg_shard *get_shard(engine *self) {
    return &self->shards[ow_current.loop->index];
}

static ow_connection_pool_options read_pool_options(const ow_sql_setup *setup) {
    ow_config *config = setup->config;
    ow_connection_pool_options options = {.dns = ow_dns_get_options(setup->component->app),
                                          .section = ow_component_get_section(setup->component),
                                          .transport = &ow_pg_transport};
    options.limit =
        (size_t)ow_config_get_int(config, ow_sql_get_setting_name(setup, "limit"), 16, 1, INT32_MAX,
                                  "Maximum connections, across all loops");
    options.max_queued =
        (size_t)ow_config_get_int(config, ow_sql_get_setting_name(setup, "queue"), 1000, 0,
                                  INT32_MAX, "Maximum statements waiting for a connection");
    options.wait_ms = ow_config_get_ms(config, ow_sql_get_setting_name(setup, "wait_ms"), 5000,
                                       "Timeout for a statement waiting for a connection");
    options.idle_ms = ow_config_get_ms(config, ow_sql_get_setting_name(setup, "idle_ms"), 300000,
                                       "Idle timeout of a pooled connection");
    options.max_age_ms = ow_config_get_ms(config, ow_sql_get_setting_name(setup, "max_age_ms"),
                                          1800000, "Maximum age at which a connection is reused");
    return options;
}

static void free_engine(void *memory) {
    engine *self = memory;
    if (self->pool)
        ow_connection_pool_unref(self->pool);
    for (size_t i = 0; i < self->loop_count; i++)
        ow_pg_catalog_free(&self->shards[i].catalog);
    ow_pg_target_free(&self->target);
    free(self);
}

static void *open_engine(const ow_sql_setup *setup) {
    ow_connection_pool_options options = read_pool_options(setup);
    engine *self = calloc(1, sizeof *self + setup->loop_count * sizeof(ow_pg_shard));
    const char *error = self ? ow_pg_target_read(&self->target, setup->url, setup->arena) : NULL;
    if (self && !error) {
        const ow_connection_pool_host *hosts = self->target.hosts;
        self->loop_count = setup->loop_count;
        for (size_t i = 0; i < setup->loop_count; i++) {
            self->shards[i].database_name = setup->name;
            self->shards[i].wait_ms = options.wait_ms;
        }
        options.context = &self->target;
        options.fallback_hosts = hosts + 1;
        options.fallback_host_count = (uint8_t)(self->target.host_count - 1);
        self->pool = ow_connection_pool_new(hosts->name, hosts->port, &options);
        if (self->pool)
            return self;
    }
    ow_config_add_error(setup->config, ow_sql_get_setting_name(setup, "url"), "%s",
                        error ? error : ow_status_message(OW_NO_MEMORY));
    if (self)
        free_engine(self);
    return NULL;
}

static ow_resource_usage get_usage(void *self) {
    return ow_connection_pool_get_usage(((engine *)self)->pool);
}

static bool init_loop(void *self) {
    get_shard(self)->pool_shard = ow_connection_pool_open_shard(((engine *)self)->pool);
    return get_shard(self)->pool_shard != NULL;
}

static void close_loop(void *self) {
    if (get_shard(self)->pool_shard)
        ow_connection_pool_close_shard(get_shard(self)->pool_shard);
}

static void start_operation(ow_sql_operation *operation) {
    ow_pg_shard *shard = get_shard(operation->engine);
    ow_pg_query *query = ow_pg_query_new(operation, &shard->catalog);
    if (query)
        ow_pg_dispatch(shard, query);
    else
        ow_sql_operation_complete(operation);
}

static void resume_operation(ow_sql_operation *operation, bool is_needed) {
    ow_pg_session_resume(operation->state, is_needed);
}

static bool cancel_operation(ow_sql_operation *operation) {
    return ow_pg_session_cancel(operation->state);
}

void ow_app_postgres(ow_app *app) {
    static const char *const url_prefixes[] = {"postgresql://", "postgres://", NULL};
    static const ow_sql_driver driver = {.name = "postgres",
                                         .system_name = "postgresql",
                                         .url_prefixes = url_prefixes,
                                         .state_size = sizeof(ow_pg_query),
                                         .reads_may_write = true,
                                         .open = open_engine,
                                         .init_loop = init_loop,
                                         .close_loop = close_loop,
                                         .free = free_engine,
                                         .get_usage = get_usage,
                                         .start = start_operation,
                                         .resume = resume_operation,
                                         .cancel = cancel_operation,
                                         .unpin = ow_pg_session_unpin};
    ow_sql_register_driver(app, &driver, __func__);
}
