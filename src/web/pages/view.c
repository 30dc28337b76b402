/* View responses. ow_view only selects the view; the pipeline renders it once the filters have
 * added their view data, and while a failure can still be turned into an error page. */
#include "web/pages/views.h"

#include "async/blocking.h"
#include "format/json/tree.h"
#include "web/pipeline/request.h"
#include "web/routing/service.h"

/* Keys of the request's items. */
#define SELECTED_VIEW_KEY "outwait view"
#define VIEW_DATA_KEY "outwait view data"

typedef struct {
    const char *name;
    ow_json *model;
} selected_view;

ow_json *ow_view_data(ow_request *req) {
    ow_json *existing = ow_item(req, VIEW_DATA_KEY), *data = existing ? existing : ow_json_object();
    if (!data || !ow_request_is_on_owner_thread(req))
        return NULL;
    /* This copies a new object out of a child scope, and gives a blocking action its own copy. */
    ow_status status = ow_json_copy_to_arena(ow_request_get_arena(req), &data);
    if (status != OW_OK) {
        ow_request_fail(req, status, "cannot copy the view data to the request");
        return NULL;
    }
    if (data != existing)
        ow_set_item(req, VIEW_DATA_KEY, data);
    return data;
}

ow_status ow_view_data_fork(ow_request *req, ow_property **items) {
    ow_json *data = ow_item(req, VIEW_DATA_KEY);
    if (!data)
        return OW_OK;
    ow_arena *arena = ow_request_get_arena(req);
    OW_TRY(ow_json_deep_copy(arena, &data));
    return ow_property_set(items, arena, VIEW_DATA_KEY, OW_PROPERTY_DATA,
                           (ow_property_value){.pointer = data})
               ? OW_OK
               : OW_NO_MEMORY;
}

ow_status ow_view_with(ow_request *req, const char *name, ow_json *model,
                       const ow_send_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    if (!name || !req->action->options.web_service->views.compiled)
        return ow_request_fail(req, OW_MISUSE, "ow_view needs a name, and ow_app_views in main");
    ow_arena *arena = ow_request_get_arena(req);
    selected_view *view = ow_arena_alloc(arena, sizeof *view);
    ow_status status = ow_json_copy_to_arena(arena, &model);
    if (status != OW_OK || !view || !(name = ow_arena_copy(arena, ow_str_of(name))))
        return ow_request_fail(req, status ? status : OW_NO_MEMORY,
                               "ow_view: cannot copy the model to the request");
    *view = (selected_view){name, model};
    /* A one-byte placeholder body, so that a status that allows no body is rejected now. */
    OW_TRY(ow_request_set_response(req, OW_STR(" "), OW_STR("text/html; charset=utf-8"), options));
    req->exchange.response.needs_render = true;
    ow_set_item(req, SELECTED_VIEW_KEY, view);
    return ow_request_check_can_respond(req);
}

typedef struct {
    const ow_views *views;
    const ow_templates *compiled;
} reload_args;

static ow_status reload_views(void *arg) {
    reload_args *self = arg;
    return ow_views_compile(self->views, &self->compiled);
}

ow_status ow_view_render(ow_request *req) {
    const ow_views *views = &req->action->options.web_service->views;
    const selected_view *view = ow_item(req, SELECTED_VIEW_KEY);
    /* In development each request compiles its own views, so nothing shared is ever replaced. */
    reload_args current = {views, views->compiled};
    if (views->reload)
        OW_TRY(ow_run_on_file_pool(reload_views, &current, sizeof current, "that reads the views"));
    const ow_template *template = ow_templates_find(current.compiled, view->name);
    if (!template)
        return ow_fail(OW_MISUSE, "there is no view \"%s\"", view->name);

    const ow_json *contexts[] = {ow_item(req, VIEW_DATA_KEY), view->model};
    ow_template_error error;
    ow_buf page = {0};
    ow_status status = ow_template_render(template, contexts,
                                          OW_ARRAY_SIZE(contexts) - !view->model, &page, &error);
    if (status != OW_OK) {
        ow_buf_free(&page);
        return ow_views_fail(views, status, &error);
    }
    req->exchange.response.body = ow_buf_finish(&page, ow_request_get_arena(req));
    req->exchange.response.needs_render = false;
    return req->exchange.response.body.data ? OW_OK : OW_NO_MEMORY;
}
