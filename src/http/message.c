/* Headers, methods and statuses. */
#include "http/message.h"

const char *ow_headers_find(ow_entries headers, const char *name) {
    ow_str key = ow_str_or_empty(name);
    for (size_t i = 0; i < headers.count; i++)
        if (ow_str_equal_nocase(headers.items[i].name, key))
            return headers.items[i].value.data;
    return NULL;
}

bool ow_header_take_element(ow_str *list, ow_str *element) {
    while (list->len) {
        *element = ow_str_trim(ow_str_cut(list, ','));
        if (element->len)
            return true;
    }
    return false;
}

bool ow_content_length_parse(ow_str value, uint64_t *length) {
    int64_t number = 0;
    if (!ow_str_to_int(value, &number) || number < 0)
        return false;
    *length = (uint64_t)number;
    return true;
}

uint64_t ow_headers_get_content_length(ow_entries headers, uint64_t fallback) {
    const char *value = ow_headers_find(headers, "Content-Length");
    uint64_t length = 0;
    return value && ow_content_length_parse(ow_str_of(value), &length) ? length : fallback;
}

ow_expectation ow_expectation_parse(ow_str value) {
    ow_expectation expectation = OW_EXPECT_NOTHING;
    for (ow_str element; ow_header_take_element(&value, &element);) {
        if (!ow_str_equal_nocase(element, OW_STR("100-continue")))
            return OW_EXPECT_UNSUPPORTED;
        expectation = OW_EXPECT_CONTINUE;
    }
    return expectation;
}

bool ow_is_token(ow_str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!ow_is_alnum(text.data[i]) && !ow_is_one_of(text.data[i], "-!#$%&'*+.^_`|~"))
            return false;
    return text.len > 0;
}

bool ow_is_header_value(ow_str text) {
    for (size_t i = 0; i < text.len; i++)
        if (ow_is_control(text.data[i]) && text.data[i] != '\t')
            return false;
    return true;
}

bool ow_is_authority(ow_str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!ow_is_alnum(text.data[i]) && !ow_is_one_of(text.data[i], ".:-[]_~%!$&'()*+,;="))
            return false;
    return true;
}

bool ow_is_framing_header(ow_str name) {
    return ow_str_equal_nocase(name, OW_STR("Content-Length")) ||
           ow_str_equal_nocase(name, OW_STR("Transfer-Encoding")) ||
           ow_str_equal_nocase(name, OW_STR("Connection"));
}

static bool skip_dot(ow_str *segment) {
    bool plain = segment->len && segment->data[0] == '.';
    if (!plain && !ow_str_starts_with_nocase(*segment, OW_STR("%2e")))
        return false;
    *segment = ow_str_skip(*segment, plain ? 1 : 3);
    return true;
}

bool ow_is_hop_by_hop_header(ow_str name) {
    const ow_str names[] = {OW_STR("Connection"),        OW_STR("Keep-Alive"),
                            OW_STR("Proxy-Connection"),  OW_STR("TE"),
                            OW_STR("Transfer-Encoding"), OW_STR("Upgrade")};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++)
        if (ow_str_equal_nocase(name, names[i]))
            return true;
    return false;
}

bool ow_has_dot_segment(ow_str path) {
    while (path.len) {
        ow_str segment = ow_str_cut(&path, '/');
        if (skip_dot(&segment) && (!segment.len || (skip_dot(&segment) && !segment.len)))
            return true;
    }
    return false;
}

bool ow_method_is_safe(const char *method) {
    return !strcmp(method, "GET") || !strcmp(method, "HEAD") || !strcmp(method, "OPTIONS") ||
           !strcmp(method, "TRACE");
}

bool ow_method_is_idempotent(const char *method) {
    return ow_method_is_safe(method) || !strcmp(method, "PUT") || !strcmp(method, "DELETE");
}

ow_str ow_status_get_reason_phrase(int status) {
#define PHRASE(code, text) [(code) - 100] = {text, sizeof(text) - 1}
    static const ow_str phrases[] = {
        PHRASE(101, "Switching Protocols"),
        PHRASE(200, "OK"),
        PHRASE(201, "Created"),
        PHRASE(202, "Accepted"),
        PHRASE(203, "Non-Authoritative Information"),
        PHRASE(204, "No Content"),
        PHRASE(205, "Reset Content"),
        PHRASE(206, "Partial Content"),
        PHRASE(300, "Multiple Choices"),
        PHRASE(301, "Moved Permanently"),
        PHRASE(302, "Found"),
        PHRASE(303, "See Other"),
        PHRASE(304, "Not Modified"),
        PHRASE(307, "Temporary Redirect"),
        PHRASE(308, "Permanent Redirect"),
        PHRASE(400, "Bad Request"),
        PHRASE(401, "Unauthorized"),
        PHRASE(402, "Payment Required"),
        PHRASE(403, "Forbidden"),
        PHRASE(404, "Not Found"),
        PHRASE(405, "Method Not Allowed"),
        PHRASE(406, "Not Acceptable"),
        PHRASE(408, "Request Timeout"),
        PHRASE(409, "Conflict"),
        PHRASE(410, "Gone"),
        PHRASE(411, "Length Required"),
        PHRASE(412, "Precondition Failed"),
        PHRASE(413, "Content Too Large"),
        PHRASE(414, "URI Too Long"),
        PHRASE(415, "Unsupported Media Type"),
        PHRASE(416, "Range Not Satisfiable"),
        PHRASE(417, "Expectation Failed"),
        PHRASE(421, "Misdirected Request"),
        PHRASE(422, "Unprocessable Content"),
        PHRASE(426, "Upgrade Required"),
        PHRASE(428, "Precondition Required"),
        PHRASE(429, "Too Many Requests"),
        PHRASE(431, "Request Header Fields Too Large"),
        PHRASE(451, "Unavailable For Legal Reasons"),
        PHRASE(500, "Internal Server Error"),
        PHRASE(501, "Not Implemented"),
        PHRASE(502, "Bad Gateway"),
        PHRASE(503, "Service Unavailable"),
        PHRASE(504, "Gateway Timeout"),
        PHRASE(505, "HTTP Version Not Supported"),
        PHRASE(507, "Insufficient Storage"),
    };
#undef PHRASE
    size_t index = (size_t)status - 100;
    return index < OW_ARRAY_SIZE(phrases) && phrases[index].data ? phrases[index] : OW_STR("");
}
