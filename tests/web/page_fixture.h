/* A page at "/" whose stages write to a trace, for tests to vary. */
#pragma once

#include "support/app_check.h"

#include <stdio.h>
#include <string.h>

#define VIEW(name, text) {name ".html", {text, sizeof(text) - 1}}

static ow_page page;
static char trace[512];

static inline ow_status record_event(const char *event) {
    size_t len = strlen(trace);
    snprintf(trace + len, sizeof trace - len, "%s%s", len ? " " : "", event);
    return OW_OK;
}

static inline void record_unload(ow_request *) {
    record_event("unload");
}

static inline ow_status set_view_text(ow_request *req, const char *text) {
    ow_json_set(ow_view_data(req), "text", ow_json_string(text));
    return OW_OK;
}

/* Routes the page, which a test may go on changing until it sends a request. */
static inline void declare_page(ow_app *app, const ow_embedded *views, ow_page initial) {
    trace[0] = '\0';
    page = initial;
    ow_app_views(app, .embedded = views);
    ow_route_page(app, "/", &page);
}
