/* Plain Mustache in one call, for text that is not a page. */
#include "async/scope.h"
#include "format/template/template.h"

#include <outwait/view.h>

/* A partial's name is never empty, so this name cannot collide. */
#define MAIN_TEMPLATE_NAME ""

static ow_status compile_templates(ow_templates *set, ow_str source, const ow_json *partials,
                                   ow_template_error *error) {
    OW_TRY(ow_templates_add(set, MAIN_TEMPLATE_NAME, source, error));
    for (size_t i = 0; i < ow_json_count(partials); i++) {
        ow_str name = ow_json_key_at(partials, i);
        const ow_json *partial = ow_json_at(partials, i);
        if (ow_json_type_of(partial) != OW_JSON_STRING || !name.len ||
            strlen(name.data) != name.len) {
            *error = (ow_template_error){MAIN_TEMPLATE_NAME, 1,
                                         "the partials must be an object of strings, by name"};
            return OW_BAD_INPUT;
        }
        if (partial == ow_json_get(partials, name.data)) /* of repeated keys, the last */
            OW_TRY(ow_templates_add(set, name.data, ow_json_to_str(partial), error));
    }
    return ow_templates_link(set, error);
}

ow_status ow_render(ow_str source, const ow_json *data, const ow_json *partials, ow_str *text) {
    *text = OW_STR("");
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return OW_MISUSE;
    OW_TRY(scope->cancelled);
    if (!source.data)
        return ow_fail(OW_BAD_INPUT, "ow_render was given a NULL template");

    ow_arena scratch = {0};
    ow_buf out = {0};
    ow_template_error error = {0};
    ow_templates *set = ow_templates_new(&scratch, OW_TEMPLATE_PLAIN);
    ow_status status = set ? compile_templates(set, source, partials, &error) : OW_NO_MEMORY;
    if (status == OW_OK)
        status =
            ow_template_render(ow_templates_find(set, MAIN_TEMPLATE_NAME), &data, 1, &out, &error);
    if (status == OW_BAD_INPUT)
        ow_fail(status, "%s, line %zu: %s", error.name && *error.name ? error.name : "the template",
                error.line, error.text);
    ow_arena_release(&scratch);

    out.failed |= status != OW_OK;
    ow_str rendered = ow_buf_finish(&out, scope->arena);
    if (rendered.data)
        *text = rendered;
    return status || rendered.data ? status : OW_NO_MEMORY;
}
