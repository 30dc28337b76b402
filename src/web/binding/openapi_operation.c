/* One route as an OpenAPI operation. An OW_FROM_ANYWHERE field is listed in one location: the body
 * if the method has one, and otherwise the query. */
#include "web/binding/bind.h"
#include "web/binding/openapi.h"

typedef enum { IN_PATH, IN_QUERY, IN_BODY } parameter_location;

typedef struct {
    const ow_route_entry *route;
    const ow_model *model;
    bool has_body;
    ow_json *schemas;
} operation_builder;

static const char problem_schema[] =
    "{\"type\":\"object\",\"required\":[\"title\",\"status\",\"request_id\"],\"properties\":{"
    "\"title\":{\"type\":\"string\"},\"status\":{\"type\":\"integer\"},"
    "\"detail\":{\"type\":\"string\"},\"request_id\":{\"type\":\"string\"},"
    "\"errors\":{\"type\":\"object\",\"additionalProperties\":{\"type\":\"string\"},"
    "\"description\":\"Each bad field, and what is wrong with it\"}}}";

static bool has_name(const ow_binding *binding, const char *name) {
    return ow_str_equal_nocase(ow_str_of(ow_binding_get_name(binding)), ow_str_of(name));
}

static parameter_location get_location(const operation_builder *self, const ow_binding *binding) {
    for (size_t i = 0; i < self->route->param_count; i++)
        if (has_name(binding, self->route->param_names[i]))
            return IN_PATH;
    if (binding->from == OW_FROM_ANYWHERE)
        return self->has_body || binding->type == OW_BIND_JSON ? IN_BODY : IN_QUERY;
    return binding->from == OW_FROM_BODY ? IN_BODY : IN_QUERY;
}

/* `binding` is NULL for a route value that the model lacks. */
static ow_json *build_parameter(ow_str name, parameter_location location,
                                const ow_binding *binding) {
    ow_json *result = ow_openapi_make_object("name", ow_json_str(name));
    ow_openapi_set_string(result, "in", location == IN_PATH ? "path" : "query");
    ow_openapi_set_string(result, "description", binding ? binding->help : NULL);
    if (location == IN_PATH || binding->required)
        ow_json_set(result, "required", ow_json_bool(true));
    return ow_json_set(result, "schema",
                       binding ? ow_openapi_build_field_schema(binding)
                               : ow_openapi_make_schema("string"));
}

static const ow_binding *find_binding(const ow_model *model, const char *name) {
    for (size_t i = 0; i < model->count; i++)
        if (has_name(&model->bindings[i], name))
            return &model->bindings[i];
    return NULL;
}

/* The parameter names are those of `path`, which may be another route's. */
static void add_path_parameters(const operation_builder *self, const char *path,
                                ow_json *parameters) {
    for (size_t i = 0; i < self->route->param_count; i++) {
        path = strchr(path, '{') + 1;
        ow_json *added = build_parameter((ow_str){path, strcspn(path, "}")}, IN_PATH,
                                         find_binding(self->model, self->route->param_names[i]));
        bool is_catch_all =
            i + 1 == self->route->param_count && ow_route_has_catch_all(self->route);
        if (is_catch_all && !ow_json_get(added, "description"))
            ow_openapi_set_string(added, "description",
                                  "The rest of the path, which may hold slashes");
        ow_json_push(parameters, added);
    }
}

static void add_query_parameters(const operation_builder *self, ow_json *parameters) {
    for (size_t i = 0; i < self->model->count; i++) {
        const ow_binding *binding = &self->model->bindings[i];
        if (get_location(self, binding) == IN_QUERY)
            ow_json_push(parameters, build_parameter(ow_str_of(ow_binding_get_name(binding)),
                                                     IN_QUERY, binding));
    }
}

/* NULL if such a body has no field, or cannot hold one that is required. */
static ow_json *build_body_schema(const operation_builder *self, bool as_form) {
    ow_json *properties = ow_json_object(), *required = ow_json_array();
    for (size_t i = 0; i < self->model->count; i++) {
        const ow_binding *binding = &self->model->bindings[i];
        if (get_location(self, binding) != IN_BODY)
            continue;
        if (as_form && binding->type == OW_BIND_JSON) {
            if (binding->required)
                return NULL;
            continue;
        }
        ow_json_set(properties, ow_binding_get_name(binding),
                    ow_openapi_set_string(ow_openapi_build_field_schema(binding), "description",
                                          binding->help));
        if (binding->required)
            ow_json_push(required, ow_json_string(ow_binding_get_name(binding)));
    }
    if (!ow_json_count(properties))
        return NULL;
    ow_json *schema = ow_json_set(ow_openapi_make_schema("object"), "properties", properties);
    return ow_json_count(required) ? ow_json_set(schema, "required", required) : schema;
}

static void add_content(ow_json *content, const char *type, ow_json *schema) {
    ow_json_set(content, type, ow_openapi_make_object("schema", schema));
}

static void add_body(const operation_builder *self, ow_json *result) {
    ow_json *json = build_body_schema(self, false), *form = build_body_schema(self, true);
    if (!json)
        return;
    ow_json *content = ow_json_object();
    const char *name = self->model->name;
    add_content(content, "application/json", ow_openapi_register_schema(self->schemas, name, json));
    if (form)
        add_content(content, "application/x-www-form-urlencoded",
                    ow_openapi_register_schema(self->schemas, name, form));
    ow_json *body = ow_openapi_make_object("required", ow_json_bool(ow_json_get(json, "required")));
    ow_json_set(result, "requestBody", ow_json_set(body, "content", content));
}

static bool has_default_error_filter(const ow_action *action) {
    for (size_t i = 0; i < action->filter_count; i++)
        if (action->filters[i].on_error == ow_handle_error.on_error)
            return true;
    return false;
}

static ow_json *build_response(const char *description) {
    return ow_openapi_set_string(ow_json_object(), "description", description);
}

static ow_json *build_bad_input_response(const ow_action *action, ow_json *schemas) {
    ow_json *content = ow_json_object(), *problem = NULL;
    if (has_default_error_filter(action) &&
        ow_json_parse(ow_str_of(problem_schema), &problem) == OW_OK)
        add_content(content, "application/problem+json",
                    ow_openapi_register_schema(schemas, "Problem", problem));
    else
        add_content(content, "text/plain", ow_openapi_make_schema("string"));
    return ow_json_set(build_response("The input is not valid"), "content", content);
}

ow_json *ow_openapi_build_operation(const ow_action *action, const char *method, const char *path,
                                    ow_json *schemas) {
    static const ow_model no_model;
    operation_builder self = {action->route, action->model ? action->model : &no_model,
                              !ow_method_is_safe(method) && strcmp(method, "DELETE") != 0, schemas};
    ow_json *result = ow_openapi_set_string(ow_json_object(), "summary", action->summary);
    ow_json *parameters = ow_json_array();
    add_path_parameters(&self, path, parameters);
    add_query_parameters(&self, parameters);
    if (ow_json_count(parameters))
        ow_json_set(result, "parameters", parameters);
    add_body(&self, result);

    ow_json *responses = ow_openapi_make_object("2XX", build_response("Success"));
    if (action->model)
        ow_json_set(responses, "400", build_bad_input_response(action, schemas));
    return ow_json_set(result, "responses", responses);
}
