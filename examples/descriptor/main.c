/* A long poll: GET /next answers once `redis-cli RPUSH jobs hello` has given it something. */
#include "pop.h"

static ow_status next(ow_request *req) {
    popping job = {.address = "127.0.0.1", .port = 6379, .list = "jobs"};
    OW_TRY(ow_await_into(ow_spawn(pop, &job), &job));
    return ow_send_text(req, job.item);
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_route(app, "GET /next", next);
    return ow_app_run(app);
}
