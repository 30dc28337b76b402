/* The request that follows a redirect (RFC 9110, section 15.4). */
#include "client/call.h"

static bool is_content_header(ow_str name) {
    return ow_str_starts_with_nocase(name, OW_STR("Content-"));
}

/* Any other header might be a credential, under whatever name. */
static bool may_cross_origins(ow_str name) {
    return is_content_header(name) || ow_str_starts_with_nocase(name, OW_STR("Accept")) ||
           ow_str_equal_nocase(name, OW_STR("User-Agent"));
}

static void trim_request(ow_client_request *request, int status, bool is_same_origin) {
    bool becomes_get = status == 303 ? strcmp(request->method, "HEAD") != 0
                                     : status == 302 && !strcmp(request->method, "POST");
    if (becomes_get) {
        request->method = "GET";
        request->body = OW_STR("");
    }
    ow_entry *headers = (ow_entry *)request->headers.items;
    size_t kept_count = 0;
    for (size_t i = 0; i < request->headers.count; i++)
        if ((is_same_origin || may_cross_origins(headers[i].name)) &&
            !(becomes_get && is_content_header(headers[i].name)))
            headers[kept_count++] = headers[i];
    request->headers.count = kept_count;
    if (!is_same_origin)
        request->upstream = NULL;
}

/* A POST that follows a 301 would drop the write as a GET, and might repeat it as a POST. */
bool ow_redirect_is_followed(const ow_client_request *request, const ow_message *response) {
    return ow_status_is_redirect(response->status) &&
           ow_headers_find(response->headers, "Location") &&
           !(response->status == 301 && !strcmp(request->method, "POST"));
}

ow_url_error ow_redirect_apply(ow_client_request *request, const ow_origin *origin,
                               const ow_message *response) {
    ow_client_request next = *request;
    ow_buf text = {};
    ow_url_error error = ow_url_resolve(&text, origin, request->target,
                                        ow_headers_find(response->headers, "Location"));
    ow_str url = ow_buf_finish(&text, ow_client_request_get_arena(request));
    if (!error.status)
        error = url.data ? ow_client_request_set_url(&next, url) : OW_URL_NO_MEMORY;
    if (!error.status && origin->secure && !next.origin->secure)
        error = ow_url_make_error("must not lead from https to http");
    if (error.status)
        return error;
    trim_request(&next, response->status, ow_str_equal(origin->text, next.origin->text));
    next.redirect_count++;
    *request = next;
    return OW_URL_OK;
}
