/* A pair's parameters. */
#include "web/actions/pair.h"

#include "async/function_future.h"
#include "format/json/json.h"
#include "web/pipeline/request.h"

ow_status ow_pair_set(ow_request *req, const char *name, ow_property_type type,
                      ow_property_value value, const char *caller) {
    ow_pair_manager *pair = ow_pair_get_manager(req, caller);
    if (!pair)
        return OW_MISUSE;
    if (!name)
        return ow_request_fail(req, OW_MISUSE, "a pair's parameter needs a name");
    ow_arena *arena = ow_request_get_arena(req);
    ow_status status = OW_OK;
    if (type == OW_PROPERTY_TEXT && value.pointer)
        status =
            (value.pointer = ow_arena_copy(arena, ow_str_of(value.pointer))) ? OW_OK : OW_NO_MEMORY;
    else if (type == OW_PROPERTY_JSON)
        status = ow_json_copy_to_arena(arena, (ow_json **)&value.pointer);
    if (status == OW_OK && !ow_property_set(&pair->parameters, arena, name, type, value))
        status = OW_NO_MEMORY;
    return status ? ow_request_fail(req, status, "a pair's parameter could not be copied") : OW_OK;
}

ow_status ow_pair_set_int(ow_request *req, const char *name, int64_t value) {
    return ow_pair_set(req, name, OW_PROPERTY_INT, (ow_property_value){.integer = value}, __func__);
}

ow_status ow_pair_set_double(ow_request *req, const char *name, double value) {
    return ow_pair_set(req, name, OW_PROPERTY_DOUBLE, (ow_property_value){.real = value}, __func__);
}

ow_status ow_pair_set_text(ow_request *req, const char *name, const char *value) {
    return ow_pair_set(req, name, OW_PROPERTY_TEXT, (ow_property_value){.pointer = (char *)value},
                       __func__);
}

ow_status ow_pair_set_json(ow_request *req, const char *name, ow_json *value) {
    return ow_pair_set(req, name, OW_PROPERTY_JSON, (ow_property_value){.pointer = value},
                       __func__);
}

ow_status ow_pair_set_data(ow_request *req, const char *name, void *value) {
    if (!ow_check_pointer(value, "a pair's parameter"))
        return OW_MISUSE;
    return ow_pair_set(req, name, OW_PROPERTY_DATA, (ow_property_value){.pointer = value},
                       __func__);
}

static ow_property_value get_parameter(ow_request *req, const char *name, ow_property_type type,
                                       const char *caller) {
    static const char *const type_names[] = {
        [OW_PROPERTY_INT] = "an integer", [OW_PROPERTY_DOUBLE] = "a double",
        [OW_PROPERTY_TEXT] = "text",      [OW_PROPERTY_JSON] = "JSON",
        [OW_PROPERTY_DATA] = "data",      [OW_PROPERTY_FUTURE] = "a future",
    };
    name = name ? name : "";
    const ow_pair_manager *pair = ow_pair_get_manager(req, caller);
    const ow_property *found = pair ? ow_property_find(pair->parameters, name) : NULL;
    if (found && found->type == type)
        return found->value;
    if (found)
        ow_request_report_misuse(req, "%s: the parameter \"%s\" is %s, not %s", caller, name,
                                 type_names[found->type], type_names[type]);
    else if (pair)
        ow_request_report_misuse(req, "%s: the parameter \"%s\" was never set", caller, name);
    return (ow_property_value){0};
}

int64_t ow_pair_int(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_INT, __func__).integer;
}

double ow_pair_double(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_DOUBLE, __func__).real;
}

const char *ow_pair_text(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_TEXT, __func__).pointer;
}

ow_json *ow_pair_json(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_JSON, __func__).pointer;
}

void *ow_pair_data(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_DATA, __func__).pointer;
}

ow_future *ow_pair_future(ow_request *req, const char *name) {
    return get_parameter(req, name, OW_PROPERTY_FUTURE, __func__).pointer;
}

bool ow_pair_has(ow_request *req, const char *name) {
    const ow_pair_manager *pair = ow_pair_get_manager(req, __func__);
    return pair && name && ow_property_find(pair->parameters, name);
}
