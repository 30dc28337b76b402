/* A pair whose handlers each test chooses, under a filter that records a failure's detail. */
#pragma once

#include "support/app_check.h"

#include <stdio.h>

static struct {
    ow_handler *start, *completed;
    int completed_count;
    char detail[256];
} pair;

static inline ow_status start_handler(ow_request *req) {
    return pair.start(req);
}

static inline ow_status completed_handler(ow_request *req) {
    pair.completed_count++;
    return pair.completed ? pair.completed(req) : OW_OK;
}

static inline ow_status record_detail(ow_request *req, void *) {
    (void)snprintf(pair.detail, sizeof pair.detail, "%s", ow_request_failure(req)->detail);
    return OW_OK;
}

static inline void declare_pair(ow_app *app) {
    ow_use(app, &(ow_filter){.on_error = record_detail});
    ow_route_pair(app, "/pair", start_handler, completed_handler);
    ow_route(app, "/plain", start_handler);
}

static inline ow_future *start_pair(ow_handler *start, ow_handler *completed) {
    pair = (typeof(pair)){.start = start, .completed = completed};
    return ow_test_request("/pair");
}

static inline ow_future *run_pair(ow_handler *start, ow_handler *completed) {
    return await_success(start_pair(start, completed));
}
