/* The web service's ow_service callbacks: they create each request and route it to an action. */
#include "web/routing/service.h"

#include "format/form/urlencoded.h"
#include "web/binding/openapi.h"
#include "web/pipeline/request.h"
#include "web/security/cors.h"
#include "web/security/csrf.h"
#include "web/streams/reader.h"

static ow_exchange *open_request(const ow_service *) {
    ow_request *req =
        ow_scope_new(sizeof *req, &ow_request_scope_kind, &ow_current.loop->root_scope);
    if (!req)
        return NULL;
    ow_counter_add(&ow_current.loop->request_count, 1);
    req->exchange.active_scope = &req->exchange.scope;
    req->exchange.response.status = 204; /* unless a response is set */
    return &req->exchange;
}

static ow_status decode_params(ow_request *req, const ow_route_match *match, size_t count) {
    req->params = ow_arena_alloc(match->arena, count * sizeof *req->params);
    for (size_t i = 0; req->params && i < count; i++) {
        req->params[i] = ow_percent_decode(match->arena, match->values[i], false);
        if (!req->params[i].data)
            return OW_NO_MEMORY;
        /* An encoded slash can hide a dot segment from the check on the whole path. */
        if (memchr(req->params[i].data, '\0', req->params[i].len) ||
            ow_has_dot_segment(req->params[i]))
            return OW_BAD_INPUT;
    }
    return req->params ? OW_OK : OW_NO_MEMORY;
}

static const ow_route_entry *find_route(const ow_web_service *web_service, ow_request *req,
                                        ow_route_match *match, ow_buf *allowed) {
    match->method = req->exchange.request.method;
    match->arena = ow_request_get_arena(req);
    match->allowed_methods = allowed;
    return ow_router_find(&web_service->routes, req->exchange.request.target, match);
}

/* The CORS policy of the route that a preflight asks about, or NULL. */
static const struct ow_cors *find_preflight_policy(const ow_web_service *web_service,
                                                   ow_request *req) {
    const char *method = ow_cors_get_preflight_method(req);
    if (!method)
        return NULL;
    ow_route_match match = {.method = method, .arena = ow_request_get_arena(req)};
    const ow_route_entry *route =
        ow_router_find(&web_service->routes, req->exchange.request.target, &match);
    return route ? ow_cors_find_policy(route->action) : NULL;
}

static ow_status handle_preflight(ow_request *req) {
    const struct ow_cors *policy = find_preflight_policy(req->action->options.web_service, req);
    return policy ? ow_cors_handle_preflight(req, policy) : OW_NO_MEMORY;
}

static ow_body_policy route_request(const ow_service *service, ow_exchange *exchange) {
    const ow_web_service *web_service = (const ow_web_service *)service;
    ow_request *req = (ow_request *)exchange;
    ow_route_match match;
    const ow_route_entry *route = find_route(web_service, req, &match, NULL);
    if (match.out_of_memory)
        req->routing_status = OW_NO_MEMORY;
    else if (route && route->param_count)
        req->routing_status = decode_params(req, &match, route->param_count) & INT8_MAX;

    bool routed = route && !req->routing_status;
    req->action = routed ? route->action : &web_service->not_found;
    if (exchange->request.method[0] == 'O' && find_preflight_policy(web_service, req))
        req->action = &web_service->preflight;
    exchange->scope.name = routed ? route->pattern : "";
    exchange->deadline = ow_request_clamp_deadline(
        req, ow_time_after(exchange->arrived_at, req->action->options.timeout_ms));
    ow_observers_notify_routed(req);
    size_t max_body = req->action->options.max_body;
    return (ow_body_policy){.max_body = max_body ? max_body : web_service->max_body,
                            .accepts_body = routed,
                            .bypasses_admission = req->action->bypasses_admission};
}

static bool expect_body(ow_exchange *exchange, uint64_t length, ow_body_policy *policy) {
    if (((ow_request *)exchange)->action->stream_body)
        return ow_stream_reader_expect_body(exchange, policy);
    return ow_upload_expect_body(exchange, length, policy);
}

static const ow_route_cost *get_cost(const ow_exchange *exchange) {
    const ow_action *action = ((const ow_request *)exchange)->action;
    return action->bypasses_admission ? NULL : &action->cost;
}

/* For a head rejected before routing, only the method is kept: the target may still include its
 * query, and the headers may be incomplete. */
static void on_rejected(const ow_service *service, ow_exchange *exchange, int status) {
    ow_request *req = (ow_request *)exchange;
    if (!req->action) {
        const char *method = exchange->request.method;
        exchange->request = (ow_message){.method = method ? method : "", .target = OW_STR("")};
        exchange->scope.name = "";
        req->action = &((const ow_web_service *)service)->not_found;
    }
    exchange->response.status = status;
    ow_observers_notify_finished(req);
}

static ow_status handle_unrouted(ow_request *req) {
    if (req->routing_status == OW_BAD_INPUT)
        return ow_reject(req, 400, "the path holds a NUL, or a . or .. segment");
    OW_TRY(req->routing_status);
    const ow_message *request = &req->exchange.request;
    if (ow_str_equal(request->target, OW_STR("*")))
        return OW_OK;
    ow_route_match match;
    ow_buf methods = {0};
    (void)find_route(req->action->options.web_service, req, &match, &methods);
    ow_str allowed = ow_buf_finish(&methods, ow_request_get_arena(req));
    if (allowed.data && !allowed.len)
        return OW_NOT_FOUND;
    if (!allowed.data || !ow_request_add_header(req, OW_STR("Allow"), allowed))
        return OW_NO_MEMORY;
    if (!strcmp(request->method, "OPTIONS"))
        return OW_OK;
    return ow_reject(req, 405, "this path allows %s", allowed.data);
}

void ow_web_service_init(ow_web_service *web_service, ow_scope *scope, ow_config *config) {
    *web_service = (ow_web_service){
        .service = {open_request, route_request, ow_pipeline_start, expect_body, get_cost,
                    ow_pipeline_reject, on_rejected},
        .scope = scope,
        .config = config,
        .root = {.web_service = web_service, .prefix = ""},
        .actions = &web_service->not_found,
        .last_action = &web_service->preflight.next,
        .preflight = {.options = {.web_service = web_service, .timeout_ms = OW_DEFAULT_TIMEOUT_MS},
                      .handler = handle_preflight},
        .not_found = {.next = &web_service->preflight,
                      .options = {.web_service = web_service, .parent = &web_service->root},
                      .handler = handle_unrouted},
    };
}

bool ow_web_service_check_declaring(const ow_web_service *web_service, const char *caller) {
    return ow_check_called_from_main(web_service->scope, caller);
}

void ow_web_service_configure(ow_web_service *web_service) {
    web_service->root.timeout_ms =
        ow_config_get_ms(web_service->config, "server.timeout_ms", OW_DEFAULT_TIMEOUT_MS,
                         "Deadline of a request, from its arrival");
    web_service->max_body = ow_config_get_size(web_service->config, "server.max_body",
                                               (size_t)16 * 1024 * 1024, 0, "Largest request body");
    ow_upload_configure(&web_service->uploads, web_service->config, web_service->max_body);
    ow_csrf_configure(web_service);
    ow_proxies_configure(&web_service->proxies, web_service->config, web_service->scope->arena);
    ow_views_configure(web_service);
    for (ow_action *action = web_service->actions; action; action = action->next) {
        action->index = web_service->action_count++;
        ow_action_resolve(action);
    }
    ow_openapi_configure(web_service);
}

/* The component through which web/ finds the web service of an ow_app, whose layout it does not
 * know. */
typedef struct {
    ow_component component;
    ow_web_service *web_service;
} web_service_component;

static const ow_component_kind component_kind = {.section = "web"};

void ow_web_service_register(ow_web_service *web_service, ow_components *components) {
    web_service_component *self =
        ow_components_add(components, &component_kind, "site", sizeof *self);
    if (self)
        self->web_service = web_service;
}

ow_web_service *ow_app_get_web_service(ow_app *app, const char *caller) {
    const web_service_component *self =
        ow_app_add_component(app, &component_kind, "site", sizeof *self, caller);
    return self ? self->web_service : NULL;
}
