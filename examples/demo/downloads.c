/* Three downloads as a page's registered tasks, one after another or all at once. One option is
 * the whole difference. */
#include "demo.h"

typedef struct {
    const char *url;
    double start_ms, end_ms;
    size_t length;
} download;

#define CHART_MS 1000.0 /* both charts have at least this scale, so that they compare */

static ow_status fetch(ow_request *req, void *arg) {
    download *self = arg;
    self->start_ms = ow_elapsed_ms(req);
    ow_future *call = ow_fetch(self->url);
    OW_TRY(ow_await(call));
    self->end_ms = ow_elapsed_ms(req);
    self->length = ow_result_body(call).len;
    return OW_OK;
}

static ow_status load(ow_request *req) {
    const bool *parallel = ow_state(req);
    download *downloads = ow_page_state(req);
    ow_json_set(ow_view_data(req), "parallel", ow_json_bool(*parallel));
    for (int i = 0; i < DOWNLOADS; i++) {
        downloads[i].url = download_urls[i];
        OW_TRY(ow_page_task(req, fetch, &downloads[i], .parallel = *parallel));
    }
    return OW_OK;
}

/* A repeater's rows are selected after the tasks, so their results are there. */
static ow_status select_rows(ow_request *req, ow_json *rows) {
    const download *downloads = ow_page_state(req);
    double total_ms = ow_elapsed_ms(req),
           percent = 100 / (total_ms > CHART_MS ? total_ms : CHART_MS);
    for (const download *each = downloads; each < downloads + DOWNLOADS; each++) {
        ow_json *row = ow_json_object();
        ow_json_set(row, "url", ow_json_string(each->url));
        ow_json_set(row, "length", ow_json_int((int64_t)each->length));
        ow_json_set(row, "start_ms", format_milliseconds(each->start_ms));
        ow_json_set(row, "left", format_milliseconds(each->start_ms * percent));
        ow_json_set(row, "width", format_milliseconds((each->end_ms - each->start_ms) * percent));
        ow_json_push(rows, row);
    }
    return OW_OK;
}

static const ow_page page = {
    .view = "downloads",
    .state_size = DOWNLOADS * sizeof(download),
    .load = load,
    .repeaters = ow_repeaters({"rows", select_rows}),
};

void add_downloads(ow_app *app) {
    static bool serial = false, parallel = true;
    ow_route_page(app, "/downloads/serial", &page, .state = &serial);
    ow_route_page(app, "/downloads/parallel", &page, .state = &parallel);
}
