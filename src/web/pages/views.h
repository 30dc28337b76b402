/* The application's views: view_source.c reads and compiles them, and view.c renders them as
 * responses. */
#pragma once

#include "format/template/template.h"
#include "web/pipeline/property_list.h"

#include <outwait/view.h>

typedef struct ow_views {
    const char *directory; /* "" for embedded views */
    const ow_embedded *embedded;
    const ow_templates *compiled; /* NULL if there are none, or if one failed to compile */
    bool declared, reload;
} ow_views;

struct ow_web_service;

/* In `main`. Errors are recorded in `web_service->config`. */
void ow_views_declare(struct ow_web_service *web_service, const ow_views_options *options);
void ow_views_configure(struct ow_web_service *web_service);

/* Compiles all views into the current scope's memory. It reads the disk, so not on a loop. */
ow_status ow_views_compile(const ow_views *views, const ow_templates **compiled);

/* Fails with `status` and the error's file, line and text as the detail. */
ow_status ow_views_fail(const ow_views *views, ow_status status, const ow_template_error *error);

bool ow_views_contains(const ow_views *views, const char *name);

/* Adds a deep copy of the view data, which the loop will not change, to `*items`: initially the
 * request's items. */
ow_status ow_view_data_fork(ow_request *req, ow_property **items);

/* The pipeline's step: renders the selected view as the response body. May suspend. */
ow_status ow_view_render(ow_request *req);
