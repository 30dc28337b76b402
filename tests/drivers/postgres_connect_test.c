/* Connecting to PostgreSQL, against a loopback port that is bound but does not listen. */
#include "fs/stall_fixture.h"

#include <unistd.h>

static ow_database *database;
static int server;

static void declare_database(ow_app *app) {
    int port = 0;
    server = bind_loopback(SOCK_STREAM, &port);
    ow_app_postgres(app);
    database = ow_app_database(app, "main");
    ow_app_default(app, "database.main.url", ow_format("postgres://test@127.0.0.1:%d/test", port));
}

APP_TEST(a_connection_is_attempted_while_the_disk_is_stalled, declare_database) {
    ow_future *queued_read = stall_disk();
    ow_status status = ow_await(ow_sql(database, "SELECT 1"));
    const char *error = ow_format("%s", ow_error());
    resume_disk(queued_read);
    close(server);
    CHECK_STATUS(status, OW_CONNECT_FAILED);
    CHECK_CONTAINS(error, "refused");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_is_attempted_while_the_disk_is_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
