/* A page's form, as its view sees it. A field shows what was typed, not what it was bound to, so
 * that the user can correct an invalid value. */
#include "web/pages/page.h"

#include "web/binding/bind.h"
#include "web/pipeline/request.h"

/* Replaces `form.NAME` with an empty field, and returns it. */
static ow_json *reset_field(ow_json *form, const ow_binding *binding) {
    ow_json *field = ow_json_object();
    ow_json_set(field, "value", ow_json_string(""));
    ow_json_set(field, "checked", ow_json_bool(false));
    ow_json_set(field, "is", ow_json_object());
    ow_json_set(field, "error", NULL); /* set to null, to shadow an outer "error" */
    ow_json_set(form, ow_binding_get_name(binding), field);
    return ow_json_get(form, ow_binding_get_name(binding));
}

static void set_field_value(ow_json *field, const ow_binding *binding, ow_str text) {
    if (!ow_json_to_str(ow_json_get(field, "value")).len)
        ow_json_set(field, "value", ow_json_str(text));
    ow_json_set(ow_json_get(field, "is"), text.data, ow_json_bool(true));

    bool checked = false;
    ow_buf error = {0};
    if (binding->type == OW_BIND_BOOL && ow_bind_text(binding, text, &checked, &error) && checked)
        ow_json_set(field, "checked", ow_json_bool(true));
    ow_buf_free(&error);
}

static void set_posted_values(ow_json *field, const ow_binding *binding, ow_entries posted) {
    for (size_t i = 0; i < posted.count; i++)
        if (ow_binding_has_name(binding, posted.items[i].name))
            set_field_value(field, binding, posted.items[i].value);
}

ow_status ow_page_populate_form(ow_request *req, ow_page_context *context) {
    const ow_model *model = context->page->form;
    ow_json *form = ow_json_object();
    ow_json_set(ow_view_data(req), "form", form);
    for (const ow_binding *binding = model->bindings; binding < model->bindings + model->count;
         binding++) {
        ow_json *field = reset_field(form, binding);
        if (req->bound_model)
            set_posted_values(field, binding, ow_all_form(req));
        else if (binding->fallback)
            set_field_value(field, binding, ow_str_of(binding->fallback));
    }
    for (size_t i = 0; req->bound_model && i < req->bound_model->errors.count; i++) {
        const ow_entry *error = &req->bound_model->errors.items[i];
        OW_TRY(ow_page_invalid(req, error->name.data, error->value.data));
    }
    return ow_current.scope->cancelled;
}

/* The field's binding; or NULL, after reporting `caller`'s misuse. */
static const ow_binding *find_field(const ow_page_context *context, const char *name,
                                    const char *caller) {
    const ow_model *model = context ? context->page->form : NULL;
    for (size_t i = 0; model && name && i < model->count; i++)
        if (ow_binding_has_name(&model->bindings[i], ow_str_of(name)))
            return &model->bindings[i];
    if (context)
        ow_fail_current_scope(OW_MISUSE, "%s: the page's form has no field \"%s\"", caller,
                              name ? name : "");
    return NULL;
}

ow_status ow_page_fill(ow_request *req, const char *field, const char *value) {
    const ow_binding *binding = find_field(ow_page_get_context(req, __func__), field, __func__);
    if (!binding)
        return OW_MISUSE;
    ow_json *form_field = reset_field(ow_json_get(ow_view_data(req), "form"), binding);
    if (value)
        set_field_value(form_field, binding, ow_str_of(value));
    return ow_current.scope->cancelled;
}

ow_status ow_page_invalid(ow_request *req, const char *field, const char *message) {
    ow_page_context *context = ow_page_get_context(req, __func__);
    const ow_binding *binding = find_field(context, field, __func__);
    if (!binding)
        return OW_MISUSE;
    ow_json *data = ow_view_data(req);
    ow_json_set(ow_json_get(ow_json_get(data, "form"), ow_binding_get_name(binding)), "error",
                ow_json_string(message && *message ? message : "is not valid"));
    ow_json_set(data, "invalid", ow_json_bool(true));
    context->invalid = true;
    return ow_current.scope->cancelled;
}
