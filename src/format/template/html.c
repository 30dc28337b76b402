/* Escaping for HTML. */
#include "format/template/html.h"

#include "format/form/urlencoded.h"

void ow_buf_add_html(ow_buf *out, ow_str text) {
    /* Reserving for the worst case avoids a check at each byte, and slices keep that case small. */
    enum { SLICE_SIZE = 256, MAX_ENTITY_SIZE = 8 };
    static const char entities[][MAX_ENTITY_SIZE] = {"",     "&amp;",  "&lt;",
                                                     "&gt;", "&quot;", "&#39;"};
    static const uint8_t lengths[] = {0, 5, 4, 4, 6, 5};
    static const uint8_t entity_of[256] = {['&'] = 1, ['<'] = 2, ['>'] = 3, ['"'] = 4, ['\''] = 5};
    while (text.len) {
        size_t count = OW_MIN(text.len, SLICE_SIZE);
        char *to = ow_buf_reserve(out, count * MAX_ENTITY_SIZE);
        if (!to)
            return;
        for (size_t i = 0; i < count; i++) {
            char c = text.data[i];
            uint8_t entity = entity_of[(unsigned char)c];
            if (__builtin_expect(entity, 0)) {
                memcpy(to, entities[entity], MAX_ENTITY_SIZE);
                to += lengths[entity];
            } else {
                *to++ = c;
            }
        }
        out->len = (size_t)(to - out->data);
        text = ow_str_skip(text, count);
    }
}

/* Whether what is already written of an attribute could be the first letters of a scheme. */
static bool ends_in_scheme(ow_str written) {
    while (written.len && (unsigned char)written.data[written.len - 1] <= ' ')
        written.len--;
    return written.len && ow_is_scheme_char(written.data[written.len - 1]);
}

static bool is_safe_url(ow_str written, ow_str url) {
    static const char *const allowed[] = {"http:", "https:", "mailto:", "tel:"};
    size_t end = 0;
    while (end < url.len && !ow_is_one_of(url.data[end], ":/?#"))
        end++;
    if (end == url.len || url.data[end] != ':')
        return true;
    for (size_t i = 0; i < OW_ARRAY_SIZE(allowed); i++)
        if (ow_str_starts_with_nocase(url, ow_str_of(allowed[i])))
            return !ends_in_scheme(written);
    return false;
}

/* Browsers skip some spaces and controls in a URL, so those are encoded and cannot hide a scheme.
 */
static void add_url(ow_buf *out, ow_str url) {
    url = ow_str_trim(url);
    if (!is_safe_url(ow_buf_as_str(out), url))
        url = OW_STR("#unsafe-url");
    while (url.len) {
        size_t plain = 0;
        while (plain < url.len && (unsigned char)url.data[plain] > ' ')
            plain++;
        if (plain)
            ow_buf_add_html(out, (ow_str){url.data, plain});
        else
            ow_percent_encode(out, (ow_str){url.data, 1});
        url = ow_str_skip(url, plain ? plain : 1);
    }
}

static bool is_css_word(ow_str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!ow_is_alnum(text.data[i]) && !ow_is_one_of(text.data[i], "+-.%#"))
            return false;
    return true;
}

/* With nothing after its first slash, `/{{a}}/{{b}}` would name a host. `/./` is the same path. */
static void prevent_protocol_relative_url(ow_buf *out) {
    if (out->len < 3)
        return;
    const char *end = out->data + out->len;
    if (end[-1] == '/' && ow_is_one_of(end[-2], "\"'") && end[-3] == '=')
        ow_buf_add(out, OW_STR("./"));
}

void ow_buf_add_html_as(ow_buf *out, ow_str text, ow_html_escape escape) {
    if (!text.len && escape == OW_ESCAPE_URL_PART)
        prevent_protocol_relative_url(out);
    if (!text.len)
        return;
    switch (escape) {
    case OW_ESCAPE_NONE:
        ow_buf_add(out, text);
        break;
    case OW_ESCAPE_FIRST_TEXT:
        if (ow_is_one_of(*text.data, "\r\n"))
            ow_buf_add_char(out, '\n');
        ow_buf_add_html(out, text);
        break;
    case OW_ESCAPE_TEXT:
        ow_buf_add_html(out, text);
        break;
    case OW_ESCAPE_URL_PART:
        ow_percent_encode(out, text);
        break;
    case OW_ESCAPE_URL:
        add_url(out, text);
        break;
    case OW_ESCAPE_CSS:
        ow_buf_add(out, is_css_word(text) ? text : OW_STR("unsafe"));
        break;
    }
}
