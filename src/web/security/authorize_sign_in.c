/* The built-in filter for a signed-in session. */
#include "web/pipeline/request.h"
#include "web/routing/service.h"

#include <outwait/session.h>

/* Percent-encoded, the URL still fits the 8 KB that proxies allow for a request line. */
enum { MAX_RETURN_URL_LENGTH = 2000 };

/* The URL to return to after sign-in, or NULL. Only for GET, since the browser returns with a
 * GET. */
static const char *get_return_url(const ow_request *req) {
    const char *path = ow_path(req);
    ow_str query = req->exchange.query;
    if (strcmp(ow_method(req), "GET") != 0 || path[0] != '/' || ow_is_one_of(path[1], "/\\") ||
        strlen(path) + query.len > MAX_RETURN_URL_LENGTH)
        return NULL;
    return query.len ? ow_format("%s?%.*s", path, OW_STR_ARGS(query)) : path;
}

/* A route with parameters that happens to match the path is not the sign-in page. */
static bool is_sign_in_page(const ow_request *req, const char *sign_in_path) {
    const ow_route_entry *route = req->action->route;
    return (!route || !route->param_count) && !strcmp(ow_path(req), sign_in_path);
}

static ow_status authorize_request(ow_request *req, void *state) {
    const char *sign_in_path = state;
    if (ow_user(req) || is_sign_in_page(req, sign_in_path))
        return OW_OK;
    if (!ow_wants_page(req)) {
        OW_TRY(ow_add_header(req, "WWW-Authenticate", "Cookie"));
        return ow_reject(req, 401, "this needs a signed-in session");
    }
    const char *return_url = get_return_url(req);
    if (!return_url)
        return ow_redirect(req, sign_in_path);
    const char *target = ow_format("%s?return_to={}", sign_in_path);
    return ow_redirect(req, ow_url(target, return_url));
}

const ow_filter *ow_require_sign_in(ow_app *app, const char *sign_in_path) {
    ow_web_service *web_service = ow_app_get_web_service(app, __func__);
    ow_filter *filter = web_service ? ow_alloc(1, sizeof *filter) : NULL;
    if (!filter)
        return NULL;
    ow_app_sessions(app);
    const char *path = sign_in_path ? sign_in_path : "";
    if (path[0] != '/' || path[1] == '/' || strpbrk(path, "?#{}\\ "))
        ow_config_add_error(web_service->config, NULL,
                            "ow_require_sign_in: \"%s\" must be a path on this site, with no query",
                            path);
    *filter = (ow_filter){.authorize = authorize_request, .state = ow_format("%s", path)};
    return filter;
}
