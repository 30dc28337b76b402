/* The routes of the fuzzed server. A handler sees only what HTTP allows. */
#include "fuzz/site.h"

#include "app/app.h"
#include "server/h1/connection.h"

#include <outwait/response.h>

enum { MAX_BODY_SIZE = 200 };

static ow_status echo_request(ow_request *req) {
    ow_entries headers = ow_all_headers(req);
    fuzz_require_valid_headers(headers);
    ow_str body = ow_body(req);
    const char *length = ow_header(req, "Content-Length");
    int64_t content_length = 0;
    REQUIRE(!length ||
            (ow_str_to_int(ow_str_of(length), &content_length) &&
             content_length == (int64_t)body.len && !ow_header(req, "Transfer-Encoding")));
    REQUIRE(body.len <= MAX_BODY_SIZE && !ow_has_dot_segment(ow_str_of(ow_path(req))));

    ow_buf transcript = {0};
    ow_buf_printf(&transcript, "%s %s ", ow_method(req), ow_param(req, "rest"));
    ow_buf_add(&transcript, body);
    fuzz_append_entries(&transcript, headers);
    fuzz_append_entries(&transcript, ow_all_query(req));
    fuzz_append_entries(&transcript, ow_all_form(req));
    fuzz_append_entries(&transcript, ow_all_cookies(req));
    ow_status status = ow_send_bytes(req, ow_buf_as_str(&transcript));
    ow_buf_free(&transcript);
    return status;
}

/* Keeps pipelined requests waiting in the input buffer. The body is long enough to be
 * compressed. */
static ow_status respond_slowly(ow_request *req) {
    OW_TRY(ow_sleep(SLOW_MS));
    return ow_send_text(req, ow_format("%1024s", "slow"));
}

static ow_status redirect_to_query(ow_request *req) {
    const char *to = ow_query(req, "to");
    return ow_redirect(req, to ? to : "/");
}

ow_app *site_new(void) {
    ow_app *app = ow_app_new(0, NULL);
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "server.max_head", "1024");
    ow_use(app, &ow_gzip);
    ow_route(app, "/echo/{rest...}", echo_request, .max_body = MAX_BODY_SIZE);
    ow_route(app, "GET /slow", respond_slowly);
    ow_route(app, "GET /go", redirect_to_query);
    return app;
}

fuzz_peer site_connect(ow_app *app) {
    ow_server *server = &app->server;
    REQUIRE(server->loops || ow_server_listen(server, -1, &ow_current.loop, 1));
    server->loops->next_request_id = 1;
    fuzz_peer client;
    int fd = peer_open(&client);
    REQUIRE(ow_connection_new(server->loops, fd, &(ow_address){.any.sa_family = AF_INET}));
    return client;
}
