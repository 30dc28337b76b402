/* A function that blocks for a second, begun with Begin/End from a pair. It runs on the pool, so
 * the loop goes on serving. */
#include "demo.h"

#include <unistd.h>

/* Stands for any library call that blocks. */
static bool find(int number, int *index) {
    static const int numbers[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29};
    sleep(1);
    for (*index = 0; *index < (int)(sizeof numbers / sizeof *numbers); ++*index)
        if (numbers[*index] == number)
            return true;
    return false;
}

/* Its arguments go in, and its results come out. */
typedef struct {
    int number, index;
    bool found;
} search;

static const ow_model search_model =
    OW_MODEL(search, OW_BIND(search, number, .fallback = "7", .range = {0, 1000}));

static ow_status run_find(void *arg) {
    search *self = arg;
    self->found = find(self->number, &self->index);
    return OW_OK;
}

static ow_status on_found(ow_future *job, void *req) {
    search result;
    OW_TRY(ow_end_into(job, &result));
    ow_pair_set_int(req, "index", result.found ? result.index : -1);
    return ow_pair_decrement(req, 1);
}

static ow_status find_async(ow_request *req) {
    search *target = ow_model_of(req);
    ow_pair_increment(req, 1);
    ow_begin(ow_blocking(run_find, target), on_found, req);
    return OW_OK;
}

static ow_status find_completed(ow_request *req) {
    const search *target = ow_model_of(req);
    int64_t index = ow_pair_int(req, "index");
    ow_json *model = ow_json_object();
    ow_json_set(model, "number", ow_json_int(target->number));
    ow_json_set(model, "found", ow_json_bool(index >= 0));
    ow_json_set(model, "index", index >= 0 ? ow_json_int(index) : NULL);
    return render_view(req, "finder", model);
}

void add_finder(ow_app *app) {
    ow_route_pair(app, "GET /find", find_async, find_completed, .model = &search_model,
                  .timeout_ms = 5000, .filters = ow_filters(&ow_handle_error),
                  .summary = "Where a number is among the first ten primes");
}
