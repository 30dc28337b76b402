/* Accessors of JSON values. Nothing here needs a scope, allocates or writes. */
#include "format/json/tree.h"

ow_json *ow_json_bool(bool truth) {
    static const ow_json booleans[] = {{.type = OW_JSON_BOOL}, {.type = OW_JSON_BOOL, .size = 1}};
    return (ow_json *)&booleans[truth];
}

ow_json_type ow_json_type_of(const ow_json *value) {
    return value ? (ow_json_type)value->type : OW_JSON_NULL;
}

size_t ow_json_count(const ow_json *value) {
    if (!ow_json_is_container(value))
        return 0;
    return value->type == OW_JSON_OBJECT ? value->size / 2 : value->size;
}

ow_json *ow_json_get(const ow_json *object, const char *key) {
    if (ow_json_type_of(object) != OW_JSON_OBJECT || !key)
        return NULL;
    ow_json **slot = ow_json_find(ow_json_as_container(object), ow_str_of(key));
    return slot ? *slot : NULL;
}

ow_json *ow_json_at(const ow_json *container, size_t index) {
    if (!container || index >= ow_json_count(container))
        return NULL;
    size_t slot = container->type == OW_JSON_OBJECT ? 2 * index + 1 : index;
    return ow_json_as_container(container)->slots[slot];
}

ow_str ow_json_key_at(const ow_json *object, size_t index) {
    if (ow_json_type_of(object) != OW_JSON_OBJECT || index >= ow_json_count(object))
        return (ow_str){NULL, 0};
    return ow_json_get_text(ow_json_as_container(object)->slots[2 * index]);
}

const char *ow_json_to_string(const ow_json *value) {
    if (ow_json_type_of(value) != OW_JSON_STRING)
        return NULL;
    ow_str text = ow_json_get_text(value);
    return strlen(text.data) == text.len ? text.data : NULL;
}

ow_str ow_json_to_str(const ow_json *value) {
    ow_json_type type = ow_json_type_of(value);
    if (type != OW_JSON_STRING && type != OW_JSON_NUMBER)
        return (ow_str){NULL, 0};
    return ow_json_get_text(value);
}

bool ow_json_to_bool(const ow_json *value, bool *out) {
    if (ow_json_type_of(value) != OW_JSON_BOOL)
        return false;
    *out = value->size != 0;
    return true;
}
