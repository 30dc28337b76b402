/* The states of HTML's tokenizer, with one function for each. */
#include "format/template/html_context.h"

#define ESCAPABLE_ELEMENTS "textarea title "
#define RAW_ELEMENTS ESCAPABLE_ELEMENTS "script style iframe noembed noframes plaintext xmp "

static const char meta_error[] =
    "a value cannot go in a <meta http-equiv>; redirect, or set the header, in the action";

static bool is_letter(char c) {
    return ow_to_lower(c) >= 'a' && ow_to_lower(c) <= 'z';
}

static bool is_foreign(const ow_html_context *context) {
    return context->svg_depth || context->math_depth;
}

/* Clears the state of the current tag, comment or raw text. */
static void reset_state(ow_html_context *context, ow_html_state state) {
    *context = (ow_html_context){
        .state = state, .svg_depth = context->svg_depth, .math_depth = context->math_depth};
}

static void count_nesting(uint8_t *open, const ow_html_context *tag) {
    if (*open == UINT8_MAX) /* saturated: all that follows is treated as inside the element */
        return;
    if (tag->is_end_tag && *open)
        --*open;
    else if (!tag->is_end_tag && tag->state != OW_HTML_SLASH)
        ++*open;
}

static void end_tag(ow_html_context *context) {
    ow_html_context tag = *context;
    reset_state(context, OW_HTML_TEXT);
    if (ow_html_name_is_in(&tag.element, "svg "))
        count_nesting(&context->svg_depth, &tag);
    if (ow_html_name_is_in(&tag.element, "math "))
        count_nesting(&context->math_depth, &tag);
    if (tag.is_end_tag)
        return;
    context->drops_newline = ow_html_name_is_in(&tag.element, "pre textarea listing ");
    if (ow_html_name_is_in(&tag.element, RAW_ELEMENTS)) {
        context->state = OW_HTML_RAW;
        context->element = tag.element;
    }
}

static void end_attribute(ow_html_context *context, ow_html_state state) {
    context->state = state;
    context->quote = '\0';
    context->name = (ow_html_name){0};
    context->attribute = (ow_html_attribute){0};
}

static void feed_tag_char(ow_html_context *context, char c) {
    bool named = context->state == OW_HTML_NAME || context->state == OW_HTML_AFTER_NAME;
    if (c == '>') {
        end_tag(context);
    } else if (c == '/') {
        end_attribute(context, OW_HTML_SLASH);
    } else if (ow_html_is_space(c)) {
        context->state = named ? OW_HTML_AFTER_NAME : OW_HTML_BEFORE_NAME;
    } else if (context->state == OW_HTML_TAG_NAME) {
        ow_html_name_append(&context->element, c);
    } else if (c == '=' && named) {
        context->state = OW_HTML_BEFORE_VALUE;
        context->http_equiv |= ow_html_name_is_in(&context->name, "http-equiv ");
    } else {
        if (context->state != OW_HTML_NAME)
            end_attribute(context, OW_HTML_NAME);
        ow_html_attribute_name_append(&context->name, c);
    }
}

static void feed_tag_open_char(ow_html_context *context, char c) {
    if (is_letter(c)) {
        context->state = OW_HTML_TAG_NAME;
        ow_html_name_append(&context->element, c);
    } else if (context->is_end_tag) {
        reset_state(context, c == '>' ? OW_HTML_TEXT : OW_HTML_BOGUS_COMMENT);
    } else if (c == '/') {
        context->is_end_tag = true;
    } else if (c != '<') {
        reset_state(context, c == '!'   ? OW_HTML_DECLARATION
                             : c == '?' ? OW_HTML_BOGUS_COMMENT
                                        : OW_HTML_TEXT);
    }
}

static void feed_unquoted_char(ow_html_context *context, char c) {
    bool at_start = context->state == OW_HTML_BEFORE_VALUE;
    if (c == '>') {
        end_tag(context);
    } else if (at_start && (c == '"' || c == '\'')) {
        context->state = OW_HTML_QUOTED;
        context->quote = c;
    } else if (!ow_html_is_space(c)) {
        end_attribute(context, OW_HTML_UNQUOTED);
    } else if (!at_start) {
        context->state = OW_HTML_BEFORE_NAME;
    }
}

/* Values of `matched` in a comment. `<!-->`, `<!--->` and `--!>` end one too. */
enum { NO_DASH, ONE_DASH, TWO_DASHES, DASHES_BANG, OPENED, OPENED_DASH };

static void feed_comment_char(ow_html_context *context, char c) {
    static const uint8_t after_dash[] = {[NO_DASH] = ONE_DASH,      [ONE_DASH] = TWO_DASHES,
                                         [TWO_DASHES] = TWO_DASHES, [DASHES_BANG] = ONE_DASH,
                                         [OPENED] = OPENED_DASH,    [OPENED_DASH] = TWO_DASHES};
    if (c == '>' && context->matched >= TWO_DASHES)
        reset_state(context, OW_HTML_TEXT);
    else if (c == '-')
        context->matched = after_dash[context->matched];
    else
        context->matched = c == '!' && context->matched == TWO_DASHES ? DASHES_BANG : NO_DASH;
}

static const char *feed_declaration_char(ow_html_context *context, char c) {
    if (c == '[' && is_foreign(context))
        return "a CDATA section cannot go in SVG or MathML; write its text with &lt; and &amp;";
    if (c != '-')
        reset_state(context, c == '>' ? OW_HTML_TEXT : OW_HTML_BOGUS_COMMENT);
    else if (context->matched == NO_DASH)
        context->matched = ONE_DASH;
    else
        *context =
            (ow_html_context){OW_HTML_COMMENT, context->svg_depth, context->math_depth, OPENED};
    return NULL;
}

/* Values of `matched` in raw text. After `</` it goes up with each letter of the element's name. */
enum { NO_ANGLE, ANGLE_BANG, ANGLE_BANG_DASH, ANGLE, ANGLE_SLASH };

static uint8_t match_raw(const ow_html_context *context, char c) {
    uint8_t matched = context->matched;
    if (matched >= ANGLE_SLASH && c &&
        ow_to_lower(c) == context->element.text[matched - ANGLE_SLASH])
        return matched + 1;
    if (matched == ANGLE && (c == '/' || c == '!'))
        return c == '/' ? ANGLE_SLASH : ANGLE_BANG;
    if (matched == ANGLE_BANG && c == '-')
        return ANGLE_BANG_DASH;
    return c == '<' ? ANGLE : NO_ANGLE;
}

/* In SVG and MathML these elements hold markup, except in certain children that hold HTML again.
 * With no `<` in them, both interpretations agree. */
static const char *feed_raw_char(ow_html_context *context, char c) {
    uint8_t before = context->matched;
    if (before == ANGLE_SLASH + strlen(context->element.text) &&
        (ow_html_is_space(c) || c == '/' || c == '>')) {
        reset_state(context, OW_HTML_BEFORE_NAME);
        context->is_end_tag = true;
        feed_tag_char(context, c);
        return NULL;
    }
    if (before == ANGLE_BANG_DASH && c == '-' && ow_html_name_is_in(&context->element, "script "))
        return "<!-- in a script changes where the script ends; write \\x3C!-- or remove it";
    context->matched = match_raw(context, c);
    if (before && context->matched != before + 1 && is_foreign(context))
        return "in SVG or MathML, a title, style or script needs its end tag and cannot hold "
               "another <; write &lt;";
    return NULL;
}

const char *ow_html_feed_char(ow_html_context *context, char c) {
    context->drops_newline = false;
    switch (context->state) {
    case OW_HTML_TEXT:
        context->state = c == '<' ? OW_HTML_TAG_OPEN : OW_HTML_TEXT;
        break;
    case OW_HTML_RAW:
        return feed_raw_char(context, c);
    case OW_HTML_TAG_OPEN:
        feed_tag_open_char(context, c);
        break;
    case OW_HTML_TAG_NAME:
    case OW_HTML_BEFORE_NAME:
    case OW_HTML_SLASH:
    case OW_HTML_NAME:
    case OW_HTML_AFTER_NAME:
        feed_tag_char(context, c);
        break;
    case OW_HTML_BEFORE_VALUE:
    case OW_HTML_UNQUOTED:
        feed_unquoted_char(context, c);
        break;
    case OW_HTML_QUOTED:
        if (c != context->quote)
            return ow_html_attribute_feed_char(context, c);
        end_attribute(context, OW_HTML_BEFORE_NAME);
        break;
    case OW_HTML_DECLARATION:
        return feed_declaration_char(context, c);
    case OW_HTML_COMMENT:
        feed_comment_char(context, c);
        break;
    case OW_HTML_BOGUS_COMMENT:
        context->state = c == '>' ? OW_HTML_TEXT : OW_HTML_BOGUS_COMMENT;
        break;
    }
    return context->http_equiv && context->has_dynamic_content ? meta_error : NULL;
}

static const char *check_raw_value(const ow_html_context *context) {
    if (ow_html_name_is_in(&context->element, "script "))
        return "a value cannot go in a script; put it in an attribute, such as "
               "data-items=\"{{items}}\", and read that from the script";
    if (ow_html_name_is_in(&context->element, "style "))
        return "a value cannot go in a style sheet; choose a class, or set a property as in "
               "style=\"--size: {{size}}\"";
    if (!ow_html_name_is_in(&context->element, ESCAPABLE_ELEMENTS))
        return "escaping does not work inside this element; move the value out of it";
    return context->matched ? "a value here could complete an end tag; write &lt; for the <" : NULL;
}

const char *ow_html_feed_value(ow_html_context *context, ow_html_escape *escape) {
    *escape = context->drops_newline ? OW_ESCAPE_FIRST_TEXT : OW_ESCAPE_TEXT;
    context->drops_newline = false;
    switch (context->state) {
    case OW_HTML_TEXT:
        return NULL;
    case OW_HTML_RAW:
        return check_raw_value(context);
    case OW_HTML_QUOTED:
        if (ow_html_name_is_in(&context->element, "meta ") &&
            ow_html_name_is_in(&context->name, "content "))
            context->has_dynamic_content = true;
        if (context->http_equiv && ow_html_name_is_in(&context->name, "content http-equiv "))
            return meta_error;
        return ow_html_attribute_feed_value(context, escape);
    case OW_HTML_TAG_OPEN:
    case OW_HTML_TAG_NAME:
        return "a value cannot be part of a tag's name; choose between whole tags with sections, "
               "or write &lt; for a < that is text";
    case OW_HTML_BEFORE_VALUE:
    case OW_HTML_UNQUOTED:
        return "a value cannot go in an unquoted attribute; put quotes around it";
    case OW_HTML_DECLARATION:
    case OW_HTML_COMMENT:
    case OW_HTML_BOGUS_COMMENT:
        return "a value cannot go in a comment or doctype; use a data attribute, or {{! ... }} "
               "for a comment that is not sent";
    default:
        return "a value cannot be an attribute's name; use a section, as in "
               "<input {{#on}}checked{{/on}}>";
    }
}

/* Maps all the states of a construct to one representative state. */
static ow_html_state get_construct(const ow_html_context *context) {
    bool in_a_tag = context->state >= OW_HTML_TAG_NAME && context->state <= OW_HTML_UNQUOTED;
    return in_a_tag ? OW_HTML_BEFORE_NAME : context->state;
}

bool ow_html_is_same_construct(const ow_html_context *a, const ow_html_context *b) {
    ow_html_state construct = get_construct(a);
    if (construct != get_construct(b) || a->svg_depth != b->svg_depth ||
        a->math_depth != b->math_depth)
        return false;
    if (construct == OW_HTML_RAW)
        return !strcmp(a->element.text, b->element.text);
    return construct != OW_HTML_QUOTED ||
           (a->quote == b->quote && !strcmp(a->name.text, b->name.text));
}
