/* Makes the HTTP call that the query describes, and reports every result field of its future. */
#include <outwait.h>

#include <string.h>

static ow_upstream *service;

/* Sends the upstream's body as the response body, and the other result fields as headers. */
static ow_status report_call(ow_request *req, ow_future *call) {
    OW_TRY(ow_await_settled(call));
    ow_add_header(req, "Call-Status", ow_status_name(ow_result_status(call)));
    ow_add_header(req, "Call-Error", ow_result_error(call));
    ow_add_header(req, "Call-Code", ow_format("%d", ow_result_code(call)));
    ow_add_header(req, "Call-Unknown", ow_result_outcome_unknown(call) ? "yes" : "no");
    ow_entries headers = ow_result_headers(call);
    for (size_t i = 0; i < headers.count; i++)
        ow_add_header(req, ow_format("Reply-%s", headers.items[i].name.data),
                      headers.items[i].value.data);
    return ow_send_bytes(req, ow_result_body(call));
}

/* The period, 251, divides no buffer size, so a lost or repeated chunk is detected. */
static ow_str create_patterned_body(size_t size) {
    char *bytes = size ? ow_alloc(size, 1) : NULL;
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (char)(i % 251);
    return (ow_str){bytes, size};
}

/* The query's `header` values alternate between header names and header values. */
static const char *const *build_header_list(ow_entries query) {
    const char **list = ow_alloc(query.count + 2, sizeof(const char *));
    for (size_t i = 0, count = 0; list && i < query.count; i++)
        if (strcmp(query.items[i].name.data, "header") == 0)
            list[count++] = query.items[i].value.data;
    return list;
}

static ow_status make_call(ow_request *req) {
    const char *json = ow_query(req, "json");
    ow_call_options options = {
        .method = ow_query(req, "method"),
        .json = json ? ow_json_set(ow_json_object(), "text", ow_json_string(json)) : NULL,
        .body = create_patterned_body((size_t)ow_query_int(req, "size", 0, 0, INT32_MAX)),
        .content_type = ow_query(req, "content_type"),
        .headers = build_header_list(ow_all_query(req)),
        .expect = {(int)ow_query_int(req, "expect", 0, 0, 999)},
        .expect_any = ow_query(req, "expect_any") != NULL,
        .redirects = (int)ow_query_int(req, "redirects", 0, 0, 100),
    };
    ow_target target = {.text = ow_query(req, "target")};
    ow_future *response = strstr(target.text, "://") ? ow_fetch_with(target, &options)
                                                     : ow_call_with(service, target, &options);
    return report_call(req,
                       ow_timeout(response, ow_query_int(req, "timeout_ms", -1, 0, INT32_MAX)));
}

static ow_status call_url_template(ow_request *req) {
    return report_call(
        req, ow_call(service, ow_url("/items/{}?q={}", ow_query(req, "id"), ow_query(req, "q")),
                     .headers = ow_headers("Language", ow_query(req, "language"))));
}

static ow_status merge_responses(ow_request *req) {
    ow_future *required = ow_get(service, "/required");
    ow_future *optional = ow_optional(ow_get(service, "/optional"),
                                      ow_query_int(req, "optional_ms", -1, 0, INT32_MAX));
    OW_TRY(ow_await_all(required, optional));
    ow_json *both = ow_json_array();
    ow_json_push(both, ow_result_json(required));
    ow_json_push(both, ow_result_json(optional));
    return ow_send_json(req, both);
}

static ow_status fan_out(ow_request *) {
    ow_future *calls[50];
    for (int i = 0; i < 50; i++)
        calls[i] = ow_get(service, "/each");
    for (int i = 0; i < 50; i++)
        OW_TRY(ow_await(calls[i]));
    return OW_OK;
}

static ow_status abandon_call(ow_request *) {
    (void)ow_call(service, "/orders?token=secret", .method = "POST");
    OW_TRY(ow_await(ow_get(service, "/go-on")));
    return OW_FAILED; /* a success would wait for the POST */
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    service = ow_app_upstream(app, "service");
    ow_route(app, "/call", make_call);
    ow_route(app, "GET /templated", call_url_template);
    ow_route(app, "GET /merge", merge_responses);
    ow_route(app, "GET /fan-out", fan_out);
    ow_route(app, "GET /abandon", abandon_call);
    return ow_app_run(app);
}
