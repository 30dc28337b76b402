/* Components: the parts of an application that have settings and keep state on each loop, such as
 * the HTTP client and each database. The application runs their lifecycle through ow_component_kind
 * alone, so a program links only those that it declares. */
#pragma once

#include "async/scope.h"
#include "base/config/config.h"
#include "base/counter.h"

#include <outwait/app.h>

typedef struct ow_component ow_component;

/* The application state that components share. It outlives them. */
typedef struct ow_components {
    ow_config *config;
    ow_arena *arena;   /* for the main thread, until the loops run */
    size_t loop_count; /* set before `configure`; ow_current.loop->index is below it */
    ow_component *first;
} ow_components;

/* The first member of an ow_app, and the only part that the layers below app/ can access. */
typedef struct ow_app_base {
    ow_scope scope; /* current in `main`; owns all that is declared there */
    ow_components components;
} ow_app_base;

/* Whether `main_scope` is current; if not, reports a misuse of `caller`. Declarations are
 * restricted to `main` because the loops read them without a lock. */
bool ow_check_called_from_main(const ow_scope *main_scope, const char *caller);

/* The gauges that each component of one kind exports, with its name as the label's value. */
typedef struct ow_usage_metrics {
    /* Any thread, while the loops run. */
    ow_resource_usage (*read_usage)(const ow_component *component);
    /* One for each member of ow_resource_usage, in order. A NULL name ends the list early. */
    ow_metric_family families[4];
} ow_usage_metrics;

/* Lifecycle callbacks, in call order. Each runs outside any task, and may be NULL. */
typedef struct ow_component_kind {
    const char *section; /* of its settings: "redis" gives "redis.NAME.KEY" */
    /* On the main thread. Failures are recorded as configuration errors, and then no loop runs. */
    void (*configure)(ow_component *component);
    /* On each loop, before the start hooks. False for lack of memory. */
    bool (*init_loop)(ow_component *component);
    /* On each loop once its scopes have all been released, even if `init_loop` failed. A resource
     * that closes asynchronously must hold a reference to the loop. */
    void (*close_loop)(ow_component *component);
    /* On the main thread, after the loops have ended or failed to start. */
    void (*free)(ow_component *component);
    const ow_usage_metrics *metrics; /* or NULL */
} ow_component_kind;

/* The first member of a component's struct. */
struct ow_component {
    const ow_component_kind *kind;
    const char *name;
    ow_components *app;
    ow_component *next;
};

/* For the public function `caller`, in `main`: the application's component of this kind and name,
 * which is allocated as `size` zeroed bytes on first use. NULL if `app` is NULL, or after reporting
 * an error that keeps the application from starting. */
void *ow_app_add_component(ow_app *app, const ow_component_kind *kind, const char *name,
                           size_t size, const char *caller);

/* The full name of one of its settings. Never NULL. */
const char *ow_component_get_setting_name(const ow_component *component, const char *key);
/* "SECTION.NAME". */
const char *ow_component_get_section(const ow_component *component);
/* "SECTION.KEY", in the arena. Returns `key` and records the error if memory runs out. */
const char *ow_components_join_names(ow_components *components, const char *section,
                                     const char *key);

/* Returns `memory`. If that is NULL, the application will not start. */
void *ow_components_check_allocation(ow_components *components, const void *memory);

/* Whether `name` can be part of a setting's name. Records a configuration error if not. */
bool ow_components_check_name(ow_components *components, const char *section, const char *name);

/* For the application. */
void *ow_components_add(ow_components *components, const ow_component_kind *kind, const char *name,
                        size_t size);
void ow_components_configure(ow_components *components, size_t loop_count);
bool ow_components_init_loop(ow_components *components);
void ow_components_close_loop(ow_components *components);
void ow_components_free(ow_components *components);
