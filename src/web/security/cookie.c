/* Setting cookies (RFC 6265bis). What a browser would silently ignore is rejected here instead. */
#include "web/security/cookie.h"

#include "web/routing/service.h"

#include <outwait/peer.h>

static const ow_cookie_options default_options;

bool ow_request_uses_tls(const ow_request *req) {
    return ow_is_secure(req) ||
           ow_str_starts_with_nocase(req->action->options.web_service->public_origin,
                                     OW_STR("https://"));
}

static const ow_response_header *find_header(const ow_response_header *header, const char *name) {
    for (; header; header = header->next) {
        ow_str cookie = header->entry.value;
        if (ow_str_equal_nocase(header->entry.name, OW_STR("Set-Cookie")) &&
            ow_str_equal(ow_str_cut(&cookie, '='), ow_str_of(name)))
            break;
    }
    return header;
}

const char *ow_cookie_find_pending(const ow_request *req, const char *name) {
    const ow_response_header *header = find_header(req->exchange.response.headers, name);
    return header ? header->entry.value.data : NULL;
}

/* A blocking action shares the older headers with the loop, so none is changed in place: those
 * newer than `target` are copied. */
static bool remove_header(ow_request *req, const ow_response_header *target) {
    ow_response_header *head = req->exchange.response.headers, **link = &head;
    for (; *link != target; link = &(*link)->next) {
        ow_response_header *copy = ow_arena_alloc(ow_request_get_arena(req), sizeof *copy);
        if (!copy)
            return false;
        *copy = **link;
        *link = copy;
    }
    *link = target->next;
    req->exchange.response.headers = head;
    return true;
}

/* Path and Domain are written last, and tell apart cookies of one name. */
static bool has_same_path_and_domain(const char *a, const char *b) {
    const char *attributes = strstr(a, "; Path=");
    return attributes && !strcmp(attributes, strstr(b, "; Path="));
}

static bool remove_previous_cookie(ow_request *req, const char *name, const char *cookie) {
    const ow_response_header *header = find_header(req->exchange.response.headers, name);
    while (header && !has_same_path_and_domain(header->entry.value.data, cookie))
        header = find_header(header->next, name);
    return !header || remove_header(req, header);
}

static bool is_cookie_text(const char *text) {
    for (; *text; text++)
        if ((unsigned char)*text > '~' || ow_is_control(*text) || ow_is_one_of(*text, " \",;\\"))
            return false;
    return true;
}

static bool has_prefix(const char *name, const char *prefix) {
    return ow_str_starts_with_nocase(ow_str_of(name), ow_str_of(prefix));
}

static const char *validate_cookie(const char *name, const ow_cookie_options *options) {
    const char *path = options->path, *domain = options->domain;
    if (!name || !ow_is_token(ow_str_of(name)))
        return "a cookie's name must consist of letters, digits and !#$%&'*+-.^_`|~";
    if (path && (*path != '/' || !is_cookie_text(path)))
        return "a cookie's path must start with /, and be percent-encoded";
    if (domain && (!*domain || !is_cookie_text(domain) || strpbrk(domain, ":/")))
        return "a cookie's domain must be a host name, with no scheme or port";
    if (has_prefix(name, "__Host-") && (domain || (path && path[1])))
        return "a __Host- cookie cannot have a domain or a path";
    if (options->max_age_ms < 0 || (unsigned)options->same_site > OW_SAME_SITE_NONE)
        return "a cookie's max_age_ms is negative, or its same_site is unknown";
    return NULL;
}

static bool is_secure(const ow_request *req, const char *name, const ow_cookie_options *options) {
    return options->secure || ow_request_uses_tls(req) || has_prefix(name, "__Host-") ||
           has_prefix(name, "__Secure-") || options->same_site == OW_SAME_SITE_NONE;
}

/* A NULL `value` removes the cookie. */
static void write_cookie(ow_buf *out, const ow_request *req, const char *name, const char *value,
                         const ow_cookie_options *options) {
    static const char *const same_sites[] = {"Lax", "Strict", "None"};
    ow_buf_printf(out, "%s=%s", name, value ? value : "");
    if (!value || options->max_age_ms) {
        ow_buf_add(out, OW_STR("; Max-Age="));
        ow_buf_add_int(out, value ? (options->max_age_ms - 1) / 1000 + 1 : 0);
    }
    ow_buf_printf(out, "%s%s; SameSite=%s; Path=%s",
                  is_secure(req, name, options) ? "; Secure" : "",
                  options->for_scripts ? "" : "; HttpOnly", same_sites[options->same_site],
                  options->path ? options->path : "/");
    if (options->domain)
        ow_buf_printf(out, "; Domain=%s", options->domain);
}

static ow_status fail_as_too_large(ow_request *req, const char *name, size_t size) {
    const char *detail = ow_format("the cookie \"%.40s\" has %zu bytes, and browsers keep at most "
                                   "%d: store the data elsewhere, and its id here",
                                   name, size, OW_COOKIE_MAX_SIZE);
    return ow_request_fail(req, OW_FAILED, detail ? detail : "a cookie is too large");
}

static ow_status send_cookie(ow_request *req, const char *name, const char *value,
                             const ow_cookie_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    options = options ? options : &default_options;
    const char *misuse = validate_cookie(name, options);
    if (misuse || req->pipeline.step >= OW_STEP_AFTER_RESULT)
        return ow_request_fail(req, OW_MISUSE,
                               misuse ? misuse : "a cookie was set after the response was sent");
    ow_buf text = {0};
    write_cookie(&text, req, name, value, options);
    ow_str cookie = ow_buf_finish(&text, ow_request_get_arena(req));
    if (cookie.len > OW_COOKIE_MAX_SIZE)
        return fail_as_too_large(req, name, cookie.len);
    if (!cookie.data || !remove_previous_cookie(req, name, cookie.data) ||
        !ow_request_add_header(req, OW_STR("Set-Cookie"), cookie))
        return ow_request_fail(req, OW_NO_MEMORY, "no memory for a cookie");
    return OW_OK;
}

ow_status ow_set_cookie_with(ow_request *req, const char *name, const char *value,
                             const ow_cookie_options *options) {
    if (value && is_cookie_text(value))
        return send_cookie(req, name, value, options);
    OW_TRY(ow_request_check_can_respond(req));
    return ow_request_fail(req, OW_BAD_INPUT,
                           "a cookie's value must be printable ASCII, without space \" , ; or \\");
}

ow_status ow_remove_cookie_with(ow_request *req, const char *name,
                                const ow_cookie_options *options) {
    return send_cookie(req, name, NULL, options);
}
