/* The web service: the routes and web settings, and the ow_service that the server passes each
 * request to. */
#pragma once

#include "base/config/config.h"
#include "runtime/component.h"
#include "server/exchange.h"
#include "web/pages/views.h"
#include "web/pipeline/observer.h"
#include "web/pipeline/proxies.h"
#include "web/routing/controller.h"
#include "web/routing/router.h"
#include "web/uploads/upload.h"

typedef struct ow_web_service {
    ow_service service;
    ow_scope *scope; /* current in `main`; owns everything declared */
    ow_config *config;
    ow_controller root;
    ow_route_node routes;
    ow_action *actions, **last_action;
    size_t action_count;
    ow_action not_found;
    ow_action preflight; /* for CORS; runs no filter, since a preflight has no credentials */
    ow_views views;
    size_t max_body; /* the default, if neither a route nor its controllers set one */
    ow_upload_options uploads;
    const struct ow_session_settings *sessions; /* NULL unless sessions are enabled */
    struct ow_openapi_document *documents;
    ow_request_observer *observers;
    bool sends_request_id; /* in every response, and not only with a failure */
    ow_proxies proxies;
    ow_str public_origin;   /* empty unless it is configured */
    ow_str trusted_origins; /* comma-separated */
} ow_web_service;

/* Before the loops run. Errors are recorded in `config`. */
void ow_web_service_init(ow_web_service *web_service, ow_scope *scope, ow_config *config);
void ow_web_service_configure(ow_web_service *web_service);

/* As ow_check_called_from_main. */
bool ow_web_service_check_declaring(const ow_web_service *web_service, const char *caller);

/* Makes `web_service` the service that ow_app_get_web_service returns for the owner of
 * `components`. */
void ow_web_service_register(ow_web_service *web_service, ow_components *components);

/* The web service of `app`; or NULL if `caller` may not make declarations at this point. */
ow_web_service *ow_app_get_web_service(ow_app *app, const char *caller);
