/* Serves the directory in FILES through every file API, and the embedded tests/data/embedded. */
#include <outwait.h>

#include <stdlib.h>
#include <string.h>

extern const ow_embedded test_files;
static const char *directory;

static ow_status send_named_file(ow_request *req) {
    return ow_send_file(req, directory, ow_query(req, "name"));
}

static ow_status send_from_hook(ow_request *req, void *) {
    return send_named_file(req);
}

static ow_status send_error_page(ow_request *req) {
    return ow_send_file(req, directory, ow_query(req, "name"), .status = 404,
                        .content_type = "text/html");
}

static ow_status send_privately(ow_request *req) {
    OW_TRY(ow_add_header(req, "cache-control", "private"));
    return send_named_file(req);
}

static ow_status do_nothing(ow_request *) {
    return OW_OK;
}

static ow_status require_key(ow_request *req, void *) {
    const char *key = ow_header(req, "Key");
    return key && !strcmp(key, ow_state(req)) ? OW_OK : ow_reject(req, 403, "no key");
}

int main(int argc, char **argv) {
    static const ow_filter hook = {.authorize = send_from_hook},
                           key_filter = {.authorize = require_key};
    static char key[] = "sesame";
    ow_app *app = ow_app_new(argc, argv);
    directory = getenv("FILES");
    ow_static(app, "/", .folder = directory);
    ow_static(app, "/assets/", .folder = directory, .cache_control = "max-age=60");
    ow_static(app, "/embedded", .embedded = &test_files);
    ow_static(
        ow_controller_new(app, "/sub/locked", .state = key, .filters = ow_filters(&key_filter)),
        "/", .folder = directory);
    ow_route(app, "/action", send_named_file);
    ow_route(app, "/blocking", send_named_file, .blocking = true);
    ow_route_pair(app, "/pair", do_nothing, send_named_file);
    ow_route(app, "/hook", do_nothing, .filters = ow_filters(&hook));
    ow_route(app, "/error", send_error_page);
    ow_route(app, "/private", send_privately);
    return ow_app_run(app);
}
