/* Each kind of body, behind the gzip filter. */
#include <outwait.h>

#include <stdlib.h>

static ow_status echo_request_body(ow_request *req) {
    const char *cache = ow_query(req, "cache");
    if (cache)
        OW_TRY(ow_add_header(req, "Cache-Control", cache));
    return ow_send_bytes(req, ow_body(req), .content_type = ow_header(req, "Content-Type"));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_use(app, &ow_gzip);
    ow_route(app, "POST /echo", echo_request_body);
    ow_static(app, "/files", .folder = getenv("FOLDER"));
    return ow_app_run(app);
}
