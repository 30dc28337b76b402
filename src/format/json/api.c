/* The public functions that make or change values: they take their memory from the current scope,
 * and report their failures to it. */
#include "async/scope.h"
#include "format/json/number.h"
#include "format/json/tree.h"

#include <math.h>

enum { NUMBER_BUFFER_SIZE = 32 }; /* fits any number, so the buffer never allocates */

/* Returns NULL, for the caller to return. */
OW_COLD static ow_json *report_failure(ow_status status, const char *caller) {
    if (status == OW_MISUSE)
        ow_fail_current_scope(status,
                              "%s was given a value that is cyclic or nested deeper than %d levels",
                              caller, OW_JSON_MAX_DEPTH);
    else
        ow_fail_current_scope(status, "%s ran out of memory", caller);
    return NULL;
}

OW_COLD static ow_status report_parse_error(ow_json_error error) {
    if (error.offset == SIZE_MAX)
        return ow_fail(OW_BAD_INPUT, "bad JSON: %s", error.reason);
    return ow_fail(OW_BAD_INPUT, "bad JSON at offset %zu: %s", error.offset, error.reason);
}

ow_status ow_json_parse(ow_str text, ow_json **value) {
    *value = NULL;
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return OW_MISUSE;
    ow_json_error error;
    ow_status status = ow_json_read(scope->arena, text, value, &error);
    if (status == OW_BAD_INPUT)
        return report_parse_error(error);
    if (status != OW_OK)
        report_failure(status, __func__);
    return status;
}

ow_str ow_json_write(const ow_json *value) {
    ow_str text = {NULL, 0};
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return text;
    ow_buf out = {0};
    ow_status status = ow_json_append(&out, value);
    if (status == OW_OK)
        text = ow_buf_finish(&out, scope->arena);
    else
        ow_buf_free(&out);
    if (!text.data)
        report_failure(status == OW_OK ? OW_NO_MEMORY : status, __func__);
    return text;
}

static ow_json *make_container(ow_json_type type, const char *caller) {
    ow_scope *scope = ow_scope_require_current(caller);
    if (!scope)
        return NULL;
    ow_json_container *container = ow_json_new_container(scope->arena, type, OW_JSON_INITIAL_SLOTS);
    return container ? &container->head : report_failure(OW_NO_MEMORY, caller);
}

ow_json *ow_json_object(void) {
    return make_container(OW_JSON_OBJECT, __func__);
}

ow_json *ow_json_array(void) {
    return make_container(OW_JSON_ARRAY, __func__);
}

static inline ow_json *make_text(ow_json_type type, ow_str text, const char *caller) {
    ow_scope *scope = ow_scope_require_current(caller);
    if (!scope)
        return NULL;
    ow_json *value = ow_json_new_text(scope->arena, type, text);
    return value ? value : report_failure(OW_NO_MEMORY, caller);
}

ow_json *ow_json_string(const char *text) {
    return text ? make_text(OW_JSON_STRING, ow_str_of(text), __func__) : NULL;
}

ow_json *ow_json_str(ow_str text) {
    return text.data ? make_text(OW_JSON_STRING, text, __func__) : NULL;
}

ow_json *ow_json_int(int64_t number) {
    char buffer[NUMBER_BUFFER_SIZE];
    ow_buf digits = OW_BUF_FROM_ARRAY(buffer);
    ow_buf_add_int(&digits, number);
    return make_text(OW_JSON_NUMBER, ow_buf_as_str(&digits), __func__);
}

ow_json *ow_json_double(double number) {
    if (!isfinite(number))
        return NULL;
    char buffer[NUMBER_BUFFER_SIZE];
    ow_buf digits = OW_BUF_FROM_ARRAY(buffer);
    ow_buf_add_double(&digits, number);
    if (digits.failed)
        return report_failure(OW_NO_MEMORY, __func__);
    return make_text(OW_JSON_NUMBER, ow_buf_as_str(&digits), __func__);
}

ow_json *ow_json_number(const char *digits) {
    if (!digits)
        return NULL;
    ow_str text = ow_str_of(digits);
    if (ow_json_is_number(text))
        return make_text(OW_JSON_NUMBER, text, __func__);
    ow_fail_current_scope(OW_BAD_INPUT, "ow_json_number: \"%.40s\" is not a JSON number", digits);
    return NULL;
}

/* Only memory of `scope`, or of an ancestor scope on its loop, is safe from other threads. */
static bool may_write(const ow_scope *scope, const ow_arena *arena) {
    for (const ow_scope *s = scope; s && s->loop == scope->loop; s = s->parent)
        if (s->arena == arena)
            return true;
    return false;
}

/* The container to change; or NULL, with the scope failed. */
static inline ow_json_container *get_writable_container(ow_json *value, ow_json_type type,
                                                        const char *caller) {
    ow_scope *scope = ow_scope_require_current(caller);
    if (!scope || (!value && scope->cancelled))
        return NULL;
    if (!value || value->type != type) {
        ow_fail_current_scope(OW_MISUSE, "%s needs %s", caller,
                              type == OW_JSON_ARRAY ? "an array" : "an object");
        return NULL;
    }
    if (!may_write(scope, ow_json_get_arena(value))) {
        ow_fail_current_scope(
            OW_MISUSE,
            "%s may only change a value of the current scope or of an ancestor; a value made "
            "at start-up or by another request is read-only",
            caller);
        return NULL;
    }
    return ow_json_as_container(value);
}

ow_status ow_json_copy_to_arena(ow_arena *arena, ow_json **value) {
    return !*value || ow_json_get_arena(*value) == arena ? OW_OK : ow_json_deep_copy(arena, value);
}

ow_json *ow_json_set(ow_json *object, const char *key, ow_json *value) {
    ow_json_container *members = get_writable_container(object, OW_JSON_OBJECT, __func__);
    if (!members)
        return NULL;
    if (!key) {
        if (!ow_current.scope->cancelled)
            ow_fail_current_scope(OW_MISUSE, "ow_json_set was given a NULL key");
        return NULL;
    }
    ow_status status = ow_json_copy_to_arena(ow_json_get_arena(object), &value);
    if (status != OW_OK)
        return report_failure(status, __func__);
    return ow_json_put(members, ow_str_of(key), value) ? object
                                                       : report_failure(OW_NO_MEMORY, __func__);
}

ow_json *ow_json_push(ow_json *array, ow_json *value) {
    ow_json_container *elements = get_writable_container(array, OW_JSON_ARRAY, __func__);
    if (!elements)
        return NULL;
    ow_status status = ow_json_copy_to_arena(ow_json_get_arena(array), &value);
    if (status != OW_OK)
        return report_failure(status, __func__);
    if (!ow_json_reserve_slot(elements))
        return report_failure(OW_NO_MEMORY, __func__);
    elements->slots[array->size++] = value;
    return array;
}
