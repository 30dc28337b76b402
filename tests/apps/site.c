/* Routes that exercise request matching, responses and failures. */
#include <outwait.h>

#include <stdlib.h>
#include <string.h>

static ow_status send_literal(ow_request *req) {
    return ow_send_text(req, "literal");
}

static ow_status send_item(ow_request *req) {
    return ow_send_text(req, ow_format("%s item %s", ow_method(req), ow_param(req, "id")));
}

static ow_status send_part(ow_request *req) {
    return ow_send_text(req, ow_format("%s of %s", ow_param(req, "part"), ow_param(req, "id")));
}

static ow_status send_file_path(ow_request *req) {
    return ow_send_text(req, ow_format("file %s", ow_param(req, "path")));
}

static ow_json *create_nullable_string(const char *text) {
    return text ? ow_json_string(text) : NULL;
}

static ow_status look_up_values(ow_request *req) {
    ow_json *found = ow_json_object();
    ow_json_set(found, "path", ow_json_string(ow_path(req)));
    ow_json_set(found, "host", create_nullable_string(ow_header(req, "hOST")));
    ow_json_set(found, "header", create_nullable_string(ow_header(req, "X")));
    ow_json_set(found, "query", create_nullable_string(ow_query(req, "x")));
    ow_json_set(found, "form", create_nullable_string(ow_form(req, "x")));
    ow_json_set(found, "cookie", create_nullable_string(ow_cookie(req, "x")));
    return ow_send_json(req, found);
}

static ow_status send_body_length(ow_request *req) {
    return ow_send_text(req, ow_format("%zu", ow_body(req).len));
}

static ow_status send_zeros(ow_request *req) {
    size_t count = (size_t)ow_query_int(req, "n", 0, 0, INT32_MAX);
    const char *bytes = ow_alloc(count, 1);
    return ow_send_bytes(req, ((ow_str){bytes, bytes ? count : 0}));
}

static ow_status send_nothing(ow_request *) {
    return OW_OK;
}

static ow_status send_with_status(ow_request *req) {
    return ow_send_text(req, ow_query(req, "body"),
                        .status = (int)ow_query_int(req, "code", 0, 0, 999),
                        .content_type = ow_query(req, "type"));
}

static ow_status send_with_header(ow_request *req) {
    ow_add_header(req, ow_query(req, "name"), ow_query(req, "value"));
    return ow_send_text(req, "sent");
}

static ow_status fail_after_send(ow_request *req) {
    ow_add_header(req, "Set-Cookie", "secret=1");
    ow_send_text(req, "secret answer");
    return ow_fail(OW_FAILED, "secret detail");
}

static ow_status reject_request(ow_request *req) {
    ow_add_header(req, "WWW-Authenticate", "Basic");
    return ow_reject(req, (int)ow_query_int(req, "code", 401, 0, 999), "who is %s?", "there");
}

static ow_status respond_twice(ow_request *req) {
    ow_send_text(req, "one");
    ow_send_text(req, "two");
    return OW_OK;
}

static ow_status read_missing_param(ow_request *req) {
    return ow_send_text(req, ow_param(req, "absent"));
}

static ow_app *app;

static ow_status add_late_route(ow_request *) {
    ow_route(app, "GET /later", send_literal);
    return OW_OK;
}

static ow_status overflow_stack(ow_request *req) {
    volatile char *frame = __builtin_alloca((size_t)ow_query_int(req, "bytes", 1, 1, INT32_MAX));
    frame[0] = 1;
    return ow_send_status(req, 200 * frame[0]);
}

/* ROUTES holds more patterns, one to a line. */
static void add_routes_from_environment(void) {
    char *rest = getenv("ROUTES") ? ow_format("%s", getenv("ROUTES")) : NULL;
    while (rest)
        ow_route_with(ow_app_controller(app), strsep(&rest, "\n"), send_literal, NULL);
}

int main(int argc, char **argv) {
    app = ow_app_new(argc, argv);
    ow_route(app, "GET /items/{id}", send_item);
    ow_route(app, "DELETE /items/{id}", send_item);
    ow_route(app, "GET /items/new", send_literal);
    ow_route(app, "PUT /items/new", send_literal);
    ow_route(app, "GET /items/{id}/parts/{part}", send_part);
    ow_route(app, "GET /files/{path...}", send_file_path);
    ow_route(app, "GET /café", send_literal);
    ow_route(app, "/lookup", look_up_values);
    ow_route(app, "POST /length", send_body_length);
    ow_route(app, "POST /small", send_body_length, .max_body = 10);
    ow_route(app, "GET /zeros", send_zeros);
    ow_route(app, "GET /silent", send_nothing);
    ow_route(app, "GET /status", send_with_status);
    ow_route(app, "GET /header", send_with_header);
    ow_route(app, "GET /fail", fail_after_send);
    ow_route(app, "GET /reject", reject_request);
    ow_route(app, "GET /twice", respond_twice);
    ow_route(app, "GET /wrong-param", read_missing_param);
    ow_route(app, "GET /late-route", add_late_route);
    ow_route(app, "GET /overflow", overflow_stack);
    add_routes_from_environment();
    return ow_app_run(app);
}
