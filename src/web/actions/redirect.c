/* Redirect responses. */
#include "web/pipeline/request.h"

#include "client/url.h"

/* A distinct array, since a redirect's header is identified by this address. */
static const char location_name[] = "Location";
const ow_str ow_redirect_header = {location_name, sizeof location_name - 1};

/* To a browser, `//host` is another site. So is `/\host`, but by now the backslash is encoded. */
static bool is_same_site_path(ow_str location) {
    return location.data[0] == '/' && location.data[1] != '/';
}

static bool is_http_url(ow_str location) {
    return ow_str_starts_with_nocase(location, OW_STR("https://")) ||
           ow_str_starts_with_nocase(location, OW_STR("http://"));
}

/* ow_url_expand stops at a fragment, which a browser does need. */
static ow_url_error expand_location(ow_buf *out, ow_target target) {
    const char *fragment = target.text ? strchr(target.text, '#') : NULL;
    size_t fragment_value_count = 0;
    for (const char *cursor = fragment; target.values && cursor && (cursor = strstr(cursor, "{}"));
         cursor++)
        fragment_value_count += fragment_value_count < target.count;
    target.count -= fragment_value_count;
    ow_url_error error = ow_url_expand(out, target);
    if (error.status || !fragment)
        return error;
    ow_buf_add_char(out, '#');
    return ow_url_expand(out, (ow_target){fragment + 1,
                                          target.values ? target.values + target.count : NULL,
                                          fragment_value_count});
}

ow_status ow_redirect_with(ow_request *req, ow_target target, const ow_redirect_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    int code = options && options->status ? options->status : 303;
    if (!ow_status_is_redirect(code))
        return ow_request_report_misuse(
            req, "ow_redirect: status %d must be 301, 302, 303, 307 or 308", code);
    ow_buf text = {0};
    ow_url_error error = expand_location(&text, target);
    ow_str location = ow_buf_finish(&text, ow_request_get_arena(req));
    if (error.status)
        return ow_request_fail(req, error.status, error.reason);
    if (location.data && !is_same_site_path(location) &&
        !(options && options->elsewhere && is_http_url(location)))
        return ow_request_fail(
            req, OW_BAD_INPUT,
            "ow_redirect: the target must be a path on this site or, with .elsewhere, "
            "an http(s) URL");
    OW_TRY(ow_send_status(req, code));
    if (!ow_request_add_header(req, ow_redirect_header, location))
        return ow_request_fail(req, OW_NO_MEMORY, "no memory for the response");
    return OW_OK;
}
