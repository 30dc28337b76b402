#include <outwait.h>

static ow_status hello(ow_request *req) {
    OW_TRY(ow_sleep(100)); /* holds no thread */
    return ow_send_text(req, ow_format("Hello, %s!\n", ow_param(req, "name")));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_route(app, "GET /hello/{name}", hello);
    return ow_app_run(app);
}
