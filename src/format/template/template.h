/* Mustache templates with partials and layouts, compiled once and rendered over JSON values.
 *
 * Add every template to a set, link it, and then render. Nothing here suspends or does I/O.
 * docs/templates.md gives the syntax and the rules of escaping. */
#pragma once

#include "format/json/json.h"

constexpr int OW_TEMPLATE_MAX_NAME = 256; /* bytes in a tag's name, or in a delimiter */
constexpr int OW_TEMPLATE_MAX_NODES =
    500000;                                /* lines and tags in a set, and in one expanded view */
constexpr int OW_TEMPLATE_MAX_DEPTH = 200; /* sections, partials and blocks inside one another */
constexpr int OW_TEMPLATE_MAX_STEPS = 20000000; /* lines, tags, rows and lookups in one rendering */
constexpr int OW_TEMPLATE_MAX_OUTPUT = 64 << 20; /* bytes in one rendering */

/* A set of templates that refer to each other by name. It is read-only once linked, so any thread
 * may render. */
typedef struct ow_templates ow_templates;
typedef struct ow_template ow_template;

typedef enum {
    OW_TEMPLATE_PLAIN, /* exactly the specification; the source may be untrusted */
    OW_TEMPLATE_HTML,  /* views: each value is escaped for its context, or the view is rejected */
} ow_template_mode;

/* `name` lasts as long as the set. `line` counts from 1, and is 0 if the error has no line. */
typedef struct ow_template_error {
    const char *name;
    size_t line;
    char text[200];
} ow_template_error;

/* An empty set that lives in `arena`; or NULL. */
ow_templates *ow_templates_new(ow_arena *arena, ow_template_mode mode);

/* Each function that takes `error` returns OW_OK, or else sets it and returns OW_BAD_INPUT or
 * OW_NO_MEMORY. */

/* Compiles a template, and copies both `name` and `source`. */
ow_status ow_templates_add(ow_templates *set, const char *name, ow_str source,
                           ow_template_error *error);

/* Call it once, after the last template is added. Two templates with one name are an error. */
ow_status ow_templates_link(ow_templates *set, ow_template_error *error);

/* The template of that name, in a linked set; or NULL. */
const ow_template *ow_templates_find(const ow_templates *set, const char *name);

/* Appends to `out`, where a failure may leave part of the result. Names are looked up in
 * `contexts`, which come outermost first, and of which any may be NULL. */
ow_status ow_template_render(const ow_template *template, const ow_json *const *contexts,
                             size_t count, ow_buf *out, ow_template_error *error);
