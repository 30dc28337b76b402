/* Expanding templates into HTML views.
 *
 * Each view gets its own copy of its layouts and partials, with blocks overridden, lines indented
 * and joined, and an escape chosen for each value. A section may be rendered any number of times,
 * so the walk tracks every HTML context that the document could be in, and a value must be safe in
 * all. */
#include "format/template/html_context.h"
#include "format/template/tree.h"

#include <stdlib.h>

enum {
    MAX_CONTEXTS = 32,
    BYTES_PER_NODE = 128, /* a long line counts as several, which bounds the text too */
};

typedef struct context_set {
    size_t count;
    ow_html_context items[MAX_CONTEXTS];
} context_set;

/* A template that is being expanded. If it includes itself, it shares this expansion. */
typedef struct include_frame {
    const ow_template *source;
    ow_template *expansion;
    const ow_layout_stack *layouts;
    context_set entry;
    const ow_template_node *recursion; /* an include that shares it, if any */
    struct include_frame *outer;
} include_frame;

/* Context sets are too large for the stack at maximum depth, so each level's are stored here. */
typedef union level {
    include_frame include_frame;
    struct {
        context_set entry, other; /* at the body's start, and if the body is skipped */
    } section;
} level;

typedef struct expander {
    ow_arena *arena;
    ow_template_error *error;
    const char *view;
    context_set contexts;
    ow_buf text; /* literal text not yet attached to a node */
    ow_template_node **tail;
    include_frame *frames;
    const ow_layout_stack *layouts;
    const ow_indent *indent;
    bool mid_line; /* the next line continues one that is already indented */
    size_t cost, depth;
    level levels[OW_TEMPLATE_MAX_DEPTH + 1];
} expander;

static ow_status expand_nodes(expander *e, const ow_template_node *node);

static bool has_context(const context_set *set, const ow_html_context *context) {
    for (size_t i = 0; i < set->count; i++)
        if (!memcmp(&set->items[i], context, sizeof *context))
            return true;
    return false;
}

static bool has_all_contexts(const context_set *set, const context_set *others) {
    for (size_t i = 0; i < others->count; i++)
        if (!has_context(set, &others->items[i]))
            return false;
    return true;
}

static void remove_duplicates(context_set *set) {
    size_t count = set->count;
    set->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!has_context(set, &set->items[i]))
            set->items[set->count++] = set->items[i];
}

static ow_status merge_contexts(expander *e, const ow_template_node *tag, context_set *set,
                                const context_set *others) {
    for (size_t i = 0; i < others->count; i++) {
        if (has_context(set, &others->items[i]))
            continue;
        if (set->count == MAX_CONTEXTS)
            return ow_template_fail(e->error, tag,
                                    "the sections here can produce too many different names; begin "
                                    "each with a space, or put whole tags in them");
        set->items[set->count++] = others->items[i];
    }
    return OW_OK;
}

/* Appends a copy of `tag`, with the text that precedes it. */
static ow_status emit_node(expander *e, const ow_template_node *tag, ow_template_node **emitted) {
    ow_str text = {ow_arena_copy(e->arena, ow_buf_as_str(&e->text)), e->text.len};
    ow_template_node *node = *emitted = ow_arena_alloc(e->arena, sizeof *node);
    if (!node || !text.data)
        return ow_template_fail_no_memory(e->error, e->view);
    *node = *tag;
    node->text = text;
    node->next = node->body = NULL;
    node->starts_line = node->standalone = false;
    e->text.len = 0;
    *e->tail = node;
    e->tail = &node->next;
    return OW_OK;
}

/* Expands `body` into a list of its own. */
static ow_status expand_into(expander *e, const ow_template_node *body, ow_template_node **list) {
    ow_template_node **tail = e->tail, *last;
    *list = NULL;
    e->tail = list;
    ow_status status = expand_nodes(e, body);
    if (!status && body && e->text.len)
        status = emit_node(e, &(ow_template_node){.file = body->file, .line = body->line}, &last);
    e->tail = tail;
    return status;
}

static ow_status expand_text(expander *e, const ow_template_node *node) {
    size_t start = e->text.len;
    if (node->starts_line && !e->mid_line)
        ow_indent_write(&e->text, e->indent);
    e->mid_line &= !node->starts_line;
    ow_buf_add(&e->text, node->text);
    if (e->text.failed)
        return ow_template_fail_no_memory(e->error, e->view);
    for (size_t i = 0; i < e->contexts.count; i++) {
        for (size_t at = start; at < e->text.len; at++) {
            const char *message = ow_html_feed_char(&e->contexts.items[i], e->text.data[at]);
            if (message)
                return ow_template_fail(e->error, node, "%s", message);
        }
    }
    remove_duplicates(&e->contexts);
    return OW_OK;
}

/* Makes `*escape` an escape that is also valid where `other` is required. False if none exists. */
static bool merge_escapes(ow_html_escape *escape, ow_html_escape other) {
    ow_html_escape low = OW_MIN(*escape, other), high = OW_MAX(*escape, other);
    if (low == OW_ESCAPE_TEXT && high == OW_ESCAPE_FIRST_TEXT)
        *escape = OW_ESCAPE_TEXT;
    else if (low == OW_ESCAPE_URL_PART && high == OW_ESCAPE_URL)
        *escape = OW_ESCAPE_URL;
    else
        return low == high;
    return true;
}

static ow_status expand_value(expander *e, const ow_template_node *tag) {
    ow_html_escape escape = OW_ESCAPE_TEXT;
    for (size_t i = 0; i < e->contexts.count; i++) {
        ow_html_escape needed;
        const char *message = ow_html_feed_value(&e->contexts.items[i], &needed);
        if (!message && tag->escape == OW_ESCAPE_NONE && e->contexts.items[i].state != OW_HTML_TEXT)
            message = "an unescaped value can only go between tags; use two braces";
        if (i == 0)
            escape = needed;
        if (!message && !merge_escapes(&escape, needed))
            message = "its escaping would depend on an earlier section; put the whole attribute "
                      "in that section";
        if (message)
            return ow_template_fail(e->error, tag, "{{%.*s}}: %s", (int)OW_MIN(tag->name.len, 40),
                                    tag->name.data, message);
    }
    ow_template_node *value;
    ow_status status = emit_node(e, tag, &value);
    if (!status && tag->escape != OW_ESCAPE_NONE)
        value->escape = escape;
    return status;
}

/* Leaves in `e->contexts` the contexts after the body has been rendered once or more. */
static ow_status expand_body(expander *e, const ow_template_node *tag, context_set *entry) {
    ow_template_node *section;
    ow_status status = emit_node(e, tag, &section);
    while (!status) {
        e->contexts = *entry;
        if ((status = expand_into(e, tag->body, &section->body)))
            break;
        for (size_t i = 0; i < e->contexts.count; i++)
            if (!ow_html_is_same_construct(&entry->items[0], &e->contexts.items[i]))
                return ow_template_fail(e->error, tag,
                                        "section \"%.*s\" must end where it began: between tags, "
                                        "or in the same tag, attribute, script or SVG",
                                        OW_STR_ARGS(tag->name));
        if (tag->kind == OW_NODE_INVERTED || has_all_contexts(entry, &e->contexts))
            break;
        status = merge_contexts(e, tag, entry, &e->contexts);
    }
    return status;
}

/* Whether `tag` and the next are a section and its inverse, of which exactly one is rendered. */
static bool has_else(const ow_template_node *tag) {
    const ow_template_node *next = tag->next;
    ow_template_node_kind inverse =
        tag->kind == OW_NODE_SECTION ? OW_NODE_INVERTED : OW_NODE_SECTION;
    return next && next->kind == inverse && !next->text.len && !next->starts_line &&
           ow_str_equal(next->name, tag->name);
}

/* Advances `*tag` to its inverse, if it has one. */
static ow_status expand_section(expander *e, const ow_template_node **tag) {
    context_set *entry = &e->levels[e->depth].section.entry;
    context_set *other = &e->levels[e->depth].section.other;
    *entry = *other = e->contexts;
    ow_status status = expand_body(e, *tag, entry);
    if (!status && has_else(*tag)) {
        *tag = (*tag)->next;
        *entry = *other;
        *other = e->contexts;
        status = expand_body(e, *tag, entry);
    }
    return status ? status : merge_contexts(e, *tag, &e->contexts, other);
}

static ow_status expand_block(expander *e, const ow_template_node *tag) {
    const ow_layout_stack *layouts = e->layouts;
    const ow_indent *indent = e->indent;
    size_t steps = 0;
    const ow_template_node *override = ow_layout_stack_find_override(&e->layouts, tag, &steps);
    if (!override)
        return expand_nodes(e, tag->body);
    ow_indent storage;
    e->indent = ow_indent_push(tag, indent, &storage);
    e->mid_line |= !tag->standalone;
    ow_status status = expand_nodes(e, override->body);
    e->mid_line &= tag->standalone;
    e->layouts = layouts;
    e->indent = indent;
    return status;
}

static ow_status expand_template(expander *e, const ow_template *source, ow_template *expansion) {
    include_frame *frame = &e->levels[e->depth].include_frame;
    frame->source = source;
    frame->expansion = expansion;
    frame->layouts = e->layouts;
    frame->entry = e->contexts;
    frame->recursion = NULL;
    frame->outer = e->frames;
    e->frames = frame;
    ow_status status = expand_into(e, source->parsed, &expansion->program);
    e->frames = frame->outer;
    if (!status && frame->recursion && !has_all_contexts(&frame->entry, &e->contexts))
        return ow_template_fail(e->error, frame->recursion,
                                "a view that includes itself must end where it began, such as "
                                "between tags");
    return status;
}

static ow_status expand_target(expander *e, const ow_template_node *tag,
                               ow_template_node *include) {
    for (include_frame *active = e->frames; active; active = active->outer) {
        if (active->source == tag->target && active->layouts == e->layouts &&
            has_all_contexts(&active->entry, &e->contexts)) {
            active->recursion = tag;
            include->target = active->expansion;
            e->contexts = active->entry;
            return OW_OK;
        }
    }
    include->target = ow_arena_alloc(e->arena, sizeof *include->target);
    if (!include->target)
        return ow_template_fail_no_memory(e->error, e->view);
    *include->target = (ow_template){.name = tag->target->name};
    tag->target->included = true;
    return expand_template(e, tag->target, include->target);
}

/* A layout tag inside itself adds no override, since the outermost override wins. */
static bool adds_overrides(const ow_layout_stack *layouts, const ow_template_node *tag) {
    while (layouts && layouts->tag != tag)
        layouts = layouts->outer;
    return tag->body && !layouts;
}

static ow_status expand_include(expander *e, const ow_template_node *tag) {
    ow_template_node *include;
    ow_status status = emit_node(e, tag, &include);
    if (status)
        return status;
    ow_layout_stack layout = {tag, e->layouts};
    const ow_indent *indent = e->indent;
    ow_indent storage;
    if (adds_overrides(e->layouts, tag))
        e->layouts = &layout;
    e->indent = ow_indent_push(tag, indent, &storage);
    status = expand_target(e, tag, include);
    e->layouts = layout.outer;
    e->indent = indent;
    return status;
}

static ow_status expand_tag(expander *e, const ow_template_node **tag) {
    ow_template_node_kind kind = (*tag)->kind;
    if (kind == OW_NODE_TEXT)
        return OW_OK;
    if (kind == OW_NODE_VALUE)
        return expand_value(e, *tag);
    if (e->depth == OW_TEMPLATE_MAX_DEPTH)
        return ow_template_fail_too_deep(e->error, *tag);
    e->depth++;
    ow_status status = kind == OW_NODE_BLOCK     ? expand_block(e, *tag)
                       : kind == OW_NODE_INCLUDE ? expand_include(e, *tag)
                                                 : expand_section(e, tag);
    e->depth--;
    return status;
}

static ow_status expand_nodes(expander *e, const ow_template_node *node) {
    for (; node; node = node->next) {
        e->cost += 1 + node->text.len / BYTES_PER_NODE;
        if (e->cost > OW_TEMPLATE_MAX_NODES)
            return ow_template_fail(e->error, node, "\"%s\" expands to more than %d lines and tags",
                                    e->view, OW_TEMPLATE_MAX_NODES);
        ow_status status = expand_text(e, node);
        if (status || (status = expand_tag(e, &node)))
            return status;
    }
    return OW_OK;
}

static ow_status expand_view(expander *e, ow_template *view) {
    e->view = view->name;
    e->contexts = (context_set){.count = 1};
    e->text.len = e->cost = 0;
    ow_status status = expand_template(e, view, view);
    for (size_t i = 0; !status && i < e->contexts.count; i++)
        if (e->contexts.items[i].state != OW_HTML_TEXT)
            return ow_template_fail(
                e->error, &(ow_template_node){.file = view->name, .line = view->line_count},
                "the view ends inside a tag, attribute, comment or raw text element "
                "such as a script; look for a missing quote, > or end tag");
    return status;
}

/* A partial may be valid only where it is included, such as inside a tag. Its error as a standalone
 * view is then stored, and reported if it is rendered directly. */
static ow_status expand_or_store_error(expander *e, ow_template *view) {
    bool included = view->included;
    ow_status status = expand_view(e, view);
    if (status != OW_BAD_INPUT || !included)
        return status;
    ow_template_error *error_copy = ow_arena_alloc(e->arena, sizeof *error_copy);
    if (!error_copy)
        return ow_template_fail_no_memory(e->error, view->name);
    *error_copy = *e->error;
    view->error = error_copy;
    return OW_OK;
}

ow_status ow_templates_expand(ow_templates *set, ow_template_error *error) {
    expander *e = calloc(1, sizeof *e);
    if (!e)
        return ow_template_fail_no_memory(error, "");
    e->arena = set->arena;
    e->error = error;
    ow_status status = OW_OK;
    /* Unreferenced views are expanded first, which sets `included` on the others. */
    for (int is_referenced = 0; is_referenced <= 1; is_referenced++)
        for (size_t i = 0; !status && i < set->count; i++)
            if (set->sorted[i]->is_referenced == is_referenced)
                status = expand_or_store_error(e, set->sorted[i]);
    ow_buf_free(&e->text);
    free(e);
    return status;
}
