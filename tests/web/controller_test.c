/* Controllers: what routes inherit, timeouts, and the declaration errors that fail startup. */
#include "support/forked.h"
#include "web/event_log.h"

#include <sched.h>

static ow_status send_state(ow_request *req) {
    const char *state = ow_state(req);
    return ow_send_text(req, state ? state : "none");
}

static ow_status send_params(ow_request *req) {
    return ow_send_text(req, ow_format("%s %s", ow_param(req, "shop"), ow_param(req, "id")));
}

static ow_status do_nothing(ow_request *) {
    return OW_OK;
}

static void declare_nested_controllers(ow_app *app) {
    ow_controller *shops = ow_controller_new(app, "/shops/", .state = "shops", .max_body = 4,
                                             .filters = ow_filters(LOGGING_FILTER("b")));
    ow_controller *shop = ow_controller_new(shops, "/{shop}");
    ow_route(app, "GET /", send_state);
    ow_route(shops, "/", send_state);
    ow_route(shop, "GET /items/{id}", send_params);
    ow_route(shop, "/inherited", send_state);
    ow_route(shop, "/own", send_state, .state = "own", .max_body = 8,
             .filters = ow_filters(LOGGING_FILTER("d")));
    ow_route_pair(shop, "GET /list", do_nothing, send_state);
    ow_route(shop, "PUT /list", send_state, .blocking = true);
    ow_route(ow_controller_new_with(ow_app_controller(app), NULL, NULL), "/bare", send_state);
    ow_use(shops, LOGGING_FILTER("c"));
    ow_use(app, LOGGING_FILTER("a"));
    set_behavior("", PASS);
}

APP_TEST(prefixes_nest_and_may_have_parameters, declare_nested_controllers) {
    CHECK_RESPONSE(await_response("/shops/east/items/7"), 200, "east 7");
    CHECK_CODE(await_response("/shops"), 200);
    CHECK_CODE(await_response("/bare"), 200);
    CHECK_CODE(await_response("/items/7"), 404);
}

APP_TEST(the_nearest_state_and_body_limit_win, declare_nested_controllers) {
    CHECK_RESPONSE(await_response("/"), 200, "none");
    CHECK_RESPONSE(await_response("/shops/x/inherited"), 200, "shops");
    CHECK_RESPONSE(await_response("/shops/x/own", .body = OW_STR("12345")), 200, "own");
    CHECK_CODE(await_response("/shops/x/inherited", .body = OW_STR("12345")), 413);
}

APP_TEST(filters_nest_as_controllers_do_whenever_they_were_added, declare_nested_controllers) {
    CHECK_CODE(await_response("/shops/x/own"), 200);
    CHECK_EVENTS("a? b? c? d? a( b( c( d( d) c) b) a) a[ b[ c[ d[ d] c] b] a]");
    set_behavior("", PASS);
    CHECK_CODE(await_response("/"), 200);
    CHECK_EVENTS("a? a( a) a[ a]");
}

APP_TEST(the_three_kinds_of_action_respond_identically_in_one_controller,
         declare_nested_controllers) {
    CHECK_RESPONSE(await_response("/shops/x/inherited"), 200, "shops");
    CHECK_RESPONSE(await_response("/shops/x/list"), 200, "shops");
    CHECK_RESPONSE(await_response("/shops/x/list", .method = "PUT"), 200, "shops");
}

APP_TEST(only_a_pairs_own_name_and_method_are_routed, declare_nested_controllers) {
    CHECK_CODE(await_response("/shops/x/listAsync"), 404);
    CHECK_CODE(await_response("/shops/x/listCompleted"), 404);
    ow_future *response = await_response("/shops/x/list", .method = "DELETE");
    CHECK_CODE(response, 405);
    CHECK_CONTAINS(ow_result_header(response, "Allow"), "GET");
    CHECK_CONTAINS(ow_result_header(response, "Allow"), "PUT");
}

enum { LONG_WAIT_MS = 3600000 };

static ow_future *begin_waiting(ow_request *req) {
    if (ow_query(req, "ms"))
        ow_set_timeout(req, ow_query_int(req, "ms", 0, OW_NO_TIMEOUT, INT64_MAX));
    return ow_delay(LONG_WAIT_MS);
}

static ow_status wait_long(ow_request *req) {
    return ow_await(begin_waiting(req));
}

static ow_status start_long_wait(ow_request *req) {
    ow_pair_track(req, "wait", begin_waiting(req));
    return OW_OK;
}

static ow_status delay_authorization(ow_request *, void *) {
    return ow_sleep(60);
}

static ow_status block_until_cancelled(ow_request *) {
    while (!ow_cancelled())
        sched_yield();
    return ow_cancelled();
}

static void declare_timeouts(ow_app *app) {
    ow_route(app, "/plain", wait_long);
    ow_route_pair(app, "/pair", start_long_wait, do_nothing);
    ow_route(app, "/blocking", block_until_cancelled, .blocking = true, .timeout_ms = 5);
    ow_controller *slow = ow_controller_new(app, "/slow", .timeout_ms = 2000);
    ow_route(slow, "/inherited", wait_long);
    ow_route(slow, "/own", wait_long, .timeout_ms = 3000);
    ow_route(slow, "/off", wait_long, .timeout_ms = OW_NO_TIMEOUT);
    ow_route(slow, "/zero", wait_long, .timeout_ms = OW_ZERO_TIMEOUT);
    ow_route(slow, "/late", wait_long,
             .filters = ow_filters(&(ow_filter){.authorize = delay_authorization}));
}

static void declare_timeout_setting(ow_app *app) {
    declare_timeouts(app);
    ow_app_default(app, "server.timeout_ms", "1s");
}

static int64_t measure_response_ms(const char *path, int code) {
    int64_t start = ow_now_ms();
    CHECK_CODE(await_response(path), code);
    return ow_now_ms() - start;
}

APP_TEST(every_kind_of_action_times_out_with_504_by_default_at_45_s, declare_timeouts) {
    CHECK_INT(measure_response_ms("/plain", 504), 45000);
    CHECK_INT(measure_response_ms("/pair", 504), 45000);
    CHECK_CODE(await_response("/blocking"), 504); /* its own 5 ms, since the pool is on real time */
}

APP_TEST(the_nearest_timeout_wins, declare_timeout_setting) {
    CHECK_INT(measure_response_ms("/plain", 504), 1000);
    CHECK_INT(measure_response_ms("/slow/inherited", 504), 2000);
    CHECK_INT(measure_response_ms("/slow/own", 504), 3000);
}

APP_TEST(a_timeout_may_be_off_or_zero, declare_timeouts) {
    CHECK_INT(measure_response_ms("/slow/off", 204), LONG_WAIT_MS);
    CHECK_INT(measure_response_ms("/slow/zero", 504), 0);
}

APP_TEST(changing_the_timeout_inside_an_action_takes_effect, declare_timeouts) {
    CHECK_INT(measure_response_ms("/plain?ms=50000", 504), 50000);
    CHECK_INT(measure_response_ms("/pair?ms=7", 504), 7);
    CHECK_INT(measure_response_ms("/pair?ms=0", 504), 0);
    CHECK_INT(measure_response_ms("/pair?ms=-1", 204), LONG_WAIT_MS);
}

APP_TEST(the_timeout_starts_when_the_request_arrives, declare_timeouts) {
    CHECK_INT(measure_response_ms("/slow/late", 504), 2000);
    CHECK_INT(measure_response_ms("/slow/late?ms=100", 504), 100);
}

static ow_status fail_if_run(void *) {
    CHECK(false);
    return OW_OK;
}

static void start_with_invalid_routes(void) {
    ow_app *app = ow_app_new(0, NULL);
    ow_controller *users = ow_controller_new(app, "/users");
    ow_route_pair(users, "GET /a", do_nothing, NULL);
    ow_route_pair(users, "GET /b", NULL, do_nothing);
    ow_route_pair(users, "GET /c", do_nothing, do_nothing, .blocking = true);
    ow_route(users, "GET /d", NULL);
    ow_route(users, "GET /e/{id}", do_nothing);
    ow_route_pair(app, "GET /users/e/{name}", do_nothing, do_nothing);
    ow_route(users, "GET f", do_nothing);
    ow_route(ow_controller_new(app, "orders"), "/", do_nothing);
    ow_use(app, NULL);
    ow_controller *overfull = ow_controller_new(app, "/crowded");
    for (int i = 0; i < 65; i++)
        ow_use(overfull, &ow_handle_error);
    ow_route(overfull, "/", do_nothing);
    CHECK_STATUS(ow_test_run(app, fail_if_run, NULL), OW_MISUSE);
}

static void every_declaration_error_is_reported_by_name_and_nothing_starts(void **) {
    const child_result *child = run_forked(start_with_invalid_routes);
    assert_int_equal(child->exit_code, 0);
    assert_contains(child->errors, "\"GET /users/a\": the completed handler is NULL");
    assert_contains(child->errors, "\"GET /users/b\": the start handler is NULL");
    assert_contains(child->errors, "\"GET /users/c\": a pair runs on the event loop");
    assert_contains(child->errors, "\"GET /users/d\": the handler is NULL");
    assert_contains(child->errors, "route \"GET /users/e/{name}\"");
    assert_contains(child->errors, "\"GET /users/e/{id}\"");
    assert_contains(child->errors, "\"GET f\": the path must start with /");
    assert_contains(child->errors, "controller \"orders\": a prefix must start with /");
    assert_contains(child->errors, "ow_use needs a filter");
    assert_contains(child->errors, "\"/crowded\": it has more than 64 filters");
}

static ow_status declare_late(void *app) {
    ow_route((ow_app *)app, "/late", do_nothing);
    CHECK_CONTAINS(ow_error(), "ow_route belongs in main");
    return OW_OK;
}

static void declaring_after_the_start_is_a_misuse(void **) {
    ow_app *app = ow_app_new(0, NULL);
    assert_outcome(ow_test_run(app, declare_late, app), OW_MISUSE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prefixes_nest_and_may_have_parameters),
        cmocka_unit_test(the_nearest_state_and_body_limit_win),
        cmocka_unit_test(filters_nest_as_controllers_do_whenever_they_were_added),
        cmocka_unit_test(the_three_kinds_of_action_respond_identically_in_one_controller),
        cmocka_unit_test(only_a_pairs_own_name_and_method_are_routed),
        cmocka_unit_test(every_kind_of_action_times_out_with_504_by_default_at_45_s),
        cmocka_unit_test(the_nearest_timeout_wins),
        cmocka_unit_test(a_timeout_may_be_off_or_zero),
        cmocka_unit_test(changing_the_timeout_inside_an_action_takes_effect),
        cmocka_unit_test(the_timeout_starts_when_the_request_arrives),
        cmocka_unit_test(every_declaration_error_is_reported_by_name_and_nothing_starts),
        cmocka_unit_test(declaring_after_the_start_is_a_misuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
