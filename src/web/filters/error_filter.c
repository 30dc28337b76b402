/* The built-in error filter. */
#include "format/template/html.h"
#include "web/pipeline/request.h"
#include "web/routing/service.h"

#define ERROR_VIEW "error"

static ow_json *build_problem_details(ow_request *req, const ow_failure *failure) {
    ow_json *details = ow_json_object();
    ow_json_set(details, "title", ow_json_str(ow_status_get_reason_phrase(failure->code)));
    ow_json_set(details, "status", ow_json_int(failure->code));
    if (*failure->message)
        ow_json_set(details, "detail", ow_json_string(failure->message));
    return ow_json_set(details, "request_id", ow_json_string(ow_request_id(req)));
}

static ow_status send_problem_details(ow_request *req, const ow_failure *failure) {
    ow_json *details = build_problem_details(req, failure), *errors = ow_json_object();
    for (size_t i = 0; i < failure->fields.count; i++)
        ow_json_set(errors, failure->fields.items[i].name.data,
                    ow_json_str(failure->fields.items[i].value));
    if (failure->fields.count)
        ow_json_set(details, "errors", errors);
    return ow_send_json(req, details, .status = failure->code,
                        .content_type = "application/problem+json");
}

static ow_status send_view(ow_request *req, const ow_failure *failure) {
    ow_json *model = build_problem_details(req, failure), *fields = ow_json_array();
    for (size_t i = 0; i < failure->fields.count; i++) {
        ow_json *field = ow_json_object();
        ow_json_set(field, "name", ow_json_str(failure->fields.items[i].name));
        ow_json_set(field, "problem", ow_json_str(failure->fields.items[i].value));
        ow_json_push(fields, field);
    }
    if (!*failure->message) /* set to null, to shadow the failed page's "detail" */
        ow_json_set(model, "detail", NULL);
    return ow_view(req, ERROR_VIEW, ow_json_set(model, "fields", fields), .status = failure->code);
}

static ow_status send_page(ow_request *req, const ow_failure *failure) {
    const char *title = ow_status_get_reason_phrase(failure->code).data;
    ow_buf page = {0};
    ow_buf_printf(&page,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width\">\n"
                  "<title>%d %s</title>\n<h1>%d %s</h1>\n<p>",
                  failure->code, title, failure->code, title);
    ow_buf_add_html(&page, ow_str_of(failure->message));
    for (size_t i = 0; i < failure->fields.count; i++) {
        ow_buf_add(&page, OW_STR("<br>\n"));
        ow_buf_add_html(&page, failure->fields.items[i].name);
        ow_buf_add(&page, OW_STR(": "));
        ow_buf_add_html(&page, failure->fields.items[i].value);
    }
    ow_buf_printf(&page, "</p>\n<p>Request id: <code>%s</code></p>\n</html>\n", ow_request_id(req));
    return ow_request_set_response(req, ow_buf_finish(&page, ow_request_get_arena(req)),
                                   OW_STR("text/html; charset=utf-8"),
                                   &(ow_send_options){.status = failure->code});
}

static ow_status handle_error(ow_request *req, void *) {
    OW_TRY(ow_add_header(req, "Vary", "Accept"));
    if (!ow_wants_page(req))
        return send_problem_details(req, req->failure);
    bool has_view = ow_views_contains(&req->action->options.web_service->views, ERROR_VIEW);
    return has_view ? send_view(req, req->failure) : send_page(req, req->failure);
}

const ow_filter ow_handle_error = {.on_error = handle_error};
