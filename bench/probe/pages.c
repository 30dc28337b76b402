/* The probe's views and its page. */
#include "probe.h"

#include <string.h>

enum { TASKS = 3, MAX_ROWS = 1000000 };

extern const ow_embedded probe_views;

static ow_upstream *items;

typedef struct {
    int number;
    int64_t start_ms;
    const ow_json *item;
} item_task;

static ow_status fetch_item(ow_request *req, void *arg) {
    item_task *self = arg;
    self->start_ms = (int64_t)ow_elapsed_ms(req);
    ow_future *call =
        ow_get(items, "/item/{}?ms={}", self->number, ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS));
    OW_TRY(ow_await(call));
    self->item = ow_result_json(call);
    return OW_OK;
}

static ow_status load(ow_request *req) {
    const char *mode = ow_query(req, "mode");
    bool parallel = mode && strcmp(mode, "parallel") == 0;
    if (mode && !parallel && strcmp(mode, "serial") != 0)
        return ow_reject(req, 400, "mode must be serial or parallel");
    item_task *tasks = ow_page_state(req);
    for (int i = 0; i < TASKS; i++) {
        tasks[i].number = i + 1;
        OW_TRY(ow_page_task(req, fetch_item, &tasks[i], .parallel = parallel));
    }
    return OW_OK;
}

static ow_status select_tasks(ow_request *req, ow_json *rows) {
    const item_task *tasks = ow_page_state(req);
    for (int i = 0; i < TASKS; i++) {
        ow_json *row = ow_json_object();
        ow_json_set(row, "start", ow_json_int(tasks[i].start_ms));
        ow_json_set(row, "name", ow_json_get(tasks[i].item, "name"));
        ow_json_push(rows, row);
    }
    return OW_OK;
}

static const ow_page page = {
    .view = "page",
    .state_size = TASKS * sizeof(item_task),
    .load = load,
    .repeaters = ow_repeaters({"tasks", select_tasks}),
};

static ow_status table(ow_request *req) {
    int64_t count = ow_query_int(req, "rows", 100, 0, MAX_ROWS);
    ow_json *rows = ow_json_array();
    for (int64_t i = 1; i <= count; i++) {
        ow_json *row = ow_json_object();
        ow_json_set(row, "id", ow_json_int(i));
        ow_json_set(row, "name", ow_json_string(ow_format("Item <%d> & co", (int)i)));
        ow_json_set(row, "price", ow_json_int(i * 100 + 99));
        ow_json_push(rows, row);
    }
    return ow_view(req, "table", ow_json_set(ow_json_object(), "rows", rows));
}

static ow_status render(ow_request *req) {
    const ow_json *body = ow_body_json(req), *source = ow_json_get(body, "template");
    if (ow_json_type_of(source) != OW_JSON_STRING)
        return ow_reject(req, 400, "template must be a string");
    ow_str text;
    ow_status status = ow_render(ow_json_to_str(source), ow_json_get(body, "data"),
                                 ow_json_get(body, "partials"), &text);
    if (status == OW_BAD_INPUT)
        return ow_reject(req, 400, "%s", ow_error());
    OW_TRY(status);
    return ow_send_bytes(req, text, .content_type = "text/plain; charset=utf-8");
}

void probe_page_routes(ow_app *app) {
    items = ow_app_upstream(app, "items");
    ow_app_views(app, .embedded = &probe_views);
    ow_route_page(app, "/page", &page);
    ow_route(app, "GET /table", table);
    ow_route(app, "GET /gzip/table", table, .filters = ow_filters(&ow_gzip));
    ow_route(app, "POST /render", render, .blocking = true);
}
