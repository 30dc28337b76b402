/* The memory layout of compiled templates, and what the parser, linker and renderer share. */
#pragma once

#include "format/template/html.h"
#include "format/template/template.h"

typedef enum ow_template_node_kind : uint8_t {
    OW_NODE_TEXT,     /* no tag */
    OW_NODE_VALUE,    /* {{name}}, {{{name}}} and {{&name}} */
    OW_NODE_SECTION,  /* {{#name}} */
    OW_NODE_INVERTED, /* {{^name}} */
    OW_NODE_BLOCK,    /* {{$name}} */
    OW_NODE_INCLUDE,  /* {{>name}}, and {{<name}}, whose body is its block overrides */
} ow_template_node_kind;

/* Literal text and the tag after it. Parsed text never runs past the end of a line. */
typedef struct ow_template_node {
    struct ow_template_node *next, *body;
    ow_str text, name;
    ow_str indent; /* what an include or an overridden block adds to each of its lines */
    struct ow_template *target; /* what an include names; NULL if that is missing */
    const char *file;
    uint32_t line;
    uint16_t first_key_length; /* the bytes of `name` before any dot */
    ow_template_node_kind kind;
    ow_html_escape escape;
    bool starts_line; /* indentation goes before `text` */
    bool standalone;  /* the tag has its line to itself */
} ow_template_node;

struct ow_template {
    const char *name;
    ow_template_node *parsed;
    ow_template_node *program;      /* what is rendered: `parsed`, or its expansion as a view */
    const ow_template_error *error; /* why it can only be used inside other views, if so */
    struct ow_template *next;
    uint32_t line_count;
    bool is_referenced; /* by an include in some template */
    bool included;      /* in the expansion of some view */
};

struct ow_templates {
    ow_arena *arena;
    ow_template_mode mode;
    ow_template *added;
    ow_template **sorted; /* by name, once linked */
    size_t count, node_count;
};

/* The enclosing layout tags, innermost first. */
typedef struct ow_layout_stack {
    const ow_template_node *tag;
    const struct ow_layout_stack *outer;
} ow_layout_stack;

/* The indentation at a node, innermost first. */
typedef struct ow_indent {
    ow_str text;
    size_t width; /* including all of `outer` */
    const struct ow_indent *outer;
} ow_indent;

/* The override of `block`, or NULL; the outermost wins. If there is one, `*layouts` becomes the
 * layouts that enclose the override. Adds the work done to `*steps`. */
const ow_template_node *ow_layout_stack_find_override(const ow_layout_stack **layouts,
                                                      const ow_template_node *block, size_t *steps);

/* The indentation inside an include or an overridden block. The result may point to `storage`. */
const ow_indent *ow_indent_push(const ow_template_node *tag, const ow_indent *outer,
                                ow_indent *storage);

void ow_indent_write(ow_buf *out, const ow_indent *indent);

/* Sets `*error` to a message located at `node`, and returns OW_BAD_INPUT. */
OW_PRINTF(3, 4) ow_status ow_template_fail(ow_template_error *error, const ow_template_node *node,
                                           const char *format, ...);

ow_status ow_template_fail_too_deep(ow_template_error *error, const ow_template_node *node);

/* Sets `*error`, and returns OW_NO_MEMORY. */
ow_status ow_template_fail_no_memory(ow_template_error *error, const char *name);

/* Fills `template->parsed`, which points into `source`. */
ow_status ow_template_parse(ow_templates *set, ow_template *template, ow_str source,
                            ow_template_error *error);

/* Gives each template of a resolved set its `program` as an HTML view, or its `error`. */
ow_status ow_templates_expand(ow_templates *set, ow_template_error *error);
