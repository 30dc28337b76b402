/* Models as they are declared, and as the action reads them. */
#include "web/binding/bind.h"

#include "web/pipeline/request.h"

static const char *validate_fallback(const ow_binding *binding) {
    if (binding->required || ow_binding_is_list(binding))
        return "a required field or a list cannot have a fallback";
    max_align_t member = {0};
    ow_buf text = {0};
    const char *error = NULL;
    if (!ow_bind_text(binding, ow_str_of(binding->fallback), &member, &text))
        error = ow_format("its fallback %.*s", OW_STR_ARGS(ow_buf_as_str(&text)));
    ow_buf_free(&text);
    return error;
}

static const char *validate_binding(const ow_model *model, const ow_binding *binding) {
    ow_bind_type type = ow_binding_get_item_type(binding);
    bool is_number = type == OW_BIND_INT || type == OW_BIND_UINT || type == OW_BIND_DOUBLE;
    long double min = 0, max = 0;
    if (is_number)
        ow_binding_get_range(binding, &min, &max);
    else if (binding->range[0] != 0 || binding->range[1] != 0)
        return ".range applies only to numbers";
    if (!(min <= max))
        return "its range is empty: give both ends, with INFINITY for an open one";
    if (type != OW_BIND_TEXT && (binding->min_length || binding->max_length))
        return ".min_length and .max_length apply only to text";
    if (binding->max_length && binding->min_length > binding->max_length)
        return ".min_length exceeds .max_length";
    if (binding->max_items && !ow_binding_is_list(binding))
        return ".max_items applies only to lists";
    if (type == OW_BIND_JSON && binding->from == OW_FROM_QUERY)
        return "JSON can only come from the body";
    for (const ow_binding *other = model->bindings; other < binding; other++)
        if (other->offset == binding->offset ||
            ow_str_equal_nocase(ow_str_of(ow_binding_get_name(other)),
                                ow_str_of(ow_binding_get_name(binding))))
            return "an earlier field has the same name or member";
    return binding->fallback ? validate_fallback(binding) : NULL;
}

const char *ow_model_validate(const ow_model *model) {
    for (const ow_binding *binding = model->bindings; binding < model->bindings + model->count;
         binding++) {
        const char *error = validate_binding(model, binding);
        if (error)
            return ow_format("%s.%s: %s", model->name, binding->member, error);
    }
    return NULL;
}

static const ow_bound_model *get_bound_model(ow_request *req, const char *caller) {
    if (!req->action->model)
        ow_fail_current_scope(OW_MISUSE, "%s: the route has no model", caller);
    return req->bound_model;
}

void *ow_model_of(ow_request *req) {
    const ow_bound_model *bound = get_bound_model(req, __func__);
    return bound ? bound->value : NULL;
}

bool ow_given(ow_request *req, const char *member) {
    const ow_bound_model *bound = get_bound_model(req, __func__);
    if (!bound)
        return false;
    const ow_model *model = req->action->model;
    for (size_t i = 0; member && i < model->count; i++)
        if (!strcmp(model->bindings[i].member, member))
            return bound->provided[i];
    ow_fail_current_scope(OW_MISUSE, "ow_given: %s has no member \"%s\"", model->name,
                          member ? member : "");
    return false;
}
