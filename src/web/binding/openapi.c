/* The document's paths. OpenAPI forbids two that differ only in their parameters' names, so routes
 * of one shape share the path of the first that was declared. */
#include "web/binding/openapi.h"

#include "web/pipeline/request.h"

typedef struct ow_openapi_document {
    struct ow_openapi_document *next;
    const ow_action *action;
    ow_json *info;
    ow_str text;
} ow_openapi_document;

typedef struct {
    ow_json *paths, *schemas;
    ow_json *path_by_shape;
} document_builder;

/* OpenAPI 3.1 cannot describe other methods. */
static const struct {
    const char *name, *key;
    bool is_default; /* listed for a route that takes any method */
} methods[] = {
    {"GET", "get", true},          {"POST", "post", true},     {"PUT", "put", true},
    {"PATCH", "patch", true},      {"DELETE", "delete", true}, {"HEAD", "head", false},
    {"OPTIONS", "options", false}, {"TRACE", "trace", false},
};

static ow_status serve_document(ow_request *req) {
    const ow_openapi_document *document = req->action->options.web_service->documents;
    while (document->action != req->action)
        document = document->next;
    return ow_request_set_response(req, document->text, OW_STR("application/json"), NULL);
}

void ow_openapi_with(ow_controller *controller, const char *path,
                     const ow_openapi_options *options) {
    if (!controller || !ow_web_service_check_declaring(controller->web_service, "ow_openapi"))
        return;
    ow_web_service *web_service = controller->web_service;
    ow_action **added = web_service->last_action;
    ow_route(controller, ow_format("GET %s", path ? path : ""), serve_document);
    ow_openapi_document *document = *added ? ow_alloc(1, sizeof *document) : NULL;
    if (!document)
        return;
    ow_json *info = ow_json_object();
    ow_openapi_set_string(info, "title", options && options->title ? options->title : "API");
    ow_openapi_set_string(info, "version", options && options->version ? options->version : "0");
    *document = (ow_openapi_document){web_service->documents, *added, info};
    web_service->documents = document;
}

/* The route's path with `{name}` for each parameter, or `{}`. */
static const char *build_path_template(const ow_route_entry *route, bool with_names) {
    ow_buf text = {0};
    size_t param = 0;
    for (ow_str rest = ow_str_trim(ow_str_of(strchr(route->pattern, '/') + 1)); rest.data;) {
        ow_str segment = ow_str_cut(&rest, '/');
        if (segment.len && segment.data[0] == '{')
            ow_buf_printf(&text, "/{%s}", with_names ? route->param_names[param++] : "");
        else
            ow_buf_printf(&text, "/%.*s", OW_STR_ARGS(segment));
    }
    const char *path = ow_buf_finish(&text, ow_current.scope->arena).data;
    if (!path)
        ow_fail_current_scope(OW_NO_MEMORY, "no memory for the OpenAPI document");
    return path;
}

/* Returns the document's path for `route`, adding it if it is new. */
static const char *register_path(document_builder *self, const ow_route_entry *route) {
    const char *shape = build_path_template(route, false);
    const char *path = ow_json_to_string(ow_json_get(self->path_by_shape, shape));
    if (!path) {
        path = build_path_template(route, true);
        ow_openapi_set_string(self->path_by_shape, shape, path);
        ow_json_set(self->paths, path, ow_json_object());
    }
    return path;
}

static bool is_listed_for(const ow_action *action, size_t method) {
    if (!action->route || action->handler == serve_document)
        return false;
    const char *route_method = action->route->method;
    return route_method ? !strcmp(route_method, methods[method].name) : methods[method].is_default;
}

/* Of routes that share a path and a method, the router prefers the lowest rank. */
enum { RANK_COUNT = 4 };
static int get_route_rank(const ow_route_entry *route) {
    return ow_route_has_catch_all(route) * 2 + !route->method;
}

static void add_action(document_builder *self, const ow_action *action, int rank) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(methods); i++) {
        const char *path = is_listed_for(action, i) ? register_path(self, action->route) : NULL;
        ow_json *item = ow_json_get(self->paths, path);
        if (item && get_route_rank(action->route) == rank && !ow_json_get(item, methods[i].key))
            ow_json_set(item, methods[i].key,
                        ow_openapi_build_operation(action, methods[i].name, path, self->schemas));
    }
}

void ow_openapi_configure(ow_web_service *web_service) {
    if (!web_service->documents)
        return;
    document_builder self = {ow_json_object(), ow_json_object(), ow_json_object()};
    for (int rank = 0; rank < RANK_COUNT; rank++)
        for (const ow_action *action = web_service->actions; action; action = action->next)
            add_action(&self, action, rank);

    for (ow_openapi_document *document = web_service->documents; document;
         document = document->next) {
        ow_json *root = ow_openapi_set_string(ow_json_object(), "openapi", "3.1.0");
        ow_json_set(root, "info", document->info);
        ow_json_set(root, "paths", self.paths);
        ow_json_set(root, "components", ow_openapi_make_object("schemas", self.schemas));
        document->text = ow_json_write(root);
    }
}
