/* Routes that serve a directory. */
#include "web/actions/send_file.h"

#include "fs/file.h"
#include "web/routing/service.h"

static ow_status serve_named_file(ow_request *req, const char *name) {
    return ow_respond_with_file(req, req->action->files, name, &(ow_send_options){0});
}

static ow_status serve_index(ow_request *req) {
    return serve_named_file(req, "");
}

static ow_status serve_file(ow_request *req) {
    /* The router did not treat %2f as a separator, so it could bypass a route that guards a
     * file. */
    if (strcasestr(req->exchange.request.target.data, "%2f"))
        return ow_fail(OW_NOT_FOUND, "the path has an encoded slash");
    return serve_named_file(req, req->params[req->action->route->param_count - 1].data);
}

/* `root` cannot be the route's `state`, which would hide the controller's state from its
 * filters. */
static void add_route(ow_controller *controller, const char *pattern, ow_handler *handler,
                      const ow_file_root *root) {
    ow_action **added = controller->web_service->last_action;
    ow_route(controller, pattern, handler);
    if (*added)
        (*added)->files = root;
}

static const char *validate_options(const char *prefix, const ow_static_options *options) {
    if (*prefix != '/')
        return "the path must start with /";
    if (!options || !options->folder == !options->embedded)
        return "exactly one of .folder and .embedded is required";
    if (options->cache_control && !ow_is_header_value(ow_str_of(options->cache_control)))
        return ".cache_control is not a valid header value";
    const char *reason = options->folder ? ow_check_directory(options->folder) : NULL;
    return reason ? ow_format("cannot open the directory \"%s\": %s", options->folder, reason)
                  : NULL;
}

static const char *copy_string(const char *text) {
    return text ? ow_format("%s", text) : NULL;
}

void ow_static_with(ow_controller *parent, const char *prefix, const ow_static_options *options) {
    if (!parent || !ow_web_service_check_declaring(parent->web_service, "ow_static"))
        return;
    prefix = prefix ? prefix : "";
    const char *error = validate_options(prefix, options);
    if (error) {
        ow_config_add_error(parent->web_service->config, NULL, "static files at \"%s\": %s", prefix,
                            error);
        return;
    }
    ow_controller *controller = ow_controller_new(parent, prefix, .filters = options->filters);
    ow_file_root *root = ow_alloc(1, sizeof *root);
    if (!controller || !root)
        return;
    *root = (ow_file_root){.directory = copy_string(options->folder),
                           .embedded = options->embedded,
                           .cached = true,
                           .cache_control = copy_string(options->cache_control)};
    add_route(controller, "GET /{file...}", serve_file, root);
    if (*controller->prefix)
        add_route(controller, "GET /", serve_index, root);
}
