/* The mock services, all on one port. */
#include "services.h"

#include <string.h>

enum { REPORT_MS = 300, REPORT_BYTES = 20000 };

static ow_status report(ow_request *req) {
    size_t length = REPORT_BYTES * (size_t)(ow_param(req, "number")[0] % 4 + 1);
    char *text = ow_alloc(length + 1, 1);
    OW_TRY(ow_sleep(REPORT_MS)); /* also fails if there was no memory */
    return ow_send_text(req, memset(text, '.', length));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_default(app, "server.port", "8081");
    ow_app_default(app, "server.loops", "1");
    ow_route(app, "GET /reports/{number}", report);
    add_shop(app);
    add_social(app);
    return ow_app_run(app);
}
