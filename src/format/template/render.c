/* Rendering. All mutable state is on the stack, and every loop counts against the limits. */
#include "format/json/tree.h"
#include "format/template/tree.h"

/* The values of the enclosing sections, innermost first. */
typedef struct context {
    const ow_json *value;
    const struct context *outer;
} context;

typedef struct renderer {
    ow_buf *out;
    ow_template_error *error;
    const ow_json *const *roots;
    size_t root_count;
    size_t steps, depth;
    size_t max_length; /* the limit on `out->len` */
    const ow_layout_stack *layouts;
    const ow_indent *indent;
    bool mid_line; /* the next line continues one that is already indented */
    ow_buf json;   /* a serialized array or object, before escaping */
} renderer;

/* Reading this many bytes without writing them counts as a step. */
enum { BYTES_PER_STEP = 16 };

static ow_status render_nodes(renderer *r, const ow_template_node *node, const context *inner);

static ow_json **find_member(renderer *r, const ow_json *value, ow_str key) {
    r->steps += 1 + key.len / BYTES_PER_STEP;
    if (!value || value->type != OW_JSON_OBJECT)
        return NULL;
    return ow_json_find(ow_json_as_container(value), key);
}

/* Only a name's first key is looked up in outer contexts. A null member still shadows them. */
static inline const ow_json *look_up_value(renderer *r, const ow_template_node *tag,
                                           const context *inner) {
    ow_str key = {tag->name.data, tag->first_key_length};
    if (!key.len && tag->name.len == 1)
        return inner->value;
    ow_json **slot = NULL;
    for (; inner && !slot; inner = inner->outer)
        slot = find_member(r, inner->value, key);
    for (size_t i = r->root_count; i && !slot; i--)
        slot = find_member(r, r->roots[i - 1], key);
    if (key.len < tag->name.len)
        for (ow_str rest = ow_str_skip(tag->name, key.len + 1); slot && rest.data;)
            slot = find_member(r, *slot, ow_str_cut(&rest, '.'));
    return slot ? *slot : NULL;
}

static bool is_truthy(const ow_json *value) {
    return value && (value->size || value->type == OW_JSON_OBJECT);
}

static ow_status write_json(renderer *r, const ow_template_node *tag, const ow_json *value) {
    r->json.len = 0;
    ow_status status = ow_json_append(&r->json, value);
    if (status == OW_NO_MEMORY)
        return ow_template_fail_no_memory(r->error, tag->file);
    if (status)
        return ow_template_fail(r->error, tag, "\"%.*s\" is cyclic or nested deeper than %d levels",
                                OW_STR_ARGS(tag->name), OW_JSON_MAX_DEPTH);
    r->steps += r->json.len / BYTES_PER_STEP;
    ow_buf_add_html_as(r->out, ow_buf_as_str(&r->json), tag->escape);
    return OW_OK;
}

static ow_status write_value(renderer *r, const ow_template_node *tag, const ow_json *value) {
    if (ow_json_is_container(value))
        return write_json(r, tag, value);
    ow_str text = value ? ow_json_get_text(value) : OW_STR("");
    if (value && value->type == OW_JSON_BOOL)
        text = value->size ? OW_STR("true") : OW_STR("false");
    r->steps += text.len / BYTES_PER_STEP;
    if (tag->escape == OW_ESCAPE_TEXT)
        ow_buf_add_html(r->out, text);
    else
        ow_buf_add_html_as(r->out, text, tag->escape);
    return OW_OK;
}

static ow_status render_section(renderer *r, const ow_template_node *tag, const context *outer) {
    context row = {look_up_value(r, tag, outer), outer};
    if (!is_truthy(row.value) || !tag->body)
        return OW_OK;
    if (row.value->type != OW_JSON_ARRAY)
        return render_nodes(r, tag->body, &row);
    const ow_json_container *list = ow_json_as_container(row.value);
    ow_status status = OW_OK;
    for (uint32_t i = 0; !status && i < list->head.size; i++) {
        row.value = list->slots[i];
        status = render_nodes(r, tag->body, &row);
    }
    return status;
}

/* Renders an include or a block, whose content may have been written elsewhere. */
[[gnu::noinline]] static ow_status render_include_or_block(renderer *r, const ow_template_node *tag,
                                                           const context *inner) {
    const ow_layout_stack *layouts = r->layouts;
    const ow_indent *indent = r->indent;
    ow_layout_stack layout = {tag, layouts};
    ow_indent storage;
    const ow_template_node *body = NULL;
    if (tag->kind == OW_NODE_BLOCK) {
        const ow_template_node *override =
            ow_layout_stack_find_override(&r->layouts, tag, &r->steps);
        if (!override)
            return render_nodes(r, tag->body, inner);
        body = override->body;
        r->mid_line |= !tag->standalone;
    } else if (tag->target) {
        body = tag->target->program;
        r->layouts = tag->body ? &layout : layouts;
    }
    r->indent = ow_indent_push(tag, indent, &storage);
    ow_status status = render_nodes(r, body, inner);
    r->layouts = layouts;
    r->indent = indent;
    r->mid_line &= tag->standalone;
    return status;
}

static ow_status render_tag(renderer *r, const ow_template_node *tag, const context *inner) {
    if (tag->kind == OW_NODE_VALUE)
        return write_value(r, tag, look_up_value(r, tag, inner));
    if (tag->kind == OW_NODE_TEXT)
        return OW_OK;
    if (tag->kind == OW_NODE_INVERTED && is_truthy(look_up_value(r, tag, inner)))
        return OW_OK;
    if (r->depth == OW_TEMPLATE_MAX_DEPTH)
        return ow_template_fail_too_deep(r->error, tag);
    r->depth++;
    ow_status status = tag->kind == OW_NODE_SECTION    ? render_section(r, tag, inner)
                       : tag->kind == OW_NODE_INVERTED ? render_nodes(r, tag->body, inner)
                                                       : render_include_or_block(r, tag, inner);
    r->depth--;
    return status;
}

OW_COLD static ow_status fail_too_large(renderer *r, const ow_template_node *node) {
    return ow_template_fail(r->error, node, "the output is larger than %d MiB",
                            OW_TEMPLATE_MAX_OUTPUT >> 20);
}

static ow_status start_line(renderer *r, const ow_template_node *node) {
    const ow_indent *indent = r->mid_line ? NULL : r->indent;
    r->mid_line = false;
    if (indent && r->out->len + indent->width > r->max_length)
        return fail_too_large(r, node);
    ow_indent_write(r->out, indent);
    return OW_OK;
}

static ow_status render_nodes(renderer *r, const ow_template_node *node, const context *inner) {
    for (; node; node = node->next) {
        if (++r->steps > OW_TEMPLATE_MAX_STEPS)
            return ow_template_fail(r->error, node, "rendering takes more than %d steps",
                                    OW_TEMPLATE_MAX_STEPS);
        if (r->out->len + node->text.len > r->max_length)
            return fail_too_large(r, node);
        ow_status status = node->starts_line ? start_line(r, node) : OW_OK;
        if (status)
            return status;
        ow_buf_add(r->out, node->text);
        if ((status = render_tag(r, node, inner)))
            return status;
    }
    return OW_OK;
}

ow_status ow_template_render(const ow_template *template, const ow_json *const *contexts,
                             size_t count, ow_buf *out, ow_template_error *error) {
    if (template->error) {
        *error = *template->error;
        return OW_BAD_INPUT;
    }
    context innermost = {0};
    while (count && !innermost.value)
        innermost.value = contexts[--count];
    renderer r = {out, error, contexts, count, .max_length = out->len + OW_TEMPLATE_MAX_OUTPUT};
    ow_status status = render_nodes(&r, template->program, &innermost);
    ow_buf_free(&r.json);
    if (!status && out->len > r.max_length)
        return fail_too_large(&r, &(ow_template_node){.file = template->name});
    return out->failed ? ow_template_fail_no_memory(error, template->name) : status;
}
