/* Cross-site request forgery, detected without a token. Browsers report a request's origin in
 * headers that a page cannot set. A request with neither header is not a browser's, and so carries
 * no one else's cookies. A sibling subdomain counts as another site. */
#include "web/security/csrf.h"

#include "client/url.h"
#include "web/routing/service.h"
#include "web/security/cookie.h"
#include "web/security/cors.h"

#include <outwait/peer.h>

/* The origin of `url` as a browser writes it in Origin; or empty, after recording the error. */
static ow_str read_origin(ow_web_service *web_service, const char *setting, ow_str url) {
    ow_origin origin;
    ow_str rest = {0};
    const char *error = ow_url_split(url, web_service->scope->arena, &origin, &rest).reason;
    if (!error && rest.len && !ow_str_equal(rest, OW_STR("/")))
        error = "must have no path, as in https://example.com";
    if (!error)
        return origin.text;
    ow_config_add_error(web_service->config, setting, "\"%.*s\" %s", OW_STR_ARGS(url), error);
    return OW_STR("");
}

ow_str ow_origin_list_parse(ow_web_service *web_service, const char *setting, const char *urls) {
    ow_buf origins = {0};
    for (ow_str list = ow_str_of(urls), element; ow_header_take_element(&list, &element);) {
        ow_buf_add(&origins, read_origin(web_service, setting, element));
        ow_buf_add_char(&origins, ',');
    }
    ow_str list = ow_buf_finish(&origins, web_service->scope->arena);
    if (!list.data)
        ow_fail_current_scope(OW_NO_MEMORY, "no memory for a list of origins");
    return list;
}

void ow_csrf_configure(ow_web_service *web_service) {
    const char *url =
        ow_config_get_string(web_service->config, "server.public_url", "",
                             "The origin that browsers use, such as https://example.com");
    web_service->public_origin =
        *url ? read_origin(web_service, "server.public_url", ow_str_of(url)) : OW_STR("");

    web_service->trusted_origins = ow_origin_list_parse(
        web_service, "server.trusted_origins",
        ow_config_get_string(web_service->config, "server.trusted_origins", "",
                             "Comma-separated origins exempt from the CSRF check"));
}

bool ow_origin_list_contains(ow_str list, ow_str origin) {
    for (ow_str element; ow_header_take_element(&list, &element);)
        if (ow_str_equal_nocase(element, origin))
            return true;
    return false;
}

static bool is_own_origin(ow_request *req, const ow_web_service *web_service, ow_str origin) {
    if (web_service->public_origin.len && ow_str_equal_nocase(origin, web_service->public_origin))
        return true;
    /* An http origin never matches a request over TLS. An https origin may match a plaintext
     * request, which may have passed through an unknown proxy. */
    bool secure = ow_str_starts_with_nocase(origin, OW_STR("https://"));
    if (!secure &&
        (!ow_str_starts_with_nocase(origin, OW_STR("http://")) || ow_request_uses_tls(req)))
        return false;
    ow_str authority = ow_str_skip(origin, secure ? sizeof "https://" - 1 : sizeof "http://" - 1);
    return authority.len && ow_str_equal_nocase(authority, ow_str_of(ow_host(req)));
}

static bool is_trusted_origin(ow_request *req, const ow_web_service *web_service) {
    const char *fetch_site = ow_header(req, "Sec-Fetch-Site"), *origin = ow_header(req, "Origin");
    if (origin && ow_origin_list_contains(web_service->trusted_origins, ow_str_of(origin)))
        return true;
    if (fetch_site) /* "none" is user-initiated, such as a bookmark */
        return !strcmp(fetch_site, "same-origin") || !strcmp(fetch_site, "none");
    /* Browsers send Sec-Fetch-Site only to https and to localhost. */
    return !origin || is_own_origin(req, web_service, ow_str_of(origin));
}

ow_status ow_csrf_check_origin(ow_request *req) {
    const ow_action *action = req->action;
    if (action->cross_site || !action->route ||
        is_trusted_origin(req, action->options.web_service) || ow_cors_is_trusted(req))
        return OW_OK;
    return ow_reject(req, 403, "another site's page may not send this request");
}

ow_status ow_csrf_check(ow_request *req) {
    return ow_method_is_safe(req->exchange.request.method) ? OW_OK : ow_csrf_check_origin(req);
}
