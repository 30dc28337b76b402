/* Contexts in an HTML document, as the WHATWG tokenizer distinguishes them, and what a value may do
 * in each. The values may be hostile, but the markup is trusted: tree construction is followed only
 * as far as raw text, SVG and MathML need. */
#pragma once

#include "format/template/html.h"

typedef enum ow_html_state : uint8_t {
    OW_HTML_TEXT,
    OW_HTML_RAW, /* in an element that only its own end tag ends */
    OW_HTML_TAG_OPEN,
    OW_HTML_TAG_NAME,
    OW_HTML_BEFORE_NAME,
    OW_HTML_SLASH, /* in a tag, where `>` would make it self-closing */
    OW_HTML_NAME,
    OW_HTML_AFTER_NAME,
    OW_HTML_BEFORE_VALUE,
    OW_HTML_UNQUOTED,
    OW_HTML_QUOTED,
    OW_HTML_DECLARATION, /* after `<!` */
    OW_HTML_COMMENT,
    OW_HTML_BOGUS_COMMENT, /* a doctype, or anything else that the next `>` ends */
} ow_html_state;

/* A name in lower case, padded with NULs. */
typedef struct ow_html_name {
    char text[20];
} ow_html_name;

/* What is known of a quoted attribute. Zero is its start. */
typedef struct ow_html_attribute {
    uint8_t part;      /* of a URL or a style */
    ow_html_name word; /* the scheme, character reference or CSS function being read */
} ow_html_attribute;

/* Zero is the start of a document. What no longer matters is zeroed and there is no padding, so
 * contexts are compared as bytes. */
typedef struct ow_html_context {
    ow_html_state state;
    uint8_t svg_depth, math_depth; /* how many of each are open */
    uint8_t matched;               /* progress through the end of a comment or of raw text */
    char quote;
    bool is_end_tag;          /* the tag is an end tag */
    bool drops_newline;       /* directly after <pre> or <textarea> */
    bool http_equiv;          /* the tag has that attribute */
    bool has_dynamic_content; /* the tag has a value in its `content` */
    ow_html_name element, name;
    ow_html_attribute attribute;
} ow_html_context;

/* These two advance `context`. They return NULL, or a static error message that says what to do. */
const char *ow_html_feed_char(ow_html_context *context, char c);
const char *ow_html_feed_value(ow_html_context *context, ow_html_escape *escape);

/* Whether the two are in the same construct: text, one tag, one attribute, and so on. */
bool ow_html_is_same_construct(const ow_html_context *a, const ow_html_context *b);

/* The rest is private to html_context.c and html_attribute.c. */

const char *ow_html_attribute_feed_char(ow_html_context *context, char c);
const char *ow_html_attribute_feed_value(ow_html_context *context, ow_html_escape *escape);

/* Adds to an attribute's name. All names without a special meaning become the same. */
void ow_html_attribute_name_append(ow_html_name *name, char c);

/* Whether `list`, which has a space after each entry, holds `word`. */
bool ow_html_name_is_in(const ow_html_name *word, const char *list);

/* A word that is too long is truncated, and then equals no entry of any list. */
static inline void ow_html_name_append(ow_html_name *word, char c) {
    size_t len = strlen(word->text);
    if (len < sizeof word->text - 1)
        word->text[len] = c ? ow_to_lower(c) : '?';
}

static inline bool ow_html_is_space(char c) {
    return ow_is_one_of(c, " \t\n\r\f");
}
