/* Requests that produce log lines and spans. */
#include <outwait.h>
#include <stdlib.h>

static ow_upstream *web;

static ow_status get_item(ow_request *req) {
    ow_log_info("looking", ow_field("item", ow_param(req, "id")));
    return ow_send_text(req, ow_request_id(req));
}

static ow_status write_log_lines(ow_request *req) {
    const char *padding = ow_format("%*s", 1000, "");
    for (int64_t n = ow_query_int(req, "lines", 1, 0, 100000); n > 0; n--)
        ow_log_warn("chatter", ow_field("padding", padding));
    if (ow_query(req, "crash"))
        abort();
    if (ow_query(req, "exit"))
        exit(0); /* NOLINT(concurrency-mt-unsafe): the exit under test */
    return OW_OK;
}

static ow_status relay_call(ow_request *req) {
    ow_future *call = ow_call(
        web, ow_url("/{}?key={}", ow_param(req, "path"), "hush-query"),
        .headers = ow_headers("Cookie", "a=hush-cookie", "traceparent", ow_query(req, "parent")),
        .redirects = 1);
    OW_TRY(ow_await(call));
    return ow_send_text(req, "relayed");
}

static ow_status fetch_url(ow_request *req) {
    return ow_await(ow_fetch(ow_query(req, "url")));
}

static ow_status call_once(void *) {
    return ow_await(ow_get(web, "/round"));
}

static ow_status call_fifty_times(void *) {
    for (int i = 0; i < 50; i++)
        OW_TRY(ow_within(OW_NO_TIMEOUT, call_once, NULL));
    return OW_OK;
}

static ow_status call_in_request_and_background(ow_request *) {
    OW_TRY(call_fifty_times(NULL));
    return ow_background(call_fifty_times, &(int){0});
}

static ow_status send_trace_id(ow_request *req) {
    return ow_send_text(req, ow_trace_id(req));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_default(app, "upstream.web.url", "http://127.0.0.1:9");
    web = ow_app_upstream(app, "web");
    ow_route(app, "GET /items/{id}", get_item);
    ow_route(app, "GET /chatter", write_log_lines);
    ow_route(app, "GET /relay/{path}", relay_call);
    ow_route(app, "GET /fetch", fetch_url);
    ow_route(app, "GET /rounds", call_in_request_and_background);
    ow_route(app, "GET /trace", send_trace_id, .blocking = true);
    return ow_app_run(app);
}
