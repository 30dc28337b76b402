/* The OpenAPI document: openapi.c lays out the paths and serves it, openapi_operation.c describes
 * one route, and openapi_schema.c its fields. It is built once, in `main`'s scope, where a lack of
 * memory fails the start. */
#pragma once

#include "web/routing/service.h"

/* Builds each document that was declared, once the web service's actions have been resolved. */
void ow_openapi_configure(ow_web_service *web_service);

/* The Operation Object of `action` for a `method` in capitals, at `path` as the document has it.
 * Referenced schemas are added to `schemas`. */
ow_json *ow_openapi_build_operation(const ow_action *action, const char *method, const char *path,
                                    ow_json *schemas);

/* The JSON Schema of a field. */
ow_json *ow_openapi_build_field_schema(const ow_binding *binding);

/* Adds `schema` to `schemas` under `name`, with a numeric suffix if a different schema has that
 * name, and returns a $ref to it. */
ow_json *ow_openapi_register_schema(ow_json *schemas, const char *name, ow_json *schema);

static inline ow_json *ow_openapi_make_object(const char *key, ow_json *value) {
    return ow_json_set(ow_json_object(), key, value);
}

/* Sets a member unless `text` is NULL. Returns `object`. */
static inline ow_json *ow_openapi_set_string(ow_json *object, const char *key, const char *text) {
    return text ? ow_json_set(object, key, ow_json_string(text)) : object;
}

static inline ow_json *ow_openapi_make_schema(const char *type) {
    return ow_openapi_set_string(ow_json_object(), "type", type);
}

/* Whether a route, which the router has accepted, ends in `{name...}`. */
static inline bool ow_route_has_catch_all(const ow_route_entry *route) {
    return strstr(route->pattern, "...}") != NULL;
}
