/* What quoted attributes mean: which hold URLs, styles or code, and the parts of each. */
#include "format/template/html_context.h"

#define URL_LISTS "srcset imagesrcset "
#define CODE_URLS "archive classid codebase manifest xml:base "
#define URLS                                                                                       \
    "href xlink:href src action formaction poster data background cite longdesc ping "             \
    "usemap " URL_LISTS CODE_URLS
#define CODE_ELEMENTS "script base object embed iframe frame link use "
#define ANIMATED "attributename to from by values "
#define SPECIAL_NAMES URLS ANIMATED "on style srcdoc sandbox http-equiv content charset rel type "
#define CODE_SCHEMES "javascript vbscript data "

typedef enum url_part {
    URL_START,
    URL_SCHEME,    /* literal letters that may become a scheme */
    URL_VALUES,    /* only values so far, which may all be empty */
    URL_MIXED,     /* values and letters, which a colon would make a scheme */
    URL_REFERENCE, /* in a character reference, which might stand for a colon */
    URL_ROOT,      /* after one leading slash */
    URL_SLASHES,   /* after a scheme or two slashes */
    URL_HOST,
    URL_REST, /* the scheme and host are settled */
    URL_CODE,
} url_part;

typedef enum style_part { STYLE_PROPERTY, STYLE_VALUE, STYLE_URL } style_part;

/* Whether an entry of `list` starts with `word` or, if `exact`, equals it. */
static bool is_listed(const ow_html_name *word, const char *list, bool exact) {
    size_t len = strlen(word->text);
    for (; *list; list += strcspn(list, " ") + 1)
        if (!strncmp(list, word->text, len) && (!exact || list[len] == ' '))
            return true;
    return false;
}

bool ow_html_name_is_in(const ow_html_name *word, const char *list) {
    return is_listed(word, list, true);
}

/* A word that is no prefix of an entry of `list` becomes "?", to limit the distinct contexts. */
static void append_and_match(ow_html_name *word, char c, const char *list) {
    ow_html_name_append(word, c);
    if (!is_listed(word, list, false))
        *word = (ow_html_name){"?"};
}

void ow_html_attribute_name_append(ow_html_name *name, char c) {
    if (!ow_html_name_is_in(name, "on ")) /* which stands for every event handler */
        append_and_match(name, c, SPECIAL_NAMES);
}

static bool is_attribute(const ow_html_context *context, const char *elements, const char *names) {
    return ow_html_name_is_in(&context->element, elements) &&
           ow_html_name_is_in(&context->name, names);
}

static bool loads_code(const ow_html_context *context) {
    return is_attribute(context, CODE_ELEMENTS, "href xlink:href src data ") ||
           ow_html_name_is_in(&context->name, CODE_URLS);
}

static const char *set_part(ow_html_context *context, unsigned part) {
    context->attribute = (ow_html_attribute){.part = (uint8_t)part};
    return NULL;
}

static bool is_slash(char c) {
    return c == '/' || c == '\\';
}

static const char *end_scheme(ow_html_context *context) {
    const ow_html_name *scheme = &context->attribute.word;
    if (context->attribute.part == URL_VALUES || context->attribute.part == URL_MIXED)
        return "this colon would let a value choose a URL's scheme; write the scheme out, or pass "
               "the whole URL as one value";
    bool image = ow_html_name_is_in(scheme, "data ") && is_attribute(context, "img ", "src ");
    return set_part(context,
                    ow_html_name_is_in(scheme, CODE_SCHEMES) && !image ? URL_CODE : URL_SLASHES);
}

static const char *feed_scheme_char(ow_html_context *context, char c) {
    url_part part = context->attribute.part;
    if ((unsigned char)c <= ' ' && (part == URL_START || part == URL_VALUES))
        return NULL;
    if (c == ':')
        return end_scheme(context);
    if (!ow_is_scheme_char(c))
        return set_part(context, part == URL_START && is_slash(c) ? URL_ROOT : URL_REST);
    if (part == URL_VALUES || part == URL_MIXED)
        return set_part(context, URL_MIXED);
    context->attribute.part = URL_SCHEME;
    append_and_match(&context->attribute.word, c, CODE_SCHEMES);
    return NULL;
}

static const char *feed_reference_char(ow_html_context *context, char c) {
    if (c == '#' || (c == ';' && !ow_html_name_is_in(&context->attribute.word, "amp ")))
        return "a character reference could hide this URL's scheme; write the character itself";
    if (!ow_is_alnum(c))
        return set_part(context, URL_REST);
    append_and_match(&context->attribute.word, c, "amp ");
    return NULL;
}

static const char *feed_url_char(ow_html_context *context, char c) {
    url_part part = context->attribute.part;
    if (c == ',' && ow_html_name_is_in(&context->name, URL_LISTS))
        return set_part(context, URL_START);
    if (part == URL_REST || part == URL_CODE)
        return NULL;
    if (part == URL_REFERENCE)
        return feed_reference_char(context, c);
    if (ow_is_one_of(c, "\t\r\n")) /* browsers drop these anywhere in a URL */
        return NULL;
    if (c == '&' && loads_code(context))
        return set_part(context, URL_CODE);
    switch (part) {
    case URL_ROOT:
        return set_part(context, is_slash(c) ? URL_SLASHES : URL_REST);
    case URL_SLASHES:
        return set_part(context, is_slash(c) ? URL_SLASHES : URL_HOST);
    case URL_HOST:
        return set_part(context, ow_is_one_of(c, "/\\?#") ? URL_REST : URL_HOST);
    default:
        return c == '&' ? set_part(context, URL_REFERENCE) : feed_scheme_char(context, c);
    }
}

static const char *feed_url_value(ow_html_context *context, ow_html_escape *escape) {
    url_part part = context->attribute.part;
    if (part == URL_CODE)
        return "a value cannot go in a javascript: or data: URL; put it in a data attribute, and "
               "read that from a script";
    if (part != URL_REST && loads_code(context))
        return "a value here would choose what code to load; write out the host and first "
               "directory, as in \"/assets/{{name}}\"";
    if (part == URL_REFERENCE)
        return "a value here could complete a character reference; write &amp; for the &";
    if (part == URL_START || part == URL_VALUES) {
        *escape = OW_ESCAPE_URL;
        return set_part(context, URL_VALUES);
    }
    *escape = OW_ESCAPE_URL_PART;
    return part == URL_SCHEME ? set_part(context, URL_MIXED) : NULL;
}

/* A filtered value is safe anywhere in a style. This tracks the position, to reject a value where
 * it would be useless. */
static const char *feed_style_char(ow_html_context *context, char c) {
    style_part part = context->attribute.part;
    if (part == STYLE_URL)
        return c == ')' ? set_part(context, STYLE_VALUE) : NULL;
    if (c == ':' || c == ';')
        return set_part(context, c == ':' ? STYLE_VALUE : STYLE_PROPERTY);
    if (c == '(' && ow_html_name_is_in(&context->attribute.word, "url "))
        return set_part(context, STYLE_URL);
    if (!ow_is_alnum(c))
        return set_part(context, part);
    append_and_match(&context->attribute.word, c, "url ");
    return NULL;
}

const char *ow_html_attribute_feed_char(ow_html_context *context, char c) {
    if (ow_html_name_is_in(&context->name, URLS))
        return feed_url_char(context, c);
    return ow_html_name_is_in(&context->name, "style ") ? feed_style_char(context, c) : NULL;
}

const char *ow_html_attribute_feed_value(ow_html_context *context, ow_html_escape *escape) {
    if (ow_html_name_is_in(&context->name, URLS))
        return feed_url_value(context, escape);
    if (ow_html_name_is_in(&context->name, "on "))
        return "a value cannot go in an event handler; put it in a data attribute, and read "
               "this.dataset in the handler";
    if (ow_html_name_is_in(&context->name, "srcdoc "))
        return "a value cannot go in srcdoc; serve that document from a route, and use src";
    if (is_attribute(context, "set animate ", ANIMATED) ||
        is_attribute(context, "script ", "type charset ") ||
        is_attribute(context, "link ", "rel ") || is_attribute(context, "meta ", "charset ") ||
        is_attribute(context, "iframe ", "sandbox "))
        return "a value in this attribute could change what code runs; choose between fixed "
               "texts with sections";
    if (!ow_html_name_is_in(&context->name, "style "))
        return NULL;
    *escape = OW_ESCAPE_CSS;
    if (context->attribute.part != STYLE_VALUE)
        return "in a style, a value can only be a property's number, word or colour, as in "
               "style=\"width: {{percent}}%\"; otherwise choose a class";
    return NULL;
}
