/* Reading a request. */
#include "web/pipeline/request.h"

#include "async/blocking.h"
#include "format/cookie.h"
#include "format/form/urlencoded.h"
#include "format/json/json.h"
#include "web/actions/blocking_action.h"
#include "web/routing/router.h"
#include "web/uploads/upload.h"

#include <inttypes.h>

static const ow_entries no_entries;

const char *ow_method(const ow_request *req) {
    return req->exchange.request.method;
}

const char *ow_path(const ow_request *req) {
    return req->exchange.request.target.data;
}

const char *ow_param(ow_request *req, const char *name) {
    const ow_route_entry *route = req->action->route;
    for (size_t i = 0; name && route && i < route->param_count; i++)
        if (!strcmp(route->param_names[i], name))
            return req->params[i].data;
    ow_fail_current_scope(OW_MISUSE, "ow_param: the route has no {%s}", name ? name : "");
    return NULL;
}

const char *ow_header(const ow_request *req, const char *name) {
    return ow_headers_find(req->exchange.request.headers, name);
}

ow_entries ow_all_headers(const ow_request *req) {
    return req->exchange.request.headers;
}

/* Browsers name text/html when they navigate, and API clients do not. */
bool ow_wants_page(const ow_request *req) {
    const char *accept = ow_header(req, "Accept");
    ow_str list = ow_str_or_empty(accept);
    for (ow_str range; ow_header_take_element(&list, &range);)
        if (ow_str_equal_nocase(ow_str_trim(ow_str_cut(&range, ';')), OW_STR("text/html")))
            return true;
    return false;
}

bool ow_request_is_websocket_upgrade(const ow_request *req) {
    const char *upgrade = ow_header(req, "Upgrade");
    ow_str list = ow_str_or_empty(upgrade);
    for (ow_str protocol; ow_header_take_element(&list, &protocol);)
        if (ow_str_equal_nocase(protocol, OW_STR("websocket")))
            return true;
    return false;
}

const char *ow_request_id(ow_request *req) {
    char digits[16];
    ow_hex_write(digits, req->exchange.scope.request_id);
    const char *id = ow_arena_copy(ow_request_get_arena(req), (ow_str){digits, sizeof digits});
    return id ? id : "";
}

ow_request_streams *ow_request_get_streams(ow_request *req) {
    if (!req->streams &&
        (req->streams = ow_arena_alloc(ow_request_get_arena(req), sizeof *req->streams)))
        *req->streams = (ow_request_streams){0};
    return req->streams;
}

ow_str ow_body(const ow_request *req) {
    if (req->action->stream_body)
        ow_request_fail((ow_request *)req, OW_MISUSE,
                        "ow_body: this route has .stream_body: read it with ow_read");
    if (!ow_request_is_spooled(req))
        return req->exchange.request.body;
    ow_request_fail((ow_request *)req, OW_MISUSE,
                    "ow_body: this multipart body is over upload.spool_over, and is on disk: "
                    "read it with ow_raw_body");
    return OW_STR("");
}

/* Copies a parser's `pairs` to the arena, or fails the request if `status` is an error. */
static const ow_entries *store_entries(ow_request *req, ow_status status, ow_entries pairs,
                                       const char *description) {
    ow_entries *copy =
        status == OW_OK ? ow_arena_alloc(ow_request_get_arena(req), sizeof *copy) : NULL;
    if (copy)
        *copy = pairs;
    else if (status == OW_BAD_INPUT)
        ow_request_reject_input(req, no_entries, "the %s has more than %d fields", description,
                                OW_MAX_FIELDS);
    else
        ow_request_fail(req, OW_NO_MEMORY, "no memory to read the request");
    return copy ? copy : &no_entries;
}

static const ow_entries *parse_fields(ow_request *req, ow_str text, const char *description) {
    if (!text.len)
        return &no_entries;
    ow_entries pairs = {0};
    ow_status status = ow_urlencoded_parse(ow_request_get_arena(req), text, &pairs);
    return store_entries(req, status, pairs, description);
}

static const ow_entries *parse_query(ow_request *req) {
    return parse_fields(req, req->exchange.query, "query");
}

ow_str ow_request_get_media_type(const ow_request *req) {
    const char *header = ow_header(req, "Content-Type");
    ow_str type = ow_str_or_empty(header);
    return ow_str_trim(ow_str_cut(&type, ';'));
}

bool ow_request_is_multipart(const ow_request *req) {
    return ow_str_equal_nocase(ow_request_get_media_type(req), OW_STR("multipart/form-data"));
}

bool ow_request_has_form(const ow_request *req) {
    return ow_request_is_multipart(req) ||
           ow_str_equal_nocase(ow_request_get_media_type(req),
                               OW_STR("application/x-www-form-urlencoded"));
}

static const ow_entries *parse_form(ow_request *req) {
    if (ow_request_is_multipart(req))
        return &ow_upload_get_form(req)->fields;
    return ow_request_has_form(req) ? parse_fields(req, ow_body(req), "form") : &no_entries;
}

static const ow_entries *parse_cookies(ow_request *req) {
    ow_entries cookies = {0};
    ow_status status = ow_cookies_parse(ow_request_get_arena(req), ow_all_headers(req), &cookies);
    return store_entries(req, status, cookies, "Cookie header");
}

/* A thread pool job parses on every call, since the loop may be writing `*cache`. */
static const ow_entries *get_cached_entries(ow_request *req, const ow_entries **cache,
                                            const ow_entries *(*parse)(ow_request *)) {
    if (!ow_request_is_on_owner_thread(req))
        return ow_scope_require_current("a request accessor") ? parse(req) : &no_entries;
    if (!*cache)
        *cache = parse(req);
    return *cache;
}

ow_entries ow_all_query(ow_request *req) {
    return *get_cached_entries(req, &req->query, parse_query);
}

const ow_entries *ow_request_get_form(ow_request *req) {
    return get_cached_entries(req, &req->form, parse_form);
}

ow_entries ow_all_form(ow_request *req) {
    return *ow_request_get_form(req);
}

ow_entries ow_all_cookies(ow_request *req) {
    return *get_cached_entries(req, &req->cookies, parse_cookies);
}

static const char *find_value(ow_request *req, ow_entries pairs, const char *name) {
    ow_str key = ow_str_or_empty(name);
    for (size_t i = 0; name && i < pairs.count; i++) {
        ow_str value = pairs.items[i].value;
        if (!ow_str_equal(pairs.items[i].name, key))
            continue;
        if (!memchr(value.data, '\0', value.len))
            return value.data;
        ow_request_reject_input(req, no_entries, "%s holds a NUL", name);
        break;
    }
    return NULL;
}

const char *ow_query(ow_request *req, const char *name) {
    return find_value(req, ow_all_query(req), name);
}

const char *ow_form(ow_request *req, const char *name) {
    return find_value(req, ow_all_form(req), name);
}

const char *ow_cookie(ow_request *req, const char *name) {
    return find_value(req, ow_all_cookies(req), name);
}

int64_t ow_query_int(ow_request *req, const char *name, int64_t fallback, int64_t min,
                     int64_t max) {
    const char *value = ow_query(req, name);
    ow_str text = ow_str_trim(ow_str_or_empty(value));
    int64_t number = fallback;
    if (!text.len || ow_str_to_int_in_range(text, min, max, &number))
        return number;
    ow_request_reject_input(
        req, no_entries, "%s must be a whole number from %" PRId64 " to %" PRId64, name, min, max);
    return fallback;
}

ow_json *ow_body_json(ow_request *req) {
    ow_json *uncached = NULL, **json = ow_request_is_on_owner_thread(req) ? &req->json : &uncached;
    if (*json || !ow_scope_require_current(__func__))
        return *json;
    if (ow_request_is_spooled(req)) {
        ow_request_reject_input(req, no_entries, "the body is not JSON: it is a multipart form");
        return NULL;
    }
    ow_json_error error = {0};
    ow_status status = ow_json_read(ow_request_get_arena(req), ow_body(req), json, &error);
    if (status == OW_BAD_INPUT && error.offset != SIZE_MAX)
        ow_request_reject_input(req, no_entries, "the body is not JSON: %s, at byte %zu",
                                error.reason, error.offset);
    else if (status == OW_BAD_INPUT)
        ow_request_reject_input(req, no_entries, "the body is not JSON: %s", error.reason);
    else if (status != OW_OK)
        ow_request_fail(req, status, "no memory to read the body as JSON");
    return *json;
}

void ow_request_set_deadline(ow_request *req, ow_time requested) {
    ow_exchange_set_deadline(&req->exchange, ow_request_clamp_deadline(req, requested));
    ow_thread_pool_update_deadlines(&req->exchange.scope);
}

void ow_set_timeout(ow_request *req, int64_t ms) {
    if (ow_request_check_can_respond(req) != OW_OK)
        return;
    ow_time deadline = ow_time_after(req->exchange.arrived_at, ms);
    if (!ow_current.loop) {
        ow_blocking_action_set_deadline(req, ow_request_clamp_deadline(req, deadline));
        return;
    }
    req->pipeline.timeout_set = true;
    ow_request_set_deadline(req, deadline);
}
