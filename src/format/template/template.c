/* Sets of templates: adding, finding, and resolving each include to its target. */
#include "base/utf8.h"
#include "format/template/tree.h"

#include <stdlib.h>

ow_templates *ow_templates_new(ow_arena *arena, ow_template_mode mode) {
    ow_templates *set = ow_arena_alloc(arena, sizeof *set);
    if (set)
        *set = (ow_templates){.arena = arena, .mode = mode};
    return set;
}

/* Undoes what some editors do to a file: a byte-order mark, and line ends other than LF. */
static size_t normalize_source(char *text, size_t len) {
    size_t new_length = 0;
    for (size_t i = ow_utf8_get_bom_length((ow_str){text, len}); i < len; i++)
        if (text[i] != '\r' || text[i + 1] != '\n')
            text[new_length++] = text[i] == '\r' ? '\n' : text[i];
    return new_length;
}

/* Views are served as UTF-8. A NUL indicates UTF-16. */
static ow_status check_encoding(const char *name, ow_str text, ow_template_error *error) {
    ow_template_node node = {.file = name, .line = 1};
    while (text.len) {
        size_t length = *text.data ? ow_utf8_get_sequence_length(text) : 0;
        if (!length)
            return ow_template_fail(error, &node, "this is not UTF-8 text; save the view as UTF-8");
        node.line += *text.data == '\n';
        text = ow_str_skip(text, length);
    }
    return OW_OK;
}

ow_status ow_templates_add(ow_templates *set, const char *name, ow_str source,
                           ow_template_error *error) {
    ow_template *template = ow_arena_alloc(set->arena, sizeof *template);
    const char *name_copy = ow_arena_copy(set->arena, ow_str_of(name));
    char *text = ow_arena_copy(set->arena, source);
    if (!template || !name_copy || !text)
        return ow_template_fail_no_memory(error, name_copy ? name_copy : "");
    *template = (ow_template){.name = name_copy, .next = set->added};
    source.data = text;
    if (set->mode == OW_TEMPLATE_HTML) {
        source.len = normalize_source(text, source.len);
        OW_TRY(check_encoding(name_copy, source, error));
    }
    OW_TRY(ow_template_parse(set, template, source, error));
    set->added = template;
    set->count++;
    return OW_OK;
}

static int compare_name(const void *name, const void *entry) {
    const ow_str *key = name;
    ow_str found = ow_str_of((*(ow_template *const *)entry)->name);
    int order = memcmp(key->data, found.data, OW_MIN(key->len, found.len));
    return order ? order : (key->len > found.len) - (key->len < found.len);
}

static int compare_entries(const void *a, const void *b) {
    return strcmp((*(ow_template *const *)a)->name, (*(ow_template *const *)b)->name);
}

static ow_template *find_template(const ow_templates *set, ow_str name) {
    if (!set->sorted)
        return NULL;
    ow_template **entry = bsearch(&name, set->sorted, set->count, sizeof *entry, compare_name);
    return entry ? *entry : NULL;
}

const ow_template *ow_templates_find(const ow_templates *set, const char *name) {
    return find_template(set, ow_str_of(name));
}

static ow_status sort_templates(ow_templates *set, ow_template_error *error) {
    ow_template **sorted = ow_arena_alloc(set->arena, (set->count + 1) * sizeof *sorted);
    if (!sorted)
        return ow_template_fail_no_memory(error, "");
    size_t count = 0;
    for (ow_template *template = set->added; template; template = template->next)
        sorted[count++] = template;
    qsort(sorted, count, sizeof *sorted, compare_entries);
    for (size_t i = 1; i < count; i++)
        if (!compare_entries(&sorted[i - 1], &sorted[i]))
            return ow_template_fail(error, &(ow_template_node){.file = sorted[i]->name},
                                    "two templates have this name");
    set->sorted = sorted;
    return OW_OK;
}

static ow_status resolve_includes(const ow_templates *set, ow_template_node *node,
                                  ow_template_error *error) {
    for (; node; node = node->next) {
        if (node->kind == OW_NODE_INCLUDE) {
            node->target = find_template(set, node->name);
            if (node->target)
                node->target->is_referenced = true;
            else if (set->mode == OW_TEMPLATE_HTML)
                return ow_template_fail(error, node, "there is no view named \"%.*s\"",
                                        OW_STR_ARGS(node->name));
        }
        ow_status status = resolve_includes(set, node->body, error);
        if (status)
            return status;
    }
    return OW_OK;
}

ow_status ow_templates_link(ow_templates *set, ow_template_error *error) {
    ow_status status = sort_templates(set, error);
    for (size_t i = 0; !status && i < set->count; i++) {
        set->sorted[i]->program = set->sorted[i]->parsed;
        status = resolve_includes(set, set->sorted[i]->parsed, error);
    }
    if (!status && set->mode == OW_TEMPLATE_HTML)
        status = ow_templates_expand(set, error);
    if (status)
        set->sorted = NULL;
    return status;
}
