/* The rules of layouts and indentation, which rendering and the expansion of views both follow. */
#include "format/template/tree.h"

#include <stdio.h>

const ow_template_node *ow_layout_stack_find_override(const ow_layout_stack **layouts,
                                                      const ow_template_node *block,
                                                      size_t *steps) {
    const ow_template_node *override = NULL;
    for (const ow_layout_stack *layout = *layouts; layout; layout = layout->outer) {
        for (const ow_template_node *candidate = layout->tag->body; candidate;
             candidate = candidate->next) {
            ++*steps;
            if (candidate->kind == OW_NODE_BLOCK && ow_str_equal(candidate->name, block->name)) {
                override = candidate;
                *layouts = layout->outer;
            }
        }
    }
    return override;
}

const ow_indent *ow_indent_push(const ow_template_node *tag, const ow_indent *outer,
                                ow_indent *storage) {
    if (tag->kind == OW_NODE_INCLUDE && !tag->standalone)
        return NULL;
    *storage = (ow_indent){tag->indent, tag->indent.len + (outer ? outer->width : 0), outer};
    return tag->indent.len ? storage : outer;
}

void ow_indent_write(ow_buf *out, const ow_indent *indent) {
    char *start = indent ? ow_buf_reserve(out, indent->width) : NULL;
    if (!start)
        return;
    out->len += indent->width;
    for (; indent; indent = indent->outer)
        memcpy(start + indent->width - indent->text.len, indent->text.data, indent->text.len);
}

ow_status ow_template_fail(ow_template_error *error, const ow_template_node *node,
                           const char *format, ...) {
    error->name = node->file;
    error->line = node->line;
    va_list values;
    va_start(values, format);
    (void)vsnprintf(error->text, sizeof error->text, format, values);
    va_end(values);
    return OW_BAD_INPUT;
}

ow_status ow_template_fail_too_deep(ow_template_error *error, const ow_template_node *node) {
    return ow_template_fail(error, node, "sections and partials nest more than %d deep",
                            OW_TEMPLATE_MAX_DEPTH);
}

ow_status ow_template_fail_no_memory(ow_template_error *error, const char *name) {
    *error = (ow_template_error){name, 0, "out of memory"};
    return OW_NO_MEMORY;
}
