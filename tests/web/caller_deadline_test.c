/* An expired Outwait-Timeout counts as a client disconnect, so it never interrupts a write. */
#include "support/app_check.h"

#include <stdatomic.h>
#include <unistd.h>

static atomic_int step_count;

static ow_status run_two_steps(ow_request *req) {
    if (ow_query(req, "timeout_ms"))
        ow_set_timeout(req, ow_query_int(req, "timeout_ms", 0, 0, 10000));
    step_count++;
    OW_TRY(ow_sleep(1000));
    step_count++;
    return OW_OK;
}

static ow_status count_step(ow_request *) {
    step_count++;
    return OW_OK;
}

static atomic_bool is_thread_released;

static ow_status occupy_thread(void *) {
    while (!is_thread_released && ow_cancelled() == OW_OK)
        usleep(1000);
    return OW_OK;
}

static void declare_routes(ow_app *app) {
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "pool.threads", "1");
    ow_route(app, "/steps", run_two_steps);
    ow_route(app, "/short", run_two_steps, .timeout_ms = 500);
    ow_route(app, "/blocking", count_step, .blocking = true);
    step_count = 0;
}

#define WITH_TIMEOUT(ms, ...)                                                                      \
    .headers = ow_headers("Outwait-Timeout", ms __VA_OPT__(, ) __VA_ARGS__)

APP_TEST(a_safe_method_is_cancelled, declare_routes) {
    CHECK_CODE(await_response("/steps", WITH_TIMEOUT("300")), 504);
    CHECK_INT(step_count, 1);
}

APP_TEST(other_methods_and_websockets_run_to_the_deadline_of_their_route, declare_routes) {
    CHECK_CODE(await_response("/steps", .method = "POST", WITH_TIMEOUT("300")), 204);
    CHECK_CODE(await_response("/steps?timeout_ms=2000", .method = "DELETE", WITH_TIMEOUT("0")),
               204);
    CHECK_CODE(await_response("/steps", WITH_TIMEOUT("300", "Upgrade", "websocket")), 204);
    CHECK_INT(step_count, 6);
    int64_t start_ms = ow_now_ms();
    CHECK_CODE(await_response("/short", .method = "POST", WITH_TIMEOUT("300")), 504);
    CHECK(ow_now_ms() - start_ms >= 500);
}

APP_TEST(a_blocking_action_that_is_still_queued_never_runs, declare_routes) {
    ow_blocking(occupy_thread, &(int){0});
    ow_future *response = ow_test_request("/blocking", .method = "POST", WITH_TIMEOUT("200"));
    CHECK_OK(ow_sleep(250));
    is_thread_released = true;
    CHECK_CODE(await_success(response), 504);
    CHECK_INT(step_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_safe_method_is_cancelled),
        cmocka_unit_test(other_methods_and_websockets_run_to_the_deadline_of_their_route),
        cmocka_unit_test(a_blocking_action_that_is_still_queued_never_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
