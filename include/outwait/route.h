/* Routes, and controllers that group them. Declare them in `main`.
 *
 * `where` is the application or a controller. ow_app_run reports any invalid declaration. */
#ifndef OUTWAIT_ROUTE_H
#define OUTWAIT_ROUTE_H

#include <outwait/filter.h>
#include <outwait/model.h>

typedef struct ow_app ow_app;
typedef struct ow_controller ow_controller;

/* An action, or one handler of a pair. It runs in the request's scope. */
typedef ow_status ow_handler(ow_request *req);

/* A timeout of 0 ms, for options structs, in which 0 means the default. */
#define OW_ZERO_TIMEOUT (-2)

/* Options shared by a controller's routes. An unset member is inherited from the enclosing
 * controller, and ultimately from the settings. */
typedef struct ow_controller_options {
    int64_t timeout_ms;              /* from the request's arrival; may be OW_NO_TIMEOUT */
    size_t max_body;                 /* bytes */
    void *state;                     /* for ow_state; shared by all loops and pool threads */
    const ow_filter *const *filters; /* from ow_filters; run inside the enclosing filters */
} ow_controller_options;

/* Creates a controller: a group of routes under `prefix`, which may have parameters.
 *     ow_controller *users = ow_controller_new(app, "/users", .filters = ow_filters(&auth)); */
#define ow_controller_new(where, prefix, ...)                                                      \
    ow_controller_new_with(OW_WHERE_(where), prefix, &(ow_controller_options){__VA_ARGS__})
OW_API ow_controller *ow_controller_new_with(ow_controller *parent, const char *prefix,
                                             const ow_controller_options *options);

/* Adds a copy of the filter to every route under `where`, whether declared earlier or later.
 * Application filters also run for requests that match no route. */
#define ow_use(where, ...) ow_use_in(OW_WHERE_(where), __VA_ARGS__)
OW_API void ow_use_in(ow_controller *controller, const ow_filter *filter);

typedef struct ow_route_options {
    int64_t timeout_ms; /* these four as for a controller */
    size_t max_body;
    void *state;
    const ow_filter *const *filters;
    bool blocking;         /* the action runs on the thread pool (blocking.h), and may block */
    bool cross_site;       /* disables the CSRF check, which gives cross-site posts a 403 */
    bool stream_body;      /* the action starts before the body arrives, and calls ow_read */
    const ow_model *model; /* bound before the action runs; must live as long as the application */
    const char *summary;   /* for the OpenAPI document */
} ow_route_options;

/* Routes requests to `handler`, which runs as a coroutine. `pattern` is an optional method and a
 * path, in which `{name}` matches one segment and a final `{name...}` matches the rest. A literal
 * segment takes precedence over a parameter. GET also serves HEAD. In a controller, "/" matches the
 * prefix.
 *     ow_route(app, "GET /products/{id}", get_product, .timeout_ms = 2000); */
#define ow_route(where, pattern, handler, ...)                                                     \
    ow_route_with(OW_WHERE_(where), pattern, handler, &(ow_route_options){__VA_ARGS__})
OW_API void ow_route_with(ow_controller *controller, const char *pattern, ow_handler *handler,
                          const ow_route_options *options);

/* Routes requests to a pair (see pair.h): `start` begins operations, and `completed` responds. */
#define ow_route_pair(where, pattern, start, completed, ...)                                       \
    ow_route_pair_with(OW_WHERE_(where), pattern, start, completed,                                \
                       &(ow_route_options){__VA_ARGS__})
OW_API void ow_route_pair_with(ow_controller *controller, const char *pattern, ow_handler *start,
                               ow_handler *completed, const ow_route_options *options);

/* Returns the innermost `state` of the request's route and controllers, or NULL. */
OW_API void *ow_state(const ow_request *req);

typedef struct ow_openapi_options {
    const char *title;   /* "API" by default */
    const char *version; /* of the API; "0" by default */
} ow_openapi_options;

/* Serves at `path` an OpenAPI 3.1 document of all the application's routes and their models.
 *     ow_openapi(app, "/openapi.json", .title = "Shop", .version = "1.2"); */
#define ow_openapi(where, path, ...)                                                               \
    ow_openapi_with(OW_WHERE_(where), path, &(ow_openapi_options){__VA_ARGS__})
OW_API void ow_openapi_with(ow_controller *controller, const char *path,
                            const ow_openapi_options *options);

/* Returns the root controller, which encloses all others. */
OW_API ow_controller *ow_app_controller(ow_app *app);

#ifndef __cplusplus
static inline ow_controller *ow_controller_same_(ow_controller *controller) {
    return controller;
}
#define OW_WHERE_(x)                                                                               \
    _Generic((x), ow_app *: ow_app_controller, ow_controller *: ow_controller_same_)(x)
#endif

#endif
