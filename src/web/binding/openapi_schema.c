/* Fields as JSON Schema. */
#include "web/binding/bind.h"
#include "web/binding/openapi.h"

static void set_count(ow_json *schema, const char *key, size_t count) {
    if (count)
        ow_json_set(schema, key, ow_json_int((int64_t)OW_MIN(count, (size_t)INT64_MAX)));
}

/* A bound that the format already implies is omitted. */
static ow_json *build_integer_schema(long double min, long double max) {
    bool fits_int32 = min >= INT32_MIN && max <= INT32_MAX;
    ow_json *schema = ow_openapi_make_schema("integer");
    ow_openapi_set_string(schema, "format", fits_int32 ? "int32" : "int64");
    if (min > (fits_int32 ? INT32_MIN : INT64_MIN))
        ow_json_set(schema, "minimum", ow_json_int((int64_t)min));
    if (max < (fits_int32 ? INT32_MAX : INT64_MAX))
        ow_json_set(schema, "maximum", ow_json_int((int64_t)max));
    return schema;
}

static ow_json *build_number_schema(const ow_binding *binding) {
    long double min = 0, max = 0;
    ow_binding_get_range(binding, &min, &max);
    if (ow_binding_get_item_type(binding) != OW_BIND_DOUBLE)
        return build_integer_schema(min, max);
    ow_json *schema = ow_openapi_make_schema("number");
    ow_json *minimum = ow_json_double((double)min), *maximum = ow_json_double((double)max);
    if (minimum)
        ow_json_set(schema, "minimum", minimum);
    if (maximum)
        ow_json_set(schema, "maximum", maximum);
    return schema;
}

static ow_json *build_text_schema(const ow_binding *binding) {
    ow_json *schema = ow_openapi_make_schema("string");
    size_t implied_min_length = binding->required && !ow_binding_is_list(binding);
    set_count(schema, "minLength", OW_MAX(binding->min_length, implied_min_length));
    set_count(schema, "maxLength", binding->max_length);
    return schema;
}

static ow_json *build_item_schema(const ow_binding *binding) {
    switch (ow_binding_get_item_type(binding)) {
    case OW_BIND_TEXT:
        return build_text_schema(binding);
    case OW_BIND_BOOL:
        return ow_openapi_make_schema("boolean");
    case OW_BIND_JSON:
        return ow_json_object();
    default:
        return build_number_schema(binding);
    }
}

/* The fallback was checked when its route was declared. */
static ow_json *build_default_value(const ow_binding *binding) {
    union {
        bool boolean;
        double real;
        int64_t integer;
    } value = {.integer = 0};
    ow_binding widest = {.type = binding->type, .size = sizeof value};
    ow_buf error = {0};
    (void)ow_bind_text(&widest, ow_str_of(binding->fallback), &value, &error);
    ow_buf_free(&error);
    switch (binding->type) {
    case OW_BIND_TEXT:
        return ow_json_string(binding->fallback);
    case OW_BIND_BOOL:
        return ow_json_bool(value.boolean);
    case OW_BIND_DOUBLE:
        return ow_json_double(value.real);
    default:
        return ow_json_int(value.integer);
    }
}

ow_json *ow_openapi_build_field_schema(const ow_binding *binding) {
    ow_json *schema = build_item_schema(binding);
    if (!ow_binding_is_list(binding))
        return binding->fallback ? ow_json_set(schema, "default", build_default_value(binding))
                                 : schema;
    ow_json *list = ow_json_set(ow_openapi_make_schema("array"), "items", schema);
    set_count(list, "minItems", binding->required);
    set_count(list, "maxItems", binding->max_items);
    return list;
}

ow_json *ow_openapi_register_schema(ow_json *schemas, const char *name, ow_json *schema) {
    char *stem = ow_format("%s", name);
    ow_str text = ow_json_write(schema);
    if (!stem || !text.data)
        return NULL;
    for (char *cursor = stem; *cursor; cursor++) /* a type may be written `struct person` */
        if (!ow_is_alnum(*cursor))
            *cursor = '_';
    const char *key = stem;
    const ow_json *other = NULL;
    for (int n = 2; (other = ow_json_get(schemas, key)); n++) {
        if (ow_str_equal(ow_json_write(other), text))
            break;
        key = ow_format("%s_%d", stem, n);
    }
    ow_json_set(schemas, key, schema);
    return key ? ow_openapi_set_string(ow_json_object(), "$ref",
                                       ow_format("#/components/schemas/%s", key))
               : NULL;
}
