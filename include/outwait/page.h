/* Pages: a view plus lifecycle code, as in ASP.NET Web Forms.
 *
 * The stages are init, load, postback (on a POST whose form is valid), pre_render, the registered
 * tasks, pre_render_complete, the repeaters, rendering, and unload. They fill ow_view_data. Every
 * stage except unload runs on a task and may suspend. A stage that sets a response, such as a
 * redirect, ends the page. */
#ifndef OUTWAIT_PAGE_H
#define OUTWAIT_PAGE_H

#include <outwait/route.h>
#include <outwait/view.h>

/* Binds the view's list `name` to `select`, which appends the rows. */
typedef struct ow_repeater {
    const char *name;
    ow_status (*select)(ow_request *req, ow_json *rows);
} ow_repeater;

#define ow_repeaters(...) ((const ow_repeater[]){__VA_ARGS__, {NULL, NULL}})

/* Every member except `view` is optional. */
typedef struct ow_page {
    const char *view;
    size_t state_size; /* size of the struct that ow_page_state returns */

    /* The model that a POST is bound to before init; ow_model_of returns the result. The view gets
     * each field as `form.NAME`, with `value`, `checked`, `is.VALUE` and `error`, so that an
     * invalid form is redisplayed as submitted, with status 400. */
    const ow_model *form;

    ow_handler *init, *load, *postback, *pre_render, *pre_render_complete;
    const ow_repeater *repeaters; /* from ow_repeaters */
    int64_t tasks_timeout_ms; /* for all the tasks together; the request's deadline by default */

    /* Called when a stage or a task has failed, after the remaining ones have been stopped.
     * Returning OW_OK clears the error, and the page goes on to render. Not called once the request
     * itself has timed out or been cancelled. */
    ow_status (*on_error)(ow_request *req, ow_status error);

    /* Runs last, whatever the outcome, once all the page's work has stopped. It cannot suspend. */
    void (*unload)(ow_request *req);
} ow_page;

/* Routes GET for `path` to `page`, and POST too if it has a postback stage. `page` must live as
 * long as the application. The options are those of ow_route, except `model` and `blocking`. */
#define ow_route_page(where, path, page, ...)                                                      \
    ow_route_page_with(OW_WHERE_(where), path, page, &(ow_route_options){__VA_ARGS__})
OW_API void ow_route_page_with(ow_controller *controller, const char *path, const ow_page *page,
                               const ow_route_options *options);

/* Returns the per-request struct of `state_size` bytes, initially zeroed. */
OW_API void *ow_page_state(ow_request *req);

typedef ow_status ow_page_task_fn(ow_request *req, void *arg);

typedef struct ow_page_task_options {
    bool parallel;      /* starts together with consecutively registered parallel tasks */
    int64_t timeout_ms; /* measured from the task's start */
    /* If set, a timeout is not an error: this is called, and the page continues without the task.
     * The task is then also stopped shortly before the request's deadline. */
    ow_page_task_fn *on_timeout;
    const char *fn_name_;
} ow_page_task_options;

/* Registers `fn(req, arg)` without starting it. Tasks run after pre_render, sequentially and in
 * order, each in a child scope; one registered by a task is appended to the queue. Registering
 * after the tasks have run is API misuse. `arg` must point to request memory or static storage. */
#define ow_page_task(req, fn, arg, ...)                                                            \
    ow_page_task_with(req, fn, arg, &(ow_page_task_options){.fn_name_ = #fn, __VA_ARGS__})
OW_API ow_status ow_page_task_with(ow_request *req, ow_page_task_fn *fn, void *arg,
                                   const ow_page_task_options *options);

/* Sets the displayed value of a form field, to prefill it on a GET or to clear it. A NULL `value`
 * is blank. */
OW_API ow_status ow_page_fill(ow_request *req, const char *field, const char *value);

/* Marks `field` as invalid, for custom validation. The page renders with status 400.
 *     return ow_page_invalid(req, "email", "is already taken"); */
OW_API ow_status ow_page_invalid(ow_request *req, const char *field, const char *message);

#endif
