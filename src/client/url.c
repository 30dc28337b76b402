/* URLs. uriparser validates the origin and resolves redirects; templates are expanded here. */
#include "client/url.h"

#include "format/form/urlencoded.h"

#include <uriparser/Uri.h>

/* uriparser recurses on each character, and an origin is parsed on a task's stack. */
enum { MAX_ORIGIN_LENGTH = 300, MAX_REDIRECT_LENGTH = 8192 };

static ow_url_error add_value(ow_buf *out, ow_value value, bool in_query) {
    if (value.type == OW_VALUE_INT) {
        ow_buf_add_int(out, value.as.integer);
    } else if (value.type != OW_VALUE_TEXT) {
        ow_buf text = {0};
        ow_buf_add_value(&text, value);
        ow_percent_encode(out, ow_buf_as_str(&text));
        out->failed |= text.failed;
        ow_buf_free(&text);
    } else if (!value.as.text.data) {
        return ow_url_make_error("a value for the URL is missing");
    } else if (!in_query && (!value.as.text.len || ow_str_equal(value.as.text, OW_STR(".")) ||
                             ow_str_equal(value.as.text, OW_STR("..")))) {
        return ow_url_make_error("a value for the URL's path is empty, . or ..");
    } else {
        ow_percent_encode(out, value.as.text);
    }
    return OW_URL_OK;
}

static bool is_allowed_unencoded(const char *cursor, bool in_origin) {
    if (ow_is_alnum(*cursor))
        return true;
    if (*cursor == '%')
        return ow_hex_parse_digit(cursor[1]) >= 0 && ow_hex_parse_digit(cursor[2]) >= 0;
    return ow_is_one_of(*cursor, "/?=&-._~:@!$'()*+,;") ||
           (in_origin && ow_is_one_of(*cursor, "[]"));
}

/* Returns the end of a leading `scheme://host` or `//host`, or `text` if it has neither. */
static const char *skip_origin(const char *text) {
    const char *cursor = text + strcspn(text, "/?#");
    bool has_host = cursor[0] == '/' && cursor[1] == '/' && (cursor == text || cursor[-1] == ':');
    return has_host ? cursor + 2 + strcspn(cursor + 2, "/?#") : text;
}

ow_url_error ow_url_expand(ow_buf *out, ow_target target) {
    if (!target.text)
        return ow_url_make_error("the URL is missing");
    bool in_query = false;
    size_t value_count = 0;
    const char *cursor = target.text, *literal_start = cursor, *origin_end = skip_origin(cursor);
    for (; *cursor && *cursor != '#'; cursor++) {
        in_query |= *cursor == '?';
        if (is_allowed_unencoded(cursor, cursor < origin_end))
            continue;
        ow_buf_add(out, (ow_str){literal_start, (size_t)(cursor - literal_start)});
        if (target.values && cursor[0] == '{' && cursor[1] == '}') {
            ow_url_error url_error = value_count < target.count
                                         ? add_value(out, target.values[value_count], in_query)
                                         : OW_URL_OK;
            if (url_error.status)
                return url_error;
            value_count++;
            cursor++;
        } else if (ow_is_control(*cursor)) {
            return ow_url_make_error("the URL contains a control character");
        } else {
            ow_percent_encode(out, (ow_str){cursor, 1});
        }
        literal_start = cursor + 1;
    }
    ow_buf_add(out, (ow_str){literal_start, (size_t)(cursor - literal_start)});
    if (value_count != target.count)
        return (ow_url_error){OW_MISUSE, "the URL needs one {} for each value"};
    return OW_URL_OK;
}

static ow_str range_to_str(UriTextRangeA text) {
    return (ow_str){text.first, text.first ? (size_t)(text.afterLast - text.first) : 0};
}

static ow_str copy_lowercase(ow_arena *arena, ow_buf *text) {
    for (size_t i = 0; i < text->len; i++)
        text->data[i] = ow_to_lower(text->data[i]);
    return ow_buf_finish(text, arena);
}

static ow_url_error read_origin(const UriUriA *uri, ow_arena *arena, ow_origin *origin) {
    ow_str host = range_to_str(uri->hostText), port_text = range_to_str(uri->portText);
    int64_t default_port = origin->secure ? 443 : 80, port = default_port;
    if (uri->userInfo.first)
        return ow_url_make_error(
            "must not contain a user name or password: send an Authorization header");
    if (!host.len || host.data[0] == '.' || memchr(host.data, '%', host.len) ||
        uri->hostData.ipFuture.first)
        return ow_url_make_error("must have a host: an address, or a name in ASCII");
    if (port_text.len && !ow_str_to_int_in_range(port_text, 1, UINT16_MAX, &port))
        return ow_url_make_error("must have a port from 1 to 65535");

    ow_buf text = {0};
    ow_buf_add(&text, origin->secure ? OW_STR("https://") : OW_STR("http://"));
    size_t scheme_len = text.len;
    ow_buf_printf(&text, uri->hostData.ip6 ? "[%.*s]" : "%.*s", OW_STR_ARGS(host));
    if (port != default_port)
        ow_buf_printf(&text, ":%d", (int)port);
    origin->text = copy_lowercase(arena, &text);
    origin->host = ow_arena_copy(arena, host);
    origin->port = (uint16_t)port;
    if (!origin->text.data || !origin->host)
        return OW_URL_NO_MEMORY;
    origin->authority = ow_str_skip(origin->text, scheme_len);
    return OW_URL_OK;
}

ow_url_error ow_url_split(ow_str url, ow_arena *arena, ow_origin *origin, ow_str *rest) {
    origin->secure = ow_str_starts_with_nocase(url, OW_STR("https://"));
    if (!origin->secure && !ow_str_starts_with_nocase(url, OW_STR("http://")))
        return ow_url_make_error("must start with http:// or https://");
    size_t end = origin->secure ? sizeof "https://" - 1 : sizeof "http://" - 1;
    while (end < url.len && url.data[end] != '/' && url.data[end] != '?')
        end++;
    *rest = ow_str_skip(url, end);

    UriUriA uri;
    int error = end > MAX_ORIGIN_LENGTH ? URI_ERROR_SYNTAX
                                        : uriParseSingleUriExA(&uri, url.data, rest->data, NULL);
    if (error)
        return error == URI_ERROR_MALLOC ? OW_URL_NO_MEMORY
                                         : ow_url_make_error("must have a valid host and port");
    ow_url_error url_error = read_origin(&uri, arena, origin);
    uriFreeUriMembersA(&uri);
    return url_error;
}

/* These two return uriparser's codes. */

static int parse_uri(UriUriA *uri, const ow_buf *text) {
    if (text->failed || text->len > MAX_REDIRECT_LENGTH)
        return text->failed ? URI_ERROR_MALLOC : URI_ERROR_SYNTAX;
    return uriParseSingleUriExA(uri, text->data, text->data + text->len, NULL);
}

static int add_resolved(ow_buf *out, const UriUriA *base, const UriUriA *reference) {
    UriUriA resolved;
    int len = 0, error = uriAddBaseUriA(&resolved, reference, base);
    if (error)
        return error;
    error = uriToStringCharsRequiredA(&resolved, &len);
    char *text = error ? NULL : ow_buf_reserve(out, (size_t)len + 1);
    if (!error)
        error = text ? uriToStringA(text, &resolved, len + 1, NULL) : URI_ERROR_MALLOC;
    out->len += text && !error ? strlen(text) : 0;
    uriFreeUriMembersA(&resolved);
    return error;
}

ow_url_error ow_url_resolve(ow_buf *out, const ow_origin *origin, ow_str target,
                            const char *location) {
    ow_buf base_text = {0}, reference_text = {0};
    ow_buf_add(&base_text, origin->text);
    ow_buf_add(&base_text, target);
    ow_url_error url_error = ow_url_expand(&reference_text, (ow_target){.text = location});

    UriUriA base, reference;
    int error = url_error.status ? URI_ERROR_SYNTAX : parse_uri(&base, &base_text);
    if (!error) {
        error = parse_uri(&reference, &reference_text);
        if (!error) {
            error = add_resolved(out, &base, &reference);
            uriFreeUriMembersA(&reference);
        }
        uriFreeUriMembersA(&base);
    }
    ow_buf_free(&base_text);
    ow_buf_free(&reference_text);
    if (error == URI_ERROR_MALLOC)
        return OW_URL_NO_MEMORY;
    return error ? ow_url_make_error("must be a valid URL of at most 8 KiB") : OW_URL_OK;
}
