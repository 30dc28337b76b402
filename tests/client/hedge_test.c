/* Hedging and the attempt timeout, on virtual time. */
#include "support/app_check.h"

#include "client/client.h"
#include "client/upstream/latency_window.h"

static ow_upstream *hedged, *timed;

/* 1.25 times the bound of the histogram bucket that contains 20 ms. */
constexpr int NORMAL_MS = 20;
constexpr int HEDGE_DELAY_MS = 30;

static void declare_upstreams(ow_app *app) {
    hedged = ow_app_upstream(app, "hedged");
    timed = ow_app_upstream(app, "timed");
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "upstream.hedged.url", "http://a.invalid, http://b.invalid");
    ow_app_default(app, "upstream.hedged.hedge", "on");
    ow_app_default(app, "upstream.hedged.authorization", "Bearer token");
    ow_app_default(app, "upstream.timed.attempt_timeout_ms", "100");
}

static void warm_up(void) {
    ow_test_reply(hedged, "/normal", .delay_ms = NORMAL_MS);
    for (int i = 0; i < 200; i++)
        CHECK_OK(ow_await(ow_get(hedged, "/normal")));
    CHECK_INT(ow_upstream_count(hedged).hedges, 0);
}

static const char *get_host(const ow_test_script *script, size_t index) {
    return ow_test_call_header(ow_test_call_at(script, index), "Host");
}

APP_TEST(a_slow_call_is_hedged_to_another_address_and_cancelled, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "/item", .text = "slow", .delay_ms = 1000);
    ow_test_script *script = ow_test_reply(hedged, "/item", .text = "fast", .delay_ms = NORMAL_MS);
    int64_t start_ms = ow_now_ms();
    CHECK_RESPONSE(await_settled(ow_get(hedged, "/item")), 200, "fast");
    CHECK_INT(ow_now_ms() - start_ms, HEDGE_DELAY_MS + NORMAL_MS);
    CHECK(ow_test_call_at(script, 0)->cancelled);
    CHECK(strcmp(get_host(script, 0), get_host(script, 1)) != 0);
    CHECK_TEXT(ow_test_call_header(ow_test_call_at(script, 1), "Authorization"), "Bearer token");
    ow_upstream_counts counts = ow_upstream_count(hedged);
    CHECK(counts.calls == 201 && counts.hedges == 1 && counts.retries == 0);
}

APP_TEST(a_failed_hedge_leaves_the_first_attempt_running, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "/503", .text = "first", .delay_ms = 200);
    ow_test_script *script = ow_test_reply(hedged, "/503", .status = 503);
    CHECK_RESPONSE(await_settled(ow_get(hedged, "/503")), 200, "first");
    CHECK_INT(ow_test_call_count(script), 2);

    ow_test_reply(hedged, "/closed", .text = "first", .delay_ms = 200);
    ow_test_reply(hedged, "/closed", .failure = OW_DISCONNECTED);
    CHECK_RESPONSE(await_settled(ow_get(hedged, "/closed")), 200, "first");
}

APP_TEST(if_both_fail_a_response_is_preferred, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "/item", .failure = OW_BAD_REPLY, .delay_ms = 200);
    ow_test_reply(hedged, "/item", .status = 500, .text = "broken");
    CHECK_RESPONSE(await_settled(ow_get(hedged, "/item")), 500, "broken");
}

APP_TEST(a_timeout_cancels_both_attempts, declare_upstreams) {
    warm_up();
    ow_test_script *script = ow_test_reply(hedged, "/item", .delay_ms = OW_NO_TIMEOUT);
    CHECK_INT(ow_result_status(await_settled(ow_timeout(ow_get(hedged, "/item"), 500))),
              OW_TIMEOUT);
    CHECK_INT(ow_test_call_count(script), 2);
    CHECK(ow_test_call_at(script, 0)->cancelled && ow_test_call_at(script, 1)->cancelled);
}

APP_TEST(a_redirect_stays_at_the_address_of_the_winner, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "/old", .delay_ms = 1000);
    ow_test_script *old =
        ow_test_reply(hedged, "/old", .status = 302, .headers = ow_headers("Location", "/new"));
    ow_test_script *moved = ow_test_reply(hedged, "/new", .text = "moved");
    CHECK_RESPONSE(await_settled(ow_call(hedged, "/old", .redirects = 1)), 200, "moved");
    CHECK_TEXT(get_host(moved, 0), get_host(old, 1));
}

APP_TEST(a_soap_fault_from_the_hedge_wins, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "POST /", .delay_ms = OW_NO_TIMEOUT);
    ow_test_reply(hedged, "POST /", .status = 500,
                  .soap = "<s:Fault><faultcode>s:Client</faultcode></s:Fault>");
    int64_t start_ms = ow_now_ms();
    CHECK_INT(ow_result_code(await_settled(ow_soap(hedged, "Get", NULL, .read_only = true))), 500);
    CHECK_INT(ow_now_ms() - start_ms, HEDGE_DELAY_MS);
}

APP_TEST(a_hedge_avoids_an_ejected_address, declare_upstreams) {
    warm_up();
    hedged->endpoints[1].ejected_until = OW_NEVER;
    ow_test_script *script = ow_test_reply(hedged, "/item", .delay_ms = 1000);
    CHECK_OK(ow_await(ow_get(hedged, "/item")));
    CHECK_TEXT(get_host(script, 1), "a.invalid");
}

APP_TEST(a_timeout_renews_an_expired_latency, declare_upstreams) {
    ow_test_reply(hedged, "/item", .delay_ms = OW_NO_TIMEOUT);
    for (int i = 0; i < 6; i++) {
        CHECK_OK(ow_sleep(20000));
        await_settled(ow_timeout(ow_get(hedged, "/item"), 200));
        CHECK_INT(hedged->endpoints[i % 2].latency_sampled_at / OW_MS, ow_now_ms());
    }
}

APP_TEST(a_write_is_never_hedged, declare_upstreams) {
    warm_up();
    ow_test_script *script = ow_test_reply(hedged, "/item", .delay_ms = 1000);
    CHECK_OK(ow_await(ow_call(hedged, "/item", .method = "POST")));
    CHECK_OK(ow_await(ow_call(hedged, "/item", .method = "PUT")));
    CHECK_INT(ow_test_call_count(script), 2);
}

APP_TEST(hedging_stops_when_every_call_is_slow, declare_upstreams) {
    warm_up();
    ow_test_reply(hedged, "/item", .delay_ms = 500);
    for (int i = 0; i < 200; i++)
        CHECK_OK(ow_await(ow_get(hedged, "/item")));
    CHECK_INT(ow_upstream_count(hedged).hedges, 4);
}

APP_TEST(an_attempt_that_times_out_is_retried_unless_it_is_a_post, declare_upstreams) {
    ow_test_reply(timed, "/item", .delay_ms = OW_NO_TIMEOUT);
    ow_test_script *script = ow_test_reply(timed, "/item", .text = "second", .delay_ms = 99);
    CHECK_RESPONSE(await_settled(ow_get(timed, "/item")), 200, "second");
    CHECK(ow_test_call_at(script, 0)->cancelled);

    script = ow_test_reply(timed, "/orders", .delay_ms = OW_NO_TIMEOUT);
    ow_future *write = await_settled(ow_call(timed, "/orders", .method = "POST"));
    CHECK_INT(ow_result_status(write), OW_TIMEOUT);
    CHECK_CONTAINS(ow_result_error(write), "upstream.timed.attempt_timeout_ms=100");
    CHECK(ow_result_outcome_unknown(write));
    CHECK_INT(ow_test_call_count(script), 1);
    CHECK_INT(ow_upstream_count(timed).failures, 2);
}

static void the_percentile_ignores_the_slowest_twentieth_and_follows_a_change(void **) {
    ow_latency_window window = {};
    for (int i = 0; i < 2000; i++)
        ow_latency_window_add(&window, i % 25 == 24 ? 1000 : 20);
    assert_int_equal(window.p95_ms, 24);
    for (int i = 0; i < 60; i++)
        ow_latency_window_add(&window, 500);
    assert_int_equal(window.p95_ms, 512);
    for (int i = 0; i < 3000; i++)
        ow_latency_window_add(&window, 0);
    assert_int_equal(window.p95_ms, 1);
    for (int i = 0; i < 100; i++)
        ow_latency_window_add(&window, INT64_MAX);
    assert_int_equal(window.p95_ms, 131072);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_call_is_hedged_to_another_address_and_cancelled),
        cmocka_unit_test(a_failed_hedge_leaves_the_first_attempt_running),
        cmocka_unit_test(if_both_fail_a_response_is_preferred),
        cmocka_unit_test(a_timeout_cancels_both_attempts),
        cmocka_unit_test(a_redirect_stays_at_the_address_of_the_winner),
        cmocka_unit_test(a_soap_fault_from_the_hedge_wins),
        cmocka_unit_test(a_hedge_avoids_an_ejected_address),
        cmocka_unit_test(a_timeout_renews_an_expired_latency),
        cmocka_unit_test(a_write_is_never_hedged),
        cmocka_unit_test(hedging_stops_when_every_call_is_slow),
        cmocka_unit_test(an_attempt_that_times_out_is_retried_unless_it_is_a_post),
        cmocka_unit_test(the_percentile_ignores_the_slowest_twentieth_and_follows_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
