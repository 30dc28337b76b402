/* The stages of a page. */
#include "web/pages/page.h"

#include "web/pipeline/request.h"

#define PAGE_CONTEXT_KEY "outwait page" /* a key of the request's items */

ow_page_context *ow_page_get_context(ow_request *req, const char *caller) {
    ow_page_context *context = ow_item(req, PAGE_CONTEXT_KEY);
    if (!context)
        ow_fail_current_scope(OW_MISUSE, "%s was called outside a page", caller);
    return context;
}

void *ow_page_state(ow_request *req) {
    const ow_page_context *context = ow_page_get_context(req, __func__);
    return context ? context->state : NULL;
}

static ow_status run_stage(ow_request *req, ow_handler *handler) {
    return handler && !req->has_response ? ow_pipeline_call(req, handler) : OW_OK;
}

static ow_status run_until_tasks_end(ow_request *req, ow_page_context *context) {
    const ow_page *page = context->page;
    OW_TRY(run_stage(req, page->init));
    OW_TRY(run_stage(req, page->load));
    if (!strcmp(ow_method(req), "POST") && !context->invalid)
        OW_TRY(run_stage(req, page->postback));
    OW_TRY(run_stage(req, page->pre_render));
    return ow_page_run_tasks(req, context);
}

static ow_status run_after_tasks(ow_request *req, const ow_page *page) {
    OW_TRY(run_stage(req, page->pre_render_complete));
    for (const ow_repeater *repeater = page->repeaters;
         repeater && repeater->name && !req->has_response; repeater++) {
        ow_json *rows = ow_json_array();
        ow_json_set(ow_view_data(req), repeater->name, rows);
        OW_TRY(ow_current.scope->cancelled);
        OW_TRY(repeater->select(req, rows));
    }
    return ow_current.scope->cancelled;
}

static ow_status raise_error(ow_request *req, const ow_page *page, ow_status error) {
    OW_TRY(ow_current.scope->cancelled);
    if (error == OW_OK || !page->on_error)
        return error;
    /* The page may still render, and then nothing else would report the error. */
    ow_scope_log(ow_current.scope, OW_LOG_WARN, "page error", error);
    ow_status handler_status = page->on_error(req, error);
    return ow_scope_get_outcome(ow_current.scope, handler_status);
}

static void unload_page(void *self) {
    ow_request *req = self;
    req->action->page->unload(req);
}

ow_status ow_page_handle(ow_request *req) {
    const ow_page *page = req->action->page;
    ow_page_context *context = ow_alloc(1, sizeof *context);
    void *state = ow_alloc(1, page->state_size);
    if (!context || !state)
        return OW_NO_MEMORY;
    *context = (ow_page_context){.page = page, .state = state};
    ow_list_init(&context->tasks);
    ow_set_item(req, PAGE_CONTEXT_KEY, context);
    OW_TRY(ow_current.scope->cancelled);
    if (page->unload)
        OW_TRY(ow_defer(unload_page, req));
    if (page->form)
        OW_TRY(ow_page_populate_form(req, context));

    ow_status status = run_until_tasks_end(req, context);
    context->tasks_finished = true;
    OW_TRY(raise_error(req, page, status));
    OW_TRY(raise_error(req, page, run_after_tasks(req, page)));
    return req->has_response
               ? OW_OK
               : ow_view(req, page->view, NULL, .status = context->invalid ? 400 : 200);
}
