/* Retries, the circuit breaker, load balancing and deadline propagation, on virtual time. */
#include "support/app_check.h"

#include "client/client.h"

static ow_upstream *stock, *other, *balanced;

static ow_status relay_call(ow_request *req) {
    ow_set_timeout(req, ow_query_int(req, "ms", 45000, 0, 100000));
    return ow_await(ow_get(stock, "/item"));
}

static ow_status fan_out(ow_request *) {
    return ow_await_all(ow_get(stock, "/item"), ow_get(stock, "/item"), ow_get(other, "/item"));
}

static ow_status sleep_one_second(ow_request *) {
    return ow_sleep(1000);
}

static ow_status start_invalid_write(ow_request *) {
    ow_call(stock, "/item", .method = "POST", .headers = ow_headers("Note", "a\nb"));
    return OW_OK;
}

static void declare_routes(ow_app *app) {
    stock = ow_app_upstream(app, "stock");
    other = ow_app_upstream(app, "other");
    balanced = ow_app_upstream(app, "balanced");
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "upstream.other.send_deadline", "off");
    ow_app_default(app, "upstream.balanced.url",
                   "http://a.invalid, http://b.invalid,http://c.invalid");
    ow_route(app, "GET /relay", relay_call);
    ow_route(app, "GET /fan-out", fan_out);
    ow_route(app, "GET /sleep", sleep_one_second);
    ow_route(app, "GET /invalid-write", start_invalid_write);
}

#define get_call_status(upstream, ...)                                                             \
    ow_result_status(await_settled(ow_call(upstream, __VA_ARGS__)))

static bool is_breaker_open(const ow_upstream *upstream) {
    return ow_upstream_count(upstream).breakers_open;
}

static void trip_breaker(ow_upstream *upstream) {
    ow_test_reply(upstream, "/item", .status = 500);
    for (int i = 0; i < 200; i++) {
        CHECK(!is_breaker_open(upstream));
        CHECK_INT(get_call_status(upstream, "/item"), OW_ERROR_REPLY);
        CHECK_OK(ow_sleep(6));
    }
    CHECK(is_breaker_open(upstream));
}

APP_TEST(a_transient_failure_is_retried_after_a_growing_backoff, declare_routes) {
    ow_test_reply(stock, "/item", .status = 503);
    ow_test_reply(stock, "/item", .failure = OW_DISCONNECTED);
    ow_test_script *script = ow_test_reply(stock, "/item", .text = "here");
    CHECK_RESPONSE(await_success(ow_get(stock, "/item")), 200, "here");
    int64_t first = ow_test_call_at(script, 1)->at_ms - ow_test_call_at(script, 0)->at_ms;
    int64_t second = ow_test_call_at(script, 2)->at_ms - ow_test_call_at(script, 1)->at_ms;
    CHECK(first >= 25 && first <= 51 && second >= 50 && second <= 101);
    ow_upstream_counts counts = ow_upstream_count(stock);
    CHECK(counts.calls == 1 && counts.retries == 2 && counts.failures == 2);
}

APP_TEST(a_post_is_retried_only_if_nothing_was_sent, declare_routes) {
    ow_test_reply(stock, "/item", .failure = OW_CONNECT_FAILED);
    ow_test_reply(stock, "/item", .status = 503);
    ow_test_script *script = ow_test_reply(stock, "/item", .failure = OW_DISCONNECTED);
    CHECK_INT(get_call_status(stock, "/item", .method = "POST"), OW_ERROR_REPLY);
    CHECK_INT(ow_test_call_count(script), 2);
    CHECK_INT(get_call_status(stock, "/item", .method = "POST"), OW_DISCONNECTED);
    CHECK_INT(ow_test_call_count(script), 3);
}

APP_TEST(an_unread_write_with_invalid_arguments_fails_the_request, declare_routes) {
    CHECK_CODE(await_response("/invalid-write"), 400);
}

APP_TEST(a_permanent_failure_or_an_expected_status_is_not_retried, declare_routes) {
    ow_test_reply(stock, "/500", .status = 500);
    ow_test_reply(stock, "/429", .status = 429);
    ow_test_reply(stock, "/503", .status = 503);
    ow_test_reply(stock, "/tls", .failure = OW_TLS_FAILED);
    CHECK_INT(get_call_status(stock, "/500"), OW_ERROR_REPLY);
    CHECK_INT(get_call_status(stock, "/429"), OW_ERROR_REPLY);
    CHECK_INT(get_call_status(stock, "/503", .expect = {503}), OW_OK);
    CHECK_INT(get_call_status(stock, "/tls"), OW_TLS_FAILED);
    CHECK_INT(ow_upstream_count(stock).retries, 0);
}

APP_TEST(the_last_complete_response_is_kept_after_a_retry_that_gets_none, declare_routes) {
    ow_test_reply(stock, "/item", .status = 503, .text = "later");
    ow_test_reply(stock, "/item", .failure = OW_CONNECT_FAILED);
    CHECK_RESPONSE(await_success(ow_call(stock, "/item", .expect_any = true)), 503, "later");

    ow_test_reply(other, "/item", .status = 503, .text = "later");
    ow_test_reply(other, "/item", .delay_ms = OW_NO_TIMEOUT);
    ow_future *call = await_settled(ow_timeout(ow_get(other, "/item"), 1000));
    CHECK_INT(ow_result_status(call), OW_TIMEOUT);
    CHECK_RESPONSE(call, 503, "later");
}

APP_TEST(retry_after_is_waited_for_if_there_is_time, declare_routes) {
    ow_test_reply(stock, "/far", .status = 503, .headers = ow_headers("Retry-After", "60"));
    ow_test_reply(stock, "/item", .status = 429, .headers = ow_headers("Retry-After", "2"));
    int64_t start = ow_now_ms();
    CHECK_INT(get_call_status(stock, "/far"), OW_ERROR_REPLY);
    CHECK_CODE(await_response("/relay?ms=1500"), 502);
    CHECK_INT(ow_result_status(await_settled(ow_timeout(ow_get(stock, "/item"), 1500))),
              OW_ERROR_REPLY);
    CHECK_INT(ow_now_ms(), start);

    ow_future *call = ow_get(stock, "/item");
    ow_test_reply(stock, "/item", .text = "here");
    CHECK_RESPONSE(await_success(call), 200, "here");
    CHECK(ow_now_ms() - start >= 2000 && ow_now_ms() - start <= 2051);
}

APP_TEST(a_call_cancelled_in_its_backoff_is_not_retried, declare_routes) {
    ow_test_script *script = ow_test_reply(stock, "/item", .status = 503);
    ow_future *call = ow_get(stock, "/item");
    CHECK_OK(ow_sleep(5));
    ow_cancel(call);
    CHECK_OK(ow_sleep(1000));
    CHECK_INT(ow_test_call_count(script), 1);
}

APP_TEST(an_upstream_that_fails_every_call_gets_at_most_a_fifth_more, declare_routes) {
    ow_test_reply(stock, "/good", .status = 200);
    for (int i = 0; i < 1000; i++) /* so that the budget is full */
        CHECK_OK(get_call_status(stock, "/good"));
    ow_test_script *script = ow_test_reply(stock, "/item", .status = 503);
    for (int i = 0; i < 100; i++)
        CHECK_INT(get_call_status(stock, "/item"), OW_ERROR_REPLY);
    CHECK(ow_test_call_count(script) > 110 && ow_test_call_count(script) <= 120);
}

APP_TEST(an_open_breaker_rejects_at_once_and_closes_on_recovery, declare_routes) {
    trip_breaker(stock);
    ow_test_script *script = ow_test_reply(stock, "/item", .status = 500);
    for (int i = 0; i < 1000; i++) {
        int64_t start = ow_now_ms();
        (void)await_response("/relay");
        CHECK_INT(ow_now_ms(), start);
        CHECK_OK(ow_sleep(10));
    }
    CHECK(ow_test_call_count(script) <= 200 + 10);
    CHECK(ow_upstream_count(stock).refused >= 990);

    ow_test_reply(stock, "/item", .status = 200);
    int64_t recovered = ow_now_ms();
    while (ow_result_code(await_response("/relay")) == 503)
        CHECK_OK(ow_sleep(10));
    CHECK(ow_now_ms() - recovered <= 1010 && !is_breaker_open(stock));
}

APP_TEST(a_probe_that_is_cancelled_or_hangs_does_not_keep_the_breaker_open, declare_routes) {
    trip_breaker(stock);
    ow_test_reply(stock, "/item", .delay_ms = OW_NO_TIMEOUT);
    CHECK_OK(ow_sleep(1000));
    CHECK_CODE(await_response("/relay?ms=10"), 504);
    ow_future *hanging = ow_test_request("/relay");
    CHECK_OK(ow_sleep(500));
    CHECK(!ow_settled(hanging));
    CHECK_CODE(await_response("/relay"), 503);
    ow_test_reply(stock, "/item", .status = 200);
    CHECK_OK(ow_sleep(500));
    CHECK_CODE(await_response("/relay"), 204);
}

APP_TEST(a_fan_out_over_two_open_breakers_closes_both, declare_routes) {
    trip_breaker(stock);
    trip_breaker(other);
    CHECK_OK(ow_sleep(300));
    CHECK_CODE(await_response("/relay"), 502); /* staggers the two breakers' probes */
    ow_test_reply(stock, "/item", .delay_ms = 5);
    ow_test_reply(other, "/item", .delay_ms = 5);
    int64_t recovered = ow_now_ms();
    while (ow_result_code(await_response("/fan-out")) != 204 && ow_now_ms() - recovered < 5000)
        CHECK_OK(ow_sleep(10));
    CHECK(ow_now_ms() - recovered <= 1020);
}

APP_TEST(a_breaker_resets_after_an_idle_period, declare_routes) {
    trip_breaker(stock);
    CHECK_OK(ow_sleep(3001));
    CHECK(!is_breaker_open(stock));
}

APP_TEST(short_deadlines_do_not_trip_the_breaker_but_hanging_does, declare_routes) {
    ow_test_reply(stock, "/item", .delay_ms = OW_NO_TIMEOUT);
    for (int i = 0; i < 500; i++)
        CHECK_CODE(await_response("/relay?ms=100"), 504);
    CHECK(!is_breaker_open(stock));
    for (int i = 0; i < 800; i++) {
        (void)ow_test_request("/relay?ms=5000");
        CHECK_OK(ow_sleep(10));
    }
    CHECK(is_breaker_open(stock));
}

APP_TEST(the_upstream_timing_out_first_is_still_the_callers_timeout, declare_routes) {
    ow_test_reply(stock, "/item", .status = 504, .delay_ms = 99);
    for (int i = 0; i < 500; i++)
        CHECK_CODE(await_response("/relay?ms=100"), 504);
    CHECK(!is_breaker_open(stock));
}

APP_TEST(one_failing_path_does_not_block_the_healthy_paths, declare_routes) {
    ow_test_reply(stock, "/good", .status = 200);
    trip_breaker(stock);
    CHECK_OK(get_call_status(stock, "/good"));
    for (int i = 0; i < 1000; i++) {
        CHECK_INT(get_call_status(stock, i % 100 ? "/item" : "/good"),
                  i % 100 ? OW_ERROR_REPLY : OW_OK);
        CHECK_OK(ow_sleep(10));
    }
}

APP_TEST(a_burst_of_refused_connections_does_not_trip_the_breaker, declare_routes) {
    ow_test_reply(stock, "/item", .failure = OW_CONNECT_FAILED);
    for (int i = 0; i < 1000; i++)
        (void)ow_get(stock, "/item");
    CHECK_OK(ow_sleep(500));
    CHECK(ow_upstream_count(stock).failures >= 1000 && !is_breaker_open(stock));
}

static char get_host_letter(const ow_test_script *script, size_t index) {
    return ow_test_call_header(ow_test_call_at(script, index), "Host")[0];
}

APP_TEST(addresses_rotate_and_an_unreachable_one_is_ejected_temporarily, declare_routes) {
    ow_test_reply(balanced, "/item", .failure = OW_CONNECT_FAILED);
    ow_test_script *script = ow_test_reply(balanced, "/item", .status = 200);
    int64_t start = ow_now_ms();
    for (int i = 0; i < 9; i++)
        CHECK_OK(get_call_status(balanced, "/item", .method = "POST"));
    CHECK_INT(ow_now_ms(), start);
    for (size_t i = 1; i < 10; i++)
        CHECK(get_host_letter(script, i) != get_host_letter(script, 0));
    CHECK_OK(ow_sleep(2000));
    for (int i = 0; i < 3; i++)
        CHECK_OK(get_call_status(balanced, "/item"));
    CHECK_INT(get_host_letter(script, 10) + get_host_letter(script, 11) +
                  get_host_letter(script, 12),
              'a' + 'b' + 'c');
}

APP_TEST(a_retry_goes_to_an_address_not_yet_tried, declare_routes) {
    ow_test_script *script = ow_test_reply(balanced, "/item", .status = 502);
    CHECK_INT(get_call_status(balanced, "/item"), OW_ERROR_REPLY);
    CHECK_INT(get_host_letter(script, 0) + get_host_letter(script, 1) + get_host_letter(script, 2),
              'a' + 'b' + 'c');
}

static const char *get_sent_timeout(const ow_test_script *script, size_t index) {
    return ow_test_call_header(ow_test_call_at(script, index), "Outwait-Timeout");
}

#define WITH_TIMEOUT(ms) .headers = ow_headers("Outwait-Timeout", ms)

APP_TEST(a_deadline_propagates_and_is_never_extended, declare_routes) {
    ow_test_script *script = ow_test_reply(stock, "/item", .status = 200);
    (void)await_response("/relay");
    (void)await_response("/relay?ms=9000", WITH_TIMEOUT("700"));
    (void)await_response("/relay?ms=300", WITH_TIMEOUT("700"));
    (void)await_response("/relay", WITH_TIMEOUT("99999999999999999"));
    (void)await_response("/relay", WITH_TIMEOUT("-1"));
    (void)await_response("/relay", WITH_TIMEOUT("soon"));
    const char *const expected[] = {"45000", "700", "300", "45000", "45000", "45000"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(expected); i++)
        CHECK_TEXT(get_sent_timeout(script, i), expected[i]);
    CHECK_CODE(await_response("/sleep", WITH_TIMEOUT("999")), 504);
    CHECK_CODE(await_response("/sleep", WITH_TIMEOUT("0")), 504);

    script = ow_test_reply(other, "/item", .status = 200);
    CHECK_OK(get_call_status(other, "/item"));
    CHECK(!get_sent_timeout(script, 0));
}

APP_TEST(a_calls_own_timeout_propagates_once_it_is_known, declare_routes) {
    ow_test_reply(stock, "/item", .status = 503);
    ow_test_script *script = ow_test_reply(stock, "/item", .status = 200);
    CHECK_OK(ow_await(ow_timeout(ow_get(stock, "/item"), 700)));
    int64_t remaining_ms = 0;
    CHECK(ow_str_to_int_in_range(ow_str_of(get_sent_timeout(script, 1)), 600, 700, &remaining_ms));
}

APP_TEST(a_504_at_a_calls_own_timeout_is_its_timeout, declare_routes) {
    ow_test_reply(stock, "/item", .status = 504, .delay_ms = 99);
    CHECK_INT(ow_result_status(await_settled(ow_timeout(ow_get(stock, "/item"), 100))), OW_TIMEOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_transient_failure_is_retried_after_a_growing_backoff),
        cmocka_unit_test(a_post_is_retried_only_if_nothing_was_sent),
        cmocka_unit_test(an_unread_write_with_invalid_arguments_fails_the_request),
        cmocka_unit_test(a_permanent_failure_or_an_expected_status_is_not_retried),
        cmocka_unit_test(the_last_complete_response_is_kept_after_a_retry_that_gets_none),
        cmocka_unit_test(retry_after_is_waited_for_if_there_is_time),
        cmocka_unit_test(a_call_cancelled_in_its_backoff_is_not_retried),
        cmocka_unit_test(an_upstream_that_fails_every_call_gets_at_most_a_fifth_more),
        cmocka_unit_test(an_open_breaker_rejects_at_once_and_closes_on_recovery),
        cmocka_unit_test(a_probe_that_is_cancelled_or_hangs_does_not_keep_the_breaker_open),
        cmocka_unit_test(a_fan_out_over_two_open_breakers_closes_both),
        cmocka_unit_test(a_breaker_resets_after_an_idle_period),
        cmocka_unit_test(short_deadlines_do_not_trip_the_breaker_but_hanging_does),
        cmocka_unit_test(the_upstream_timing_out_first_is_still_the_callers_timeout),
        cmocka_unit_test(one_failing_path_does_not_block_the_healthy_paths),
        cmocka_unit_test(a_burst_of_refused_connections_does_not_trip_the_breaker),
        cmocka_unit_test(addresses_rotate_and_an_unreachable_one_is_ejected_temporarily),
        cmocka_unit_test(a_retry_goes_to_an_address_not_yet_tried),
        cmocka_unit_test(a_deadline_propagates_and_is_never_extended),
        cmocka_unit_test(a_calls_own_timeout_propagates_once_it_is_known),
        cmocka_unit_test(a_504_at_a_calls_own_timeout_is_its_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
