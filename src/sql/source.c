/* Declaring databases and engines, and matching them by URL. Both are components, so the order of
 * the declarations does not matter. */
#include "sql/internal.h"

constexpr size_t DEFAULT_RESULT_LIMIT = 64 << 20;

typedef struct {
    ow_component component;
    const ow_sql_driver *driver;
} registration;

static const ow_component_kind registration_kind = {.section = "engine"};

void ow_sql_register_driver(ow_app *app, const ow_sql_driver *driver, const char *caller) {
    registration *self =
        ow_app_add_component(app, &registration_kind, driver->name, sizeof *self, caller);
    if (self)
        self->driver = driver;
}

/* NULL if `component` is not a registration. */
static const ow_sql_driver *get_driver(const ow_component *component) {
    return component->kind == &registration_kind ? ((const registration *)component)->driver : NULL;
}

static bool accepts_url(const ow_sql_driver *driver, const char *url) {
    for (const char *const *prefix = driver->url_prefixes; *prefix; prefix++)
        if (ow_cstr_starts_with(url, *prefix))
            return true;
    return false;
}

static const ow_sql_driver *find_driver(const ow_components *app, const char *url) {
    for (const ow_component *each = app->first; each; each = each->next) {
        const ow_sql_driver *driver = get_driver(each);
        if (driver && accepts_url(driver, url))
            return driver;
    }
    return NULL;
}

static const char *find_test_url(const ow_components *app) {
    for (const ow_component *each = app->first; each; each = each->next) {
        const ow_sql_driver *driver = get_driver(each);
        if (driver && driver->test_url)
            return driver->test_url;
    }
    return NULL;
}

const char *ow_sql_get_setting_name(const ow_sql_setup *setup, const char *key) {
    return ow_component_get_setting_name(setup->component, key);
}

static void configure_source(ow_component *component) {
    ow_sql_source *self = (ow_sql_source *)component;
    ow_components *app = component->app;
    ow_sql_setup setup = {.component = component,
                          .config = app->config,
                          .arena = app->arena,
                          .name = component->name,
                          .loop_count = app->loop_count};
    setup.url =
        ow_config_get_string(app->config, ow_sql_get_setting_name(&setup, "url"),
                             ow_config_is_for_test(app->config) ? find_test_url(app) : NULL,
                             "Database URL: sqlite:PATH, sqlite::memory: or postgresql://...");
    self->result_limit = ow_config_get_size(
        app->config, ow_sql_get_setting_name(&setup, "result_limit"), DEFAULT_RESULT_LIMIT, 1,
        "Maximum memory for one statement's result rows");
    self->pins = ow_components_check_allocation(
        app, ow_arena_alloc(app->arena, app->loop_count * sizeof(ow_list)));
    self->driver = find_driver(app, setup.url);
    if (self->driver)
        self->engine = self->driver->open(&setup);
    else
        ow_sql_report_missing_driver(&setup);
}

static bool init_loop(ow_component *component) {
    ow_sql_source *self = (ow_sql_source *)component;
    ow_list_init(&self->pins[ow_current.loop->index]);
    return !self->driver->init_loop || self->driver->init_loop(self->engine);
}

static void close_loop(ow_component *component) {
    ow_sql_source *self = (ow_sql_source *)component;
    if (self->driver->close_loop)
        self->driver->close_loop(self->engine);
}

static void free_source(ow_component *component) {
    ow_sql_source *self = (ow_sql_source *)component;
    if (self->engine)
        self->driver->free(self->engine);
}

static ow_resource_usage get_usage(const ow_component *component) {
    const ow_sql_source *self = (const ow_sql_source *)component;
    return self->driver->get_usage(self->engine);
}

static const ow_usage_metrics metrics = {
    .read_usage = get_usage,
    .families = {
        {"outwait_database_limit", "database", "Maximum connections, or SQLite threads"},
        {"outwait_database_connections", "database", "Open connections, or SQLite threads"},
        {"outwait_database_busy", "database", "Connections, or SQLite threads, in use"},
        {"outwait_database_waiting", "database", "Statements waiting for a connection"}}};

ow_database *ow_app_database(ow_app *app, const char *name) {
    static const ow_component_kind kind = {"database", configure_source, init_loop,
                                           close_loop, free_source,      &metrics};
    ow_sql_source *self = ow_app_add_component(app, &kind, name, sizeof *self, __func__);
    if (!self)
        return NULL;
    self->database.source = self;
    return &self->database;
}
