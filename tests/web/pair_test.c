/* A pair's counter, tracking, finish and parameters, and each misuse of them. */
#include "web/pair_fixture.h"

/* wrap: ow_stack_new */
static int stack_count;
char *__real_ow_stack_new(void);
char *__wrap_ow_stack_new(void) {
    stack_count++;
    return __real_ow_stack_new();
}

static ow_upstream *feed;

static void declare_pair_and_feed(ow_app *app) {
    declare_pair(app);
    feed = ow_app_upstream(app, "feed");
}

/* Checks `code`, and that the completed handler ran once for a success and never otherwise. Returns
 * the elapsed milliseconds. */
static int64_t measure_pair_ms(ow_handler *start_function, ow_handler *completed_function,
                               int code) {
    int64_t start = ow_now_ms();
    CHECK_CODE(run_pair(start_function, completed_function), code);
    int64_t elapsed = ow_now_ms() - start;
    CHECK_OK(ow_sleep(100000));
    CHECK_INT(pair.completed_count, code < 400);
    return elapsed;
}

static ow_status do_nothing(ow_request *) {
    return OW_OK;
}

APP_TEST(with_nothing_started_the_completed_handler_runs_at_once, declare_pair) {
    CHECK_INT(measure_pair_ms(do_nothing, NULL, 204), 0);
}

static ow_status decrement_by_two(ow_future *, void *req) {
    return ow_pair_decrement(req, 2);
}

static ow_status increment_by_four(ow_request *req) {
    ow_begin(ow_delay(10), decrement_by_two, req);
    ow_begin(ow_delay(30), decrement_by_two, req);
    return ow_pair_increment(req, 4);
}

APP_TEST(the_completed_handler_runs_once_when_the_count_reaches_zero, declare_pair) {
    CHECK_INT(measure_pair_ms(increment_by_four, NULL, 204), 30);
}

static ow_status reach_zero_then_increment(ow_request *req) {
    ow_pair_increment(req, 1);
    ow_pair_decrement(req, 1);
    OW_TRY(ow_sleep(5));
    CHECK_INT(pair.completed_count, 0);
    return increment_by_four(req);
}

APP_TEST(reaching_zero_inside_the_start_handler_does_not_finish_early, declare_pair) {
    CHECK_INT(measure_pair_ms(reach_zero_then_increment, NULL, 204), 35);
}

static ow_status track_two_calls(ow_request *req) {
    ow_pair_track(req, "Posts", ow_get(feed, "/posts"));
    ow_pair_track(req, "Mentions", ow_get(feed, "/mentions"));
    return OW_OK;
}

static ow_status send_two_results(ow_request *req) {
    return ow_send_text(req, ow_format("%s %s", ow_result_body(ow_pair_future(req, "posts")).data,
                                       ow_result_body(ow_pair_future(req, "mentions")).data));
}

static ow_test_script *mock_hanging_posts(void) {
    return ow_test_reply(feed, "/posts", .delay_ms = OW_NO_TIMEOUT);
}

APP_TEST(tracked_futures_reach_the_completed_handler_by_name, declare_pair_and_feed) {
    ow_test_reply(feed, "/posts", .text = "p", .delay_ms = 20);
    ow_test_reply(feed, "/mentions", .text = "m", .delay_ms = 10);
    CHECK_RESPONSE(run_pair(track_two_calls, send_two_results), 200, "p m");
}

APP_TEST(a_tracked_failure_cancels_the_rest_and_skips_the_completed_handler,
         declare_pair_and_feed) {
    ow_test_script *posts = mock_hanging_posts();
    ow_test_reply(feed, "/mentions", .status = 500, .delay_ms = 10);
    CHECK_INT(measure_pair_ms(track_two_calls, send_two_results, 502), 10);
    CHECK_CONTAINS(pair.detail, "GET feed /mentions");
    CHECK(ow_test_call_at(posts, 0)->cancelled);
}

APP_TEST(a_timeout_cancels_the_work_and_skips_the_completed_handler, declare_pair_and_feed) {
    ow_test_script *posts = mock_hanging_posts();
    ow_test_reply(feed, "/mentions");
    CHECK_INT(measure_pair_ms(track_two_calls, send_two_results, 504), 45000);
    CHECK_CONTAINS(pair.detail, "while waiting for GET feed /posts");
    CHECK(ow_test_call_at(posts, 0)->cancelled);
}

APP_TEST(the_client_disconnecting_cancels_the_work_and_skips_the_completed_handler,
         declare_pair_and_feed) {
    ow_test_script *posts = mock_hanging_posts();
    ow_test_reply(feed, "/mentions");
    CHECK_STATUS(ow_await(ow_timeout(start_pair(track_two_calls, send_two_results), 10)),
                 OW_TIMEOUT);
    CHECK(ow_test_call_at(posts, 0)->cancelled);
    CHECK_OK(ow_sleep(100000));
    CHECK_INT(pair.completed_count, 0);
}

static ow_future *create_failed_future(void) {
    return ow_timeout(ow_delay(1), 0);
}

static ow_status track_optionals(ow_request *req) {
    ow_optional(ow_pair_track(req, "after", create_failed_future()), 10);
    ow_pair_track(req, "before", ow_optional(create_failed_future(), 10));
    ow_pair_track(req, "slow", ow_optional(ow_delay(99), 10));
    return OW_OK;
}

static ow_status track_optionals_and_a_failure(ow_request *req) {
    ow_future *first = ow_pair_track(req, "first", create_failed_future());
    ow_pair_track(req, "required", create_failed_future());
    ow_optional(first, 10);
    return OW_OK;
}

APP_TEST(a_future_may_be_made_optional_before_or_after_it_is_tracked, declare_pair) {
    CHECK_INT(measure_pair_ms(track_optionals, NULL, 204), 10);
    CHECK_INT(measure_pair_ms(track_optionals_and_a_failure, NULL, 504), 0);
}

static ow_status fail_at_once(ow_request *req) {
    increment_by_four(req);
    return OW_NOT_FOUND;
}

static ow_status decrement_and_fail(ow_future *, void *req) {
    ow_pair_decrement(req, 1);
    return OW_NOT_FOUND;
}

static ow_status fail_in_callback(ow_request *req) {
    ow_begin(ow_delay(10), decrement_and_fail, req);
    return ow_pair_increment(req, 1);
}

APP_TEST(a_failure_of_the_start_handler_or_a_callback_skips_the_completed_handler, declare_pair) {
    CHECK_INT(measure_pair_ms(fail_at_once, NULL, 404), 0);
    CHECK_INT(measure_pair_ms(fail_in_callback, NULL, 404), 10);
}

static ow_status finish_twice(ow_future *, void *req) {
    CHECK_OK(ow_pair_finish(req));
    CHECK_OK(ow_pair_finish(req));
    CHECK(ow_send_text(req, "left behind") != OW_OK);
    return OW_OK;
}

static ow_status finish_later(ow_request *req) {
    ow_pair_track(req, "slow", ow_delay(1000));
    ow_begin(ow_delay(10), finish_twice, req);
    return ow_pair_increment(req, 5);
}

static ow_status finish_then_wait(ow_request *req) {
    ow_pair_track(req, "slow", ow_delay(1000));
    ow_pair_finish(req);
    return ow_sleep(7);
}

static ow_status check_cancelled_and_wait(ow_request *req) {
    CHECK_STATUS(ow_result_status(ow_pair_future(req, "slow")), OW_CANCELLED);
    ow_pair_finish(req);
    OW_TRY(ow_sleep(100));
    return ow_send_text(req, "done");
}

APP_TEST(finish_cancels_what_runs_and_leaves_the_completed_handler_able_to_wait, declare_pair) {
    CHECK_INT(measure_pair_ms(finish_later, check_cancelled_and_wait, 200), 110);
}

APP_TEST(finish_in_the_start_handler_takes_effect_when_that_returns, declare_pair) {
    CHECK_INT(measure_pair_ms(finish_then_wait, check_cancelled_and_wait, 200), 107);
}

static bool stopped_hanging;

static ow_status sleep_indefinitely(ow_request *) {
    ow_status status = ow_sleep(OW_NO_TIMEOUT);
    stopped_hanging = true;
    return status;
}

APP_TEST(after_finish_the_deadline_and_a_client_disconnect_still_count, declare_pair) {
    int64_t start = ow_now_ms();
    CHECK_CODE(run_pair(finish_later, sleep_indefinitely), 504);
    CHECK_INT(ow_now_ms() - start, 45000);
    CHECK_OK(ow_sleep(1));
    stopped_hanging = false;
    CHECK_STATUS(ow_await(ow_timeout(start_pair(finish_later, sleep_indefinitely), 50)),
                 OW_TIMEOUT);
    CHECK_OK(ow_sleep(1));
    CHECK(stopped_hanging);
}

static ow_status set_in_short_scope(void *req) {
    ow_pair_set_text(req, "Text", ow_format("words"));
    return ow_pair_set_json(req, "Json", ow_json_set(ow_json_object(), "a", ow_json_int(1)));
}

static ow_status set_parameters(ow_request *req) {
    ow_pair_set_int(req, "Int", 1);
    ow_pair_set_int(req, "INT", INT64_MIN);
    ow_pair_set_double(req, "Double", 2.5);
    ow_pair_set_data(req, "Data", &pair);
    ow_pair_set_text(req, "Null", NULL);
    return ow_within(1000, set_in_short_scope, req);
}

static ow_status check_parameters(ow_request *req) {
    CHECK_INT(ow_pair_int(req, "int"), INT64_MIN);
    CHECK(ow_pair_double(req, "double") == 2.5);
    CHECK(ow_pair_data(req, "data") == &pair);
    CHECK_TEXT(ow_pair_text(req, "text"), "words");
    CHECK(ow_pair_text(req, "null") == NULL);
    CHECK(ow_pair_has(req, "null") && !ow_pair_has(req, "other"));
    return ow_send_json(req, ow_pair_json(req, "json"));
}

APP_TEST(parameters_carry_copies_of_typed_values_by_a_name_that_ignores_case, declare_pair) {
    CHECK_RESPONSE(run_pair(set_parameters, check_parameters), 200, "{\"a\":1}");
}

static ow_status track_from_short_scope(void *req) {
    ow_pair_track(req, "short", ow_delay(1));
    return OW_OK;
}

static ow_status read_missing(void *req) {
    (void)ow_pair_int(req, "Inner");
    return OW_OK;
}

static const char *const misuse_messages[] = {
    "ow_pair_decrement: count exceeds the outstanding operations",
    "ow_pair_increment was given a negative count",
    "ow_pair_text: the parameter \"users\" was never set",
    "ow_pair_text: the parameter \"count\" is an integer, not text",
    "a pair's parameter needs a name",
    "the start handler set a response",
    "ow_pair_track needs a future that lives as long as the request",
    "ow_pair_int: the parameter \"Inner\" was never set",
};
static size_t misuse_index;

/* Ignores every result, since a misuse fails the request anyway. */
static ow_status trigger_misuse(ow_request *req) {
    ow_pair_set_int(req, "count", 1);
    if (misuse_index == 0)
        ow_pair_decrement(req, 1);
    else if (misuse_index == 1)
        ow_pair_increment(req, (size_t)-1);
    else if (misuse_index <= 3)
        CHECK(ow_pair_text(req, misuse_index == 2 ? "users" : "count") == NULL);
    else if (misuse_index == 4)
        ow_pair_set_int(req, NULL, 1);
    else if (misuse_index == 5)
        ow_send_text(req, "early");
    else
        CHECK(ow_within(10, misuse_index == 6 ? track_from_short_scope : read_missing, req) !=
              OW_OK);
    return OW_OK;
}

APP_TEST(each_misuse_fails_the_request_by_name, declare_pair) {
    for (misuse_index = 0; misuse_index < OW_ARRAY_SIZE(misuse_messages); misuse_index++) {
        CHECK_INT(measure_pair_ms(trigger_misuse, NULL, 500), 0);
        CHECK_CONTAINS(pair.detail, misuse_messages[misuse_index]);
    }
}

APP_TEST(the_manager_of_a_request_that_is_not_a_pair_is_a_misuse, declare_pair) {
    pair.start = ow_pair_finish;
    CHECK_CODE(await_response("/plain"), 500);
    CHECK_CONTAINS(pair.detail, "ow_pair_finish was called on a request that is not in a pair");
}

APP_TEST(a_waiting_pair_holds_no_stack, declare_pair) {
    ow_future *responses[200];
    int before = stack_count;
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++)
        responses[i] = start_pair(increment_by_four, NULL);
    CHECK_OK(ow_await_all_of(responses, OW_ARRAY_SIZE(responses)));
    CHECK_INT(pair.completed_count, OW_ARRAY_SIZE(responses));
    CHECK_INT(stack_count - before, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_nothing_started_the_completed_handler_runs_at_once),
        cmocka_unit_test(the_completed_handler_runs_once_when_the_count_reaches_zero),
        cmocka_unit_test(reaching_zero_inside_the_start_handler_does_not_finish_early),
        cmocka_unit_test(tracked_futures_reach_the_completed_handler_by_name),
        cmocka_unit_test(a_tracked_failure_cancels_the_rest_and_skips_the_completed_handler),
        cmocka_unit_test(a_timeout_cancels_the_work_and_skips_the_completed_handler),
        cmocka_unit_test(the_client_disconnecting_cancels_the_work_and_skips_the_completed_handler),
        cmocka_unit_test(a_future_may_be_made_optional_before_or_after_it_is_tracked),
        cmocka_unit_test(a_failure_of_the_start_handler_or_a_callback_skips_the_completed_handler),
        cmocka_unit_test(finish_cancels_what_runs_and_leaves_the_completed_handler_able_to_wait),
        cmocka_unit_test(finish_in_the_start_handler_takes_effect_when_that_returns),
        cmocka_unit_test(after_finish_the_deadline_and_a_client_disconnect_still_count),
        cmocka_unit_test(parameters_carry_copies_of_typed_values_by_a_name_that_ignores_case),
        cmocka_unit_test(each_misuse_fails_the_request_by_name),
        cmocka_unit_test(the_manager_of_a_request_that_is_not_a_pair_is_a_misuse),
        cmocka_unit_test(a_waiting_pair_holds_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
