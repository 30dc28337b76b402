/* Filters: their order, and which hooks a response or a failure at each step skips. */
#include "web/event_log.h"

#define UP_TO_ACTION "a? b? a( b( "
#define RESULT "a[ b[ b] a]"

static ow_status start_handler(ow_request *req) {
    ow_pair_track(req, "wait", ow_delay(5));
    return run_step(req, "first");
}

static ow_status completed_handler(ow_request *req) {
    return run_step(req, "second");
}

static void declare_two_filters(ow_app *app) {
    ow_app_default(app, "log.level", "error");
    ow_route(app, "/act", log_action, .filters = ow_filters(LOGGING_FILTER("b")));
    ow_route(app, "/now", log_action, .timeout_ms = OW_ZERO_TIMEOUT);
    ow_route(app, "/soon", log_action, .timeout_ms = 100);
    ow_route_pair(app, "/pair", start_handler, completed_handler,
                  .filters = ow_filters(LOGGING_FILTER("b")));
    ow_use(app, LOGGING_FILTER("a"));
    set_behavior("", PASS);
}

APP_TEST(hooks_run_outermost_first_and_after_hooks_in_reverse, declare_two_filters) {
    set_behavior("act", RESPOND);
    CHECK_RESPONSE(await_response("/act"), 200, "act");
    CHECK_EVENTS(UP_TO_ACTION "act b) a) " RESULT);
}

APP_TEST(both_handlers_of_a_pair_are_inside_the_action_hooks, declare_two_filters) {
    CHECK_CODE(await_response("/pair"), 204);
    CHECK_EVENTS(UP_TO_ACTION "first second b) a) " RESULT);
}

APP_TEST(every_hook_may_wait_and_the_response_does_not_wait_for_the_last, declare_two_filters) {
    event_log.default_behavior = SLEEP;
    int64_t start = ow_now_ms();
    CHECK_CODE(await_response("/act"), 204);
    CHECK_INT(ow_now_ms() - start, 90);
    CHECK_EVENTS(UP_TO_ACTION "act b) a) " RESULT);
}

APP_TEST(a_response_skips_what_is_inside_the_hook_and_its_own_after_hook, declare_two_filters) {
    static const char *const cases[][2] = {
        {"a?", "a? " RESULT},
        {"b?", "a? b? " RESULT},
        {"a(", "a? b? a( " RESULT},
        {"b(", UP_TO_ACTION "a) " RESULT},
        {"b)", UP_TO_ACTION "act b) a) " RESULT},
        {"a[", UP_TO_ACTION "act b) a) a["},
        {"b[", UP_TO_ACTION "act b) a) a[ b[ a]"},
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++) {
        set_two_behaviors("act", RESPOND, cases[i][0], RESPOND);
        CHECK_RESPONSE(await_response("/act"), 200, cases[i][0]);
        CHECK_EVENTS(cases[i][1]);
    }
}

/* The events expected when `step` fails, whatever the kind of failure. */
static const struct {
    const char *path, *step, *expected_events;
} failure_cases[] = {
    {"/act", "a?", "a? b! a! " RESULT},
    {"/act", "b?", "a? b? b! a! " RESULT},
    {"/act", "a(", "a? b? a( b! a! " RESULT},
    {"/act", "b(", UP_TO_ACTION "a) b! a! " RESULT},
    {"/act", "act", UP_TO_ACTION "act b) a) b! a! " RESULT},
    {"/pair", "first", UP_TO_ACTION "first b) a) b! a! " RESULT},
    {"/pair", "second", UP_TO_ACTION "first second b) a) b! a! " RESULT},
    {"/act", "b)", UP_TO_ACTION "act b) a) b! a! " RESULT},
    {"/act", "a)", UP_TO_ACTION "act b) a) b! a! " RESULT},
    {"/act", "a[", UP_TO_ACTION "act b) a) a[ b! a!"},
    {"/act", "b[", UP_TO_ACTION "act b) a) a[ b[ b! a! a]"},
};

static void check_every_failure_case(step_behavior behavior, int code) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(failure_cases); i++) {
        set_behavior(failure_cases[i].step, behavior);
        CHECK_CODE(await_response(failure_cases[i].path), code);
        CHECK_EVENTS(failure_cases[i].expected_events);
    }
}

APP_TEST(a_failure_at_any_step_goes_through_the_remaining_hooks, declare_two_filters) {
    check_every_failure_case(FAIL, 500);
}

APP_TEST(a_rejection_at_any_step_goes_through_the_remaining_hooks, declare_two_filters) {
    check_every_failure_case(REJECT, 403);
}

APP_TEST(a_timeout_at_any_step_goes_through_the_remaining_hooks, declare_two_filters) {
    check_every_failure_case(HANG, 504);
    check_every_failure_case(RESPOND_AND_HANG, 504);
}

APP_TEST(the_client_disconnecting_at_any_step_goes_through_the_remaining_hooks,
         declare_two_filters) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(failure_cases); i++) {
        set_behavior(failure_cases[i].step, HANG);
        CHECK_STATUS(ow_await(ow_timeout(ow_test_request(failure_cases[i].path), 50)), OW_TIMEOUT);
        CHECK_OK(ow_sleep(1));
        CHECK_TEXT(event_log.steps, failure_cases[i].expected_events);
    }
}

APP_TEST(a_post_whose_client_has_disconnected_runs_every_step, declare_two_filters) {
    event_log.default_behavior = SLEEP;
    CHECK_STATUS(ow_await(ow_timeout(ow_test_request("/act", .method = "POST"), 5)), OW_TIMEOUT);
    CHECK_EVENTS(UP_TO_ACTION "act b) a) " RESULT);
}

APP_TEST(nothing_that_result_after_does_changes_the_response, declare_two_filters) {
    for (step_behavior behavior = RESPOND; behavior <= HANG; behavior++) {
        set_two_behaviors("act", RESPOND, "b]", behavior);
        CHECK_RESPONSE(await_response("/act"), 200, "act");
        CHECK_EVENTS(UP_TO_ACTION "act b) a) " RESULT);
    }
}

APP_TEST(error_hooks_stop_once_a_hook_has_responded, declare_two_filters) {
    set_two_behaviors("act", FAIL, "b!", RESPOND);
    CHECK_RESPONSE(await_response("/act"), 200, "b!");
    CHECK_EVENTS(UP_TO_ACTION "act b) a) b! " RESULT);
    set_two_behaviors("act", FAIL, "b)", RESPOND);
    CHECK_RESPONSE(await_response("/act"), 200, "b)");
    CHECK_EVENTS(UP_TO_ACTION "act b) a) " RESULT);
}

APP_TEST(an_error_hook_that_fails_passes_its_own_failure_outwards, declare_two_filters) {
    set_two_behaviors("act", REJECT, "b!", FAIL);
    CHECK_CODE(await_response("/act"), 500);
    CHECK_EVENTS(UP_TO_ACTION "act b) a) b! a! " RESULT);
}

APP_TEST(a_request_in_which_every_hook_fails_still_gets_one_response, declare_two_filters) {
    event_log.default_behavior = FAIL;
    CHECK_CODE(await_response("/act"), 500);
    CHECK_EVENTS("a? b! a! a[");
}

APP_TEST(an_error_hook_that_hangs_does_not_hide_the_error, declare_two_filters) {
    for (step_behavior behavior = HANG; behavior <= RESPOND_AND_HANG; behavior++) {
        set_two_behaviors("act", REJECT, "b!", behavior);
        int64_t start = ow_now_ms();
        CHECK_RESPONSE(await_response("/act"), 403, "403 Forbidden: act\n");
        CHECK_INT(ow_now_ms() - start, 45000);
        CHECK_EVENTS(UP_TO_ACTION "act b) a) b!");
    }
}

APP_TEST(hooks_have_five_seconds_after_a_timeout, declare_two_filters) {
    set_two_behaviors("act", HANG, "a!", HANG);
    int64_t start = ow_now_ms();
    CHECK_CODE(await_response("/soon"), 504);
    CHECK_INT(ow_now_ms() - start, 5100);
}

APP_TEST(a_request_that_expires_on_arrival_runs_only_error_and_result_hooks, declare_two_filters) {
    CHECK_CODE(await_response("/now"), 504);
    CHECK_EVENTS("a! a[ a]");
}

APP_TEST(the_applications_filters_see_requests_with_no_route, declare_two_filters) {
    CHECK_CODE(await_response("/nowhere"), 404);
    CHECK_EVENTS("a? a( a) a! a[ a]");
}

static ow_status finish_at_once(ow_request *req) {
    return ow_pair_finish(req);
}

static ow_status start_unawaited_request(void *path) {
    ow_test_request((const char *)path, .method = "POST");
    return ow_sleep(1);
}

/* If shutdown did not cancel each hanging step, the process would exit at the shutdown timeout. */
static void shutdown_reaches_what_runs_after_a_failure_or_a_finish(void **) {
    static const struct {
        const char *path, *first;
        step_behavior first_behavior;
        const char *hanging_step, *expected_events;
    } cases[] = {
        {"/finish", "", PASS, "second", "a? a( second a) a! a[ a]"},
        {"/act", "act", FAIL, "b!", UP_TO_ACTION "act b) a) b! a! " RESULT},
        {"/act", "act", HANG, "b!", UP_TO_ACTION "act b) a) b!"},
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++) {
        ow_app *app = ow_app_new(0, NULL);
        declare_two_filters(app);
        ow_route_pair(app, "/finish", finish_at_once, completed_handler);
        set_two_behaviors(cases[i].first, cases[i].first_behavior, cases[i].hanging_step, HANG);
        assert_outcome(ow_test_run(app, start_unawaited_request, (void *)cases[i].path), OW_OK);
        assert_string_equal(event_log.steps, cases[i].expected_events);
    }
}

static ow_status sign_in(ow_request *req, void *) {
    CHECK(ow_request_failure(req) == NULL);
    ow_set_item(req, "User", ow_format("ada"));
    return OW_OK;
}

static ow_status send_user(ow_request *req) {
    CHECK(ow_item(req, "nobody") == NULL);
    return ow_send_text(req, ow_item(req, "uSER"));
}

static void record_cleanup(void *) {
    record_event("cleanup");
}

static ow_status open_resource(ow_request *, void *) {
    return ow_defer(record_cleanup, NULL);
}

static ow_status record_failure(ow_request *req, void *) {
    const ow_failure *failure = ow_request_failure(req);
    record_event(ow_format("%d:%s:%d:%s:%s:%s", ow_response_code(req),
                           ow_status_name(failure->status), failure->code, failure->message,
                           failure->detail, failure->handled ? "handled" : "open"));
    return OW_OK;
}

static void declare_helper_routes(ow_app *app) {
    ow_route(app, "/greet", send_user, .filters = ow_filters(&(ow_filter){.authorize = sign_in}));
    ow_route(app, "/report", log_action,
             .filters = ow_filters(
                 &(ow_filter){.action_after = record_failure, .result_after = record_failure},
                 &(ow_filter){.on_error = log_on_error, .state = "b"}));
    ow_route(app, "/resource", log_action,
             .filters =
                 ow_filters(LOGGING_FILTER("a"), &(ow_filter){.action_after = open_resource}));
}

APP_TEST(a_filter_passes_items_to_the_action_by_a_name_that_ignores_case, declare_helper_routes) {
    CHECK_RESPONSE(await_response("/greet"), 200, "ada");
}

APP_TEST(hooks_see_the_failure_and_whether_it_was_handled, declare_helper_routes) {
    set_two_behaviors("act", FAIL, "b!", RESPOND);
    CHECK_CODE(await_response("/report"), 200);
    CHECK_EVENTS("act 500:OW_FAILED:500::act failed:open b! 200:OW_FAILED:500::act failed:handled");
    set_behavior("act", REJECT);
    CHECK_CODE(await_response("/report"), 403);
    CHECK_EVENTS("act 403:OW_BAD_INPUT:403:act:act:open b! 403:OW_BAD_INPUT:403:act:act:open");
}

APP_TEST(a_hooks_cleanup_waits_for_the_last_hook_through_further_failures, declare_helper_routes) {
    set_two_behaviors("act", FAIL, "a)", FAIL);
    CHECK_CODE(await_response("/resource"), 500);
    CHECK_EVENTS("a? a( act a) a! a[ a] cleanup");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hooks_run_outermost_first_and_after_hooks_in_reverse),
        cmocka_unit_test(both_handlers_of_a_pair_are_inside_the_action_hooks),
        cmocka_unit_test(every_hook_may_wait_and_the_response_does_not_wait_for_the_last),
        cmocka_unit_test(a_response_skips_what_is_inside_the_hook_and_its_own_after_hook),
        cmocka_unit_test(a_failure_at_any_step_goes_through_the_remaining_hooks),
        cmocka_unit_test(a_rejection_at_any_step_goes_through_the_remaining_hooks),
        cmocka_unit_test(a_timeout_at_any_step_goes_through_the_remaining_hooks),
        cmocka_unit_test(the_client_disconnecting_at_any_step_goes_through_the_remaining_hooks),
        cmocka_unit_test(a_post_whose_client_has_disconnected_runs_every_step),
        cmocka_unit_test(nothing_that_result_after_does_changes_the_response),
        cmocka_unit_test(error_hooks_stop_once_a_hook_has_responded),
        cmocka_unit_test(an_error_hook_that_fails_passes_its_own_failure_outwards),
        cmocka_unit_test(a_request_in_which_every_hook_fails_still_gets_one_response),
        cmocka_unit_test(an_error_hook_that_hangs_does_not_hide_the_error),
        cmocka_unit_test(hooks_have_five_seconds_after_a_timeout),
        cmocka_unit_test(a_request_that_expires_on_arrival_runs_only_error_and_result_hooks),
        cmocka_unit_test(the_applications_filters_see_requests_with_no_route),
        cmocka_unit_test(shutdown_reaches_what_runs_after_a_failure_or_a_finish),
        cmocka_unit_test(a_filter_passes_items_to_the_action_by_a_name_that_ignores_case),
        cmocka_unit_test(hooks_see_the_failure_and_whether_it_was_handled),
        cmocka_unit_test(a_hooks_cleanup_waits_for_the_last_hook_through_further_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
