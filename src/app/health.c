/* Liveness and readiness. Their actions belong to no controller and are not in the web service's
 * `actions`, so no filter runs around them and no OpenAPI document has them. */
#include "app/app.h"

#include <outwait/response.h>
#include <outwait/task.h>

typedef struct ow_ready_check {
    struct ow_ready_check *next;
    const char *name;
    ow_task_fn *run;
    void *arg;
} ready_check;

void ow_app_ready_check(ow_app *app, const char *name, ow_task_fn *check, void *arg) {
    if (!app || !ow_web_service_check_declaring(&app->web_service, __func__))
        return;
    if (!name || !check) {
        ow_config_add_error(app->config, NULL, "ow_app_ready_check needs a name and a check");
        return;
    }
    ready_check **last = &app->health.checks;
    while (*last)
        last = &(*last)->next;
    if ((*last = ow_alloc(1, sizeof **last))) {
        **last = (ready_check){.name = ow_format("%s", name), .run = check, .arg = arg};
        app->health.check_count++;
    }
}

static ow_status send_health_response(ow_request *req, int status, const char *text) {
    OW_TRY(ow_add_header(req, "Cache-Control", "no-store"));
    return ow_send_text(req, text, .status = status);
}

static ow_status handle_liveness(ow_request *req) {
    return send_health_response(req, 200, "ok\n");
}

static ow_status run_check(void *arg) {
    const ready_check *check = arg;
    return check->run(check->arg);
}

/* Adds a line to `*failures` for each check that fails. */
static ow_status run_checks(const ow_health *health, const char **failures) {
    ow_future **futures = ow_alloc(health->check_count, sizeof(ow_future *));
    if (!futures)
        return OW_NO_MEMORY;
    ow_future **future = futures;
    for (const ready_check *check = health->checks; check; check = check->next)
        *future++ = ow_timeout(ow_spawn(run_check, check), health->timeout_ms);
    OW_TRY(ow_await_settled_of(futures, health->check_count));
    future = futures;
    for (const ready_check *check = health->checks; check; check = check->next, future++) {
        if (ow_result_status(*future) == OW_OK)
            continue;
        ow_log_warn("not ready", ow_field("check", check->name),
                    ow_field("error", ow_result_error(*future)));
        if (!(*failures = ow_format("%sfailed: %s\n", *failures, check->name)))
            return OW_NO_MEMORY;
    }
    return OW_OK;
}

static ow_status handle_readiness(ow_request *req) {
    ow_app *app = ow_state(req);
    const char *failures = "";
    if (app->health.checks && !atomic_load(&app->server.is_shutting_down))
        OW_TRY(run_checks(&app->health, &failures));
    if (atomic_load(&app->server.is_shutting_down))
        return send_health_response(req, 503, "stopping\n");
    return *failures ? send_health_response(req, 503, failures)
                     : send_health_response(req, 200, "ok\n");
}

/* A route that matches `path` only through a parameter does not count. */
static bool is_path_routed(ow_web_service *web_service, const char *path) {
    ow_route_match match = {.method = "GET", .arena = web_service->scope->arena};
    const ow_route_entry *route = ow_router_find(&web_service->routes, ow_str_of(path), &match);
    return route && !route->param_count;
}

static void add_endpoint(ow_app *app, const char *setting, const char *fallback, const char *help,
                         ow_handler *handler) {
    ow_web_service *web_service = &app->web_service;
    const char *path = ow_config_get_string(app->config, setting, fallback, help);
    if (!strcmp(path, "off") || is_path_routed(web_service, path))
        return;
    const char *pattern = ow_format("GET %s", path), *error = NULL, *conflicting_pattern = NULL;
    ow_action *action = ow_alloc(1, sizeof *action);
    if (!pattern || !action)
        return;
    ow_route_entry *route = ow_router_add(&web_service->routes, web_service->scope->arena, pattern,
                                          &error, &conflicting_pattern);
    if (!route || route->param_count) {
        ow_config_add_error(app->config, setting, "\"%s\" must be a plain path such as %s, or off",
                            path, fallback);
        return;
    }
    *action = (ow_action){
        .route = route,
        .options = {.web_service = web_service, .timeout_ms = OW_DEFAULT_TIMEOUT_MS, .state = app},
        .handler = handler,
        .bypasses_admission = true};
    route->action = action;
}

void ow_health_configure(ow_app *app) {
    add_endpoint(app, "health.live_path", "/healthz",
                 "Liveness path: 200 while the server runs; or off", handle_liveness);
    add_endpoint(app, "health.ready_path", "/readyz",
                 "Readiness path: 200 while the server can take requests; or off",
                 handle_readiness);
    app->health.timeout_ms =
        ow_config_get_ms(app->config, "health.timeout_ms", 900, "Timeout of each readiness check");
}
