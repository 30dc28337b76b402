/* Rendering a case in the form that the Mustache specification uses:
 * {"template": ..., "partials": {...}, "data": ...}. The template is named "main". */
#pragma once

#include "async/scope.h"
#include "format/template/template.h"

#include <stdio.h>

static inline ow_status link_case(const ow_json *test, ow_template_mode mode, ow_templates **set,
                                  ow_template_error *error) {
    if (!(*set = ow_templates_new(ow_current.scope->arena, mode)))
        return OW_NO_MEMORY;
    ow_status status =
        ow_templates_add(*set, "main", ow_json_to_str(ow_json_get(test, "template")), error);
    const ow_json *partials = ow_json_get(test, "partials");
    for (size_t i = 0; !status && i < ow_json_count(partials); i++)
        status = ow_templates_add(*set, ow_json_key_at(partials, i).data,
                                  ow_json_to_str(ow_json_at(partials, i)), error);
    return status ? status : ow_templates_link(*set, error);
}

static inline ow_status render_case(const ow_json *test, ow_template_mode mode, ow_buf *out,
                                    ow_template_error *error) {
    ow_templates *set;
    ow_status status = link_case(test, mode, &set, error);
    if (status)
        return status;
    const ow_json *data = ow_json_get(test, "data");
    return ow_template_render(ow_templates_find(set, "main"), &data, 1, out, error);
}

/* All of `file`; NULL unless that is JSON. */
static inline ow_json *read_json(FILE *file) {
    ow_buf text = {0};
    for (int c; (c = getc(file)) != EOF;)
        ow_buf_add_char(&text, (char)c);
    ow_json *value = NULL;
    ow_status status = ow_json_parse(ow_buf_as_str(&text), &value);
    ow_buf_free(&text);
    return status ? NULL : value;
}
