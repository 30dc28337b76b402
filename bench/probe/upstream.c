/* The probe's routes that call its upstream. */
#include "probe.h"

#include <stdckdint.h>
#include <string.h>

enum { MAX_CALLS = 100000, MAX_BYTES = 1 << 30, CACHE_TTL_MS = 1000 };

static ow_upstream *items;

static ow_status send_item(ow_request *req, ow_future *item) {
    OW_TRY(ow_await(item));
    return ow_send_bytes(req, ow_result_body(item),
                         .content_type = ow_result_header(item, "Content-Type"));
}

static ow_status relay(ow_request *req) {
    return send_item(req, ow_get(items, "/item/1"));
}

static ow_status relay_cached(ow_request *req) {
    int64_t ms = ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS);
    ow_future *item =
        ow_call(items, ow_url("/item/{}?ms={}", ow_query(req, "key"), ms),
                .headers = ow_headers("Authorization", ow_header(req, "Authorization")),
                .cache_ttl_ms = ow_query_int(req, "ttl_ms", CACHE_TTL_MS, 0, PROBE_MAX_MS));
    return send_item(req, item);
}

static ow_status send_summary(ow_request *req, int64_t cache_ttl_ms) {
    size_t n = (size_t)ow_query_int(req, "n", 3, 0, MAX_CALLS);
    int64_t ms = ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS);
    ow_future **calls = ow_alloc(n, sizeof(ow_future *));
    if (!calls)
        return OW_NO_MEMORY;
    for (size_t k = 0; k < n; k++)
        calls[k] =
            ow_call(items, ow_url("/item/{}?ms={}", k + 1, ms), .cache_ttl_ms = cache_ttl_ms);
    OW_TRY(ow_await_all_of(calls, n));

    int64_t total = 0;
    ow_json *names = ow_json_array();
    for (size_t k = 0; k < n; k++) {
        ow_json *item = ow_result_json(calls[k]);
        int64_t price = 0;
        if (!ow_json_to_int(ow_json_get(item, "price"), &price) || ckd_add(&total, total, price))
            return ow_fail(OW_BAD_REPLY, "item %zu has no price that can be added up", k + 1);
        ow_json_push(names, ow_json_get(item, "name"));
    }
    ow_json *summary = ow_json_object();
    ow_json_set(summary, "count", ow_json_int((int64_t)n));
    ow_json_set(summary, "total", ow_json_int(total));
    ow_json_set(summary, "names", names);
    return ow_send_json(req, summary);
}

static ow_status fanout(ow_request *req) {
    return send_summary(req, 0);
}

static ow_status fanout_cached(ow_request *req) {
    return send_summary(req, CACHE_TTL_MS);
}

static ow_status call(ow_request *req) {
    const char *path = ow_query(req, "path"), *method = ow_query(req, "method");
    size_t bytes = (size_t)ow_query_int(req, "bytes", 0, 0, MAX_BYTES);
    char *body = ow_alloc(bytes, 1);
    if (!body)
        return OW_NO_MEMORY;
    memset(body, 'x', bytes);
    ow_future *response =
        ow_call(items, path ? path : "/", .method = method && *method ? method : "GET",
                .body = {body, bytes}, .expect_any = true);
    OW_TRY(ow_await(response));

    ow_json *summary = ow_json_object();
    ow_json_set(summary, "status", ow_json_int(ow_result_code(response)));
    ow_json_set(summary, "length", ow_json_int((int64_t)ow_result_body(response).len));
    return ow_send_json(req, summary);
}

static ow_status pipe_response(ow_request *req) {
    const char *path = ow_query(req, "path");
    return ow_pipe(req, ow_call(items, path ? path : "/", .stream = true, .expect_any = true));
}

void probe_upstream_routes(ow_app *app) {
    items = ow_app_upstream(app, "items");
    ow_route(app, "GET /relay", relay);
    ow_route(app, "GET /fanout", fanout, .timeout_ms = 5000);
    ow_route(app, "GET /fanout-cached", fanout_cached, .timeout_ms = 5000);
    ow_route(app, "GET /cached", relay_cached);
    ow_route(app, "GET /call", call);
    ow_route(app, "GET /pipe", pipe_response);
}
