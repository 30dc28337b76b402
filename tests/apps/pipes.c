/* Streamed responses of an upstream, for tests/blackbox/test_pipes*.py. */
#include <outwait.h>

static ow_upstream *service;

static ow_future *start_call(ow_request *req) {
    return ow_call(service, ow_query(req, "path"), .stream = true,
                   .idle_ms = ow_query_int(req, "idle_ms", 0, 0, INT32_MAX),
                   .headers = ow_headers("Accept-Encoding", ow_query(req, "coding")));
}

static ow_status pipe_response(ow_request *req) {
    return ow_pipe(req, start_call(req), .pass = {"ETag", "Keep-Alive", "X-Hop"});
}

/* Counts the body's bytes, and stops reading once it has at least `max_bytes`. */
static ow_status count_response_bytes(ow_request *req) {
    size_t total = 0, max_bytes = (size_t)ow_query_int(req, "max_bytes", INT64_MAX, 0, INT64_MAX);
    ow_future *call = start_call(req);
    ow_str chunk;
    do {
        OW_TRY(ow_read_reply(call, &chunk));
        total += chunk.len;
    } while (chunk.len && total < max_bytes);
    return ow_send_text(req, ow_format("%zu", total));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    service = ow_app_upstream(app, "service");
    ow_route(app, "/pipe", pipe_response);
    ow_route(app, "GET /count", count_response_bytes);
    return ow_app_run(app);
}
