/* The probe's routes that only the benchmark's sweep uses. */
#include "probe.h"

#include <stdckdint.h>
#include <stdlib.h>

enum { MAX_DOUBLES = 10000000, MAX_FILE_SIZE = 1 << 20 };

static ow_upstream *shop;
static const char *directory;

static ow_status get_item_id(ow_request *req) {
    return ow_send_text(req, ow_param(req, "id"));
}

static ow_status send_total(ow_request *req, const ow_json *parent) {
    const ow_json *orders = ow_xml_list(parent, "order");
    int64_t total = 0;
    for (size_t i = 0; i < ow_json_count(orders); i++) {
        int64_t price = 0;
        if (!ow_xml_to_int(ow_json_get(ow_json_at(orders, i), "price"), &price) ||
            ckd_add(&total, total, price))
            return ow_reject(req, 400, "order %zu has no price that can be added up", i + 1);
    }
    ow_json *summary = ow_json_object();
    ow_json_set(summary, "count", ow_json_int((int64_t)ow_json_count(orders)));
    return ow_send_json(req, ow_json_set(summary, "total", ow_json_int(total)));
}

static ow_status xml_total(ow_request *req) {
    ow_json *document = NULL;
    if (ow_xml_parse(ow_body(req), "{urn:shop}orders", &document) != OW_OK)
        return ow_reject(req, 400, "%s", ow_error());
    return send_total(req, document);
}

static ow_status soap_total(ow_request *req) {
    ow_json *arguments = ow_json_set(ow_json_object(), "customer", ow_json_string("Ng & sons"));
    ow_future *call = ow_soap(shop, "GetOrders", arguments, .ns = "urn:shop", .path = "/soap");
    OW_TRY(ow_await(call));
    return send_total(req, ow_result_json(call));
}

static ow_status doubles(ow_request *req) {
    int64_t count = ow_query_int(req, "n", 0, 0, MAX_DOUBLES);
    ow_json *sevenths = ow_json_array();
    for (int64_t i = 1; i <= count; i++)
        ow_json_push(sevenths, ow_json_double((double)i / 7));
    return ow_send_json(req, sevenths);
}

static ow_status count_visit(ow_request *req) {
    int64_t visits = 0;
    if (!ow_json_to_int(ow_session_get(req, "visits"), &visits))
        visits = 0;
    ow_json *counted = ow_json_int(visits + 1);
    ow_session_set(req, "visits", counted);
    return ow_send_json(req, counted);
}

static ow_status read_file(ow_request *req) {
    ow_future *file = ow_disk_read(directory, ow_param(req, "name"), MAX_FILE_SIZE);
    OW_TRY(ow_await(file));
    return ow_send_bytes(req, ow_result_bytes(file));
}

static ow_status write_file(ow_request *req) {
    OW_TRY(ow_await(ow_disk_write(directory, ow_param(req, "name"), ow_body(req))));
    return ow_send_text(req, "done");
}

#ifdef WITH_REDIS
static ow_redis_server *cache;

static ow_status redis_echo(ow_request *req) {
    ow_future *said = ow_redis(cache, "ECHO", "hello");
    OW_TRY(ow_await(said));
    return ow_send_text(req, ow_json_to_string(ow_result_redis(said)));
}
#endif

void probe_sweep_routes(ow_app *app) {
    const char *routes = getenv("ROUTES");
    for (long k = routes ? strtol(routes, NULL, 10) : 0; k > 0; k--)
        ow_route(app, ow_format("GET /api/r%ld/items/{id}", k), get_item_id);
    ow_route(app, "POST /xml-total", xml_total);
    shop = ow_app_upstream(app, "items");
    ow_route(app, "GET /soap-total", soap_total);
    ow_route(app, "GET /doubles", doubles);
    const char *key = getenv("SESSION_KEY");
    if (key) {
        ow_app_default(app, "session.keys", key);
        ow_app_sessions(app);
        ow_route(app, "GET /visits", count_visit);
    }
    directory = getenv("DISK_DIR");
    if (directory) {
        ow_route(app, "GET /disk/{name}", read_file);
        ow_route(app, "POST /disk/{name}", write_file);
    }
#ifdef WITH_REDIS
    const char *port = getenv("REDIS_PORT");
    if (port) {
        ow_app_default(app, "redis.cache.url", ow_format("redis://127.0.0.1:%s", port));
        cache = ow_app_redis(app, "cache");
        ow_route(app, "GET /redis", redis_echo);
    }
#endif
}
