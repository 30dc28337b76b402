/* CORS, by the Fetch standard. The headers are added as the response is about to be sent, so that
 * a page can read an error too. */
#include "web/security/cors.h"

#include "web/pipeline/request.h"
#include "web/routing/service.h"
#include "web/security/csrf.h"

#include <outwait/cors.h>
#include <outwait/peer.h>

#define PREFLIGHT_MAX_AGE "600"

typedef struct ow_cors {
    ow_filter filter;
    ow_str origins; /* comma-separated */
    bool any_origin, credentials;
    const char *headers, *expose;
} cors_policy;

/* The value for Access-Control-Allow-Origin, or NULL. */
static const char *get_allowed_origin(const ow_request *req, const cors_policy *self) {
    if (self->any_origin)
        return "*";
    const char *origin = ow_header(req, "Origin");
    return origin && ow_origin_list_contains(self->origins, ow_str_of(origin)) ? origin : NULL;
}

static ow_status add_allow_origin_headers(ow_request *req, const cors_policy *self,
                                          const char *origin) {
    OW_TRY(ow_add_header(req, "Access-Control-Allow-Origin", origin));
    return self->credentials ? ow_add_header(req, "Access-Control-Allow-Credentials", "true")
                             : OW_OK;
}

static ow_status add_headers(ow_request *req, void *state) {
    const cors_policy *self = state;
    if (self != ow_cors_find_policy(req->action))
        return OW_OK;
    /* Also with no Origin, or a cache would serve that response to an allowed origin. */
    if (!self->any_origin)
        OW_TRY(ow_add_header(req, "Vary", "Origin"));
    const char *origin = get_allowed_origin(req, self);
    if (!origin)
        return OW_OK;
    OW_TRY(add_allow_origin_headers(req, self, origin));
    return self->expose ? ow_add_header(req, "Access-Control-Expose-Headers", self->expose) : OW_OK;
}

const cors_policy *ow_cors_find_policy(const ow_action *action) {
    for (size_t i = action->filter_count; i--;)
        if (action->filters[i].result_ready == add_headers)
            return action->filters[i].state;
    return NULL;
}

const char *ow_cors_get_preflight_method(const ow_request *req) {
    if (strcmp(req->exchange.request.method, "OPTIONS") != 0 || !ow_header(req, "Origin"))
        return NULL;
    return ow_header(req, "Access-Control-Request-Method");
}

ow_status ow_cors_handle_preflight(ow_request *req, const cors_policy *self) {
    OW_TRY(ow_add_header(req, "Vary",
                         "Origin, Access-Control-Request-Method, Access-Control-Request-Headers"));
    const char *origin = get_allowed_origin(req, self);
    if (!origin)
        return ow_reject(req, 403, "that origin's pages may not call this route");
    OW_TRY(add_allow_origin_headers(req, self, origin));
    OW_TRY(ow_add_header(req, "Access-Control-Allow-Methods", ow_cors_get_preflight_method(req)));
    const char *headers =
        self->headers ? self->headers : ow_header(req, "Access-Control-Request-Headers");
    if (headers)
        OW_TRY(ow_add_header(req, "Access-Control-Allow-Headers", headers));
    return ow_add_header(req, "Access-Control-Max-Age", PREFLIGHT_MAX_AGE);
}

/* A form is posted with the user's cookies or certificate and with no preflight, whatever the
 * policy says. */
bool ow_cors_is_trusted(const ow_request *req) {
    const cors_policy *self = ow_cors_find_policy(req->action);
    return self && get_allowed_origin(req, self) &&
           (self->credentials || (!ow_header(req, "Cookie") && !ow_client_certificate(req)));
}

static const char *read_header_names(ow_config *config, const char *option, const char *names) {
    ow_str list = ow_str_or_empty(names);
    for (ow_str name; ow_header_take_element(&list, &name);)
        if (!ow_is_token(name))
            ow_config_add_error(config, NULL, "ow_cors: \"%.*s\" in .%s is not a header's name",
                                OW_STR_ARGS(name), option);
    return names ? ow_format("%s", names) : NULL;
}

const ow_filter *ow_cors_with(ow_app *app, const ow_cors_options *options) {
    ow_web_service *web_service = ow_app_get_web_service(app, "ow_cors");
    cors_policy *self = web_service ? ow_alloc(1, sizeof *self) : NULL;
    if (!self)
        return NULL;
    self->filter = (ow_filter){.result_ready = add_headers, .state = self};
    if (!options || (!options->origins && !options->setting)) {
        ow_config_add_error(web_service->config, NULL, "ow_cors needs .origins or .setting");
        return &self->filter;
    }
    const char *origins = options->origins ? options->origins : "";
    if (options->setting)
        origins = ow_config_get_string(web_service->config, options->setting, origins,
                                       "Comma-separated origins that CORS allows, or *");
    self->any_origin = ow_str_equal(ow_str_trim(ow_str_of(origins)), OW_STR("*"));
    if (!self->any_origin)
        self->origins = ow_origin_list_parse(web_service, options->setting, origins);
    else if (options->credentials)
        ow_config_add_error(web_service->config, options->setting,
                            "CORS with credentials must name its origins: \"*\" would let any site "
                            "act as the user");
    self->credentials = options->credentials;
    self->headers = read_header_names(web_service->config, "headers", options->headers);
    self->expose = read_header_names(web_service->config, "expose", options->expose);
    return &self->filter;
}
