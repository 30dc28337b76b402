/* A page's request: page.c takes it through the stages, page_tasks.c runs what it registers, and
 * page_form.c shows its form again. A page is a coroutine action like any other. */
#pragma once

#include "base/list.h"

#include <outwait/page.h>

typedef struct ow_page_context {
    const ow_page *page;
    void *state;
    ow_list tasks; /* registered and not yet started */
    size_t task_count;
    bool tasks_finished;
    bool invalid; /* a field of the form is invalid */
} ow_page_context;

/* The request's page; or NULL, after reporting `caller`'s misuse. */
ow_page_context *ow_page_get_context(ow_request *req, const char *caller);

/* Runs the registered tasks, up to the first failure or response. Suspends. */
ow_status ow_page_run_tasks(ow_request *req, ow_page_context *context);

/* Puts the form's fields in the view data: as they were posted, or with their fallback values. */
ow_status ow_page_populate_form(ow_request *req, ow_page_context *context);

/* The action of every page. */
ow_status ow_page_handle(ow_request *req);
