/* Calls with `.cache_ttl_ms`, on virtual time. */
#include "support/app_check.h"

constexpr int TTL_MS = 1000;

static ow_upstream *service, *other;

#define call_cached(path, ...) ow_call(service, path, .cache_ttl_ms = TTL_MS, __VA_ARGS__)

static void declare_upstreams(ow_app *app) {
    service = ow_app_upstream(app, "service");
    other = ow_app_upstream(app, "other");
    ow_app_default(app, "log.level", "error");
    ow_app_default(app, "upstream.service.retries", "0");
    ow_app_default(app, "upstream.service.authorization", "Bearer service");
}

APP_TEST(calls_share_one_body_and_one_json_tree_until_they_expire, declare_upstreams) {
    ow_test_script *script = ow_test_reply(service, "/item", .text = "[1]", .delay_ms = 20);
    ow_future *first = call_cached("/item"), *second = await_success(call_cached("/item"));
    ow_future *hit = await_success(call_cached("/item"));
    CHECK_RESPONSE(await_success(first), 200, "[1]");
    CHECK(ow_result_body(hit).data == ow_result_body(first).data);
    CHECK(ow_result_json(hit) && ow_result_json(hit) == ow_result_json(second));
    CHECK_INT(ow_test_call_count(script), 1);
    CHECK_TEXT(ow_test_call_header(ow_test_call_at(script, 0), "Authorization"), "Bearer service");
    await_success(ow_delay(TTL_MS));
    await_success(call_cached("/item"));
    CHECK_INT(ow_test_call_count(script), 2);
}

static ow_status change_cached_json(void *) {
    ow_json_push(ow_result_json(await_success(call_cached("/item"))), ow_json_int(2));
    return OW_OK;
}

APP_TEST(a_cached_json_tree_is_read_only, declare_upstreams) {
    ow_test_reply(service, "/item", .text = "[1]");
    CHECK_STATUS(ow_within(TTL_MS, change_cached_json, NULL), OW_MISUSE);
    CHECK_TEXT(ow_json_write(ow_result_json(await_success(call_cached("/item")))).data, "[1]");
}

APP_TEST(the_key_covers_the_whole_request, declare_upstreams) {
    ow_test_script *script = ow_test_reply(service, "/item", .text = "service");
    ow_test_reply(other, "/item", .text = "other");
    for (int i = 0; i < 2; i++) {
        await_success(call_cached("/item"));
        await_success(call_cached("/item?page=2"));
        await_success(call_cached("/item", .method = "HEAD"));
        await_success(call_cached("/item", .headers = ow_headers("Authorization", "alice")));
        await_success(call_cached("/item", .headers = ow_headers("Authorization", "bob")));
        await_success(call_cached("/item", .method = "GET", .body = OW_STR("a")));
        await_success(call_cached("/item", .method = "GET", .body = OW_STR("b")));
        CHECK_INT(ow_test_call_count(script), 7);
    }
    CHECK_RESPONSE(await_success(ow_call(other, "/item", .cache_ttl_ms = TTL_MS)), 200, "other");
    await_success(call_cached("/item", .headers = ow_headers("Cache-Control", "no-store")));
    await_success(call_cached("/item", .headers = ow_headers("Cache-Control", "no-store")));
    CHECK_INT(ow_test_call_count(script), 9);
}

APP_TEST(a_private_response_reaches_only_the_call_that_started_the_load, declare_upstreams) {
    static const char *const headers[][2] = {{"Cache-Control", "max-age=5, No-Store"},
                                             {"cache-control", "private=\"X-User\""},
                                             {"Cache-Control", "no-cache"},
                                             {"Set-Cookie", "id=1"},
                                             {"Vary", "*"}};
    for (size_t i = 0; i < 2 * (sizeof headers / sizeof *headers); i++) {
        const char *path = ow_format("/item%zu", i);
        int status = i % 2 ? 500 : 200;
        ow_test_reply(service, path, .text = "first", .status = status, .delay_ms = 20,
                      .headers = ow_headers(headers[i / 2][0], headers[i / 2][1]));
        ow_test_script *script = ow_test_reply(service, path, .text = "later");
        ow_future *first = call_cached(path, .expect_any = true);
        CHECK_RESPONSE(await_success(call_cached(path)), 200, "later");
        CHECK_RESPONSE(await_success(first), status, "first");
        CHECK_RESPONSE(await_success(call_cached(path)), 200, "later");
        CHECK_INT(ow_test_call_count(script), 3);
    }
}

APP_TEST(an_error_is_shared_but_not_stored, declare_upstreams) {
    ow_test_reply(service, "/item", .status = 404, .delay_ms = 20);
    ow_test_reply(service, "/item", .failure = OW_CONNECT_FAILED);
    ow_test_reply(service, "/item", .text = "found");
    ow_future *strict = call_cached("/item");
    CHECK_CODE(await_success(call_cached("/item", .expect = {404})), 404);
    CHECK_STATUS(ow_await(strict), OW_ERROR_REPLY);
    CHECK_STATUS(ow_await(call_cached("/item")), OW_CONNECT_FAILED);
    CHECK_RESPONSE(await_success(call_cached("/item")), 200, "found");
}

APP_TEST(a_stale_response_hides_a_503_and_a_revalidation, declare_upstreams) {
    ow_test_reply(service, "/item", .text = "old");
    ow_test_reply(service, "/item", .status = 503);
    ow_test_reply(service, "/item", .text = "new");
    await_success(call_cached("/item"));
    await_success(ow_delay(TTL_MS));
    CHECK_RESPONSE(await_success(call_cached("/item", .stale_if_error_ms = 500)), 200, "old");
    CHECK_RESPONSE(await_success(call_cached("/item", .stale_while_revalidate_ms = 500)), 200,
                   "old");
    await_success(ow_delay(10));
    CHECK_RESPONSE(await_success(call_cached("/item")), 200, "new");
}

APP_TEST(the_last_call_to_time_out_cancels_the_request, declare_upstreams) {
    ow_test_script *script = ow_test_reply(service, "/item", .delay_ms = OW_NO_TIMEOUT);
    ow_future *first = ow_timeout(call_cached("/item"), 10);
    ow_future *second = ow_timeout(call_cached("/item"), 20);
    CHECK_STATUS(ow_await(first), OW_TIMEOUT);
    CHECK(!ow_test_call_at(script, 0)->cancelled);
    CHECK_STATUS(ow_await(second), OW_TIMEOUT);
    await_success(ow_delay(1));
    CHECK(ow_test_call_at(script, 0)->cancelled);
}

static void declare_sensitive_breaker(ow_app *app) {
    declare_upstreams(app);
    ow_app_default(app, "upstream.service.breaker_failures", "1");
}

APP_TEST(a_timeout_of_the_last_call_counts_against_the_upstream, declare_sensitive_breaker) {
    ow_test_script *script = ow_test_reply(service, "/item", .delay_ms = OW_NO_TIMEOUT);
    /* The circuit breaker opens only after failures that span a second. */
    ow_timeout(call_cached("/item?page=2"), 5000);
    CHECK_STATUS(ow_await(ow_timeout(call_cached("/item"), 6500)), OW_TIMEOUT);
    await_success(ow_delay(1));
    CHECK(ow_await(ow_timeout(call_cached("/item"), 10)) != OW_TIMEOUT);
    CHECK_INT(ow_test_call_count(script), 2);
}

APP_TEST(one_call_that_expects_a_503_does_not_disable_the_retries_of_another, declare_upstreams) {
    for (int i = 0; i < 2; i++)
        ow_test_reply(other, "/item", .status = 503, .delay_ms = 20);
    ow_test_reply(other, "/item", .text = "retried");
    ow_future *tolerant = ow_call(other, "/item", .cache_ttl_ms = TTL_MS, .expect = {503});
    CHECK_RESPONSE(await_success(ow_call(other, "/item", .cache_ttl_ms = TTL_MS)), 200, "retried");
    CHECK_CODE(await_success(tolerant), 503);
}

APP_TEST(a_fetch_is_cached_and_a_redirect_is_followed, declare_upstreams) {
    ow_test_reply(NULL, "https://a.invalid/old", .status = 302,
                  .headers = ow_headers("Location", "/new"));
    ow_test_script *script = ow_test_reply(NULL, "https://a.invalid/new", .text = "new");
    ow_future *redirected =
        ow_fetch("https://a.invalid/old", .cache_ttl_ms = TTL_MS, .redirects = 1);
    CHECK_RESPONSE(await_success(redirected), 200, "new");
    for (int i = 0; i < 2; i++)
        await_success(ow_fetch("https://a.invalid/new", .cache_ttl_ms = TTL_MS));
    CHECK_INT(ow_test_call_count(script), 2);
}

APP_TEST(a_write_or_a_stream_cannot_be_cached, declare_upstreams) {
    CHECK_STATUS(ow_await(call_cached("/item", .method = "POST")), OW_MISUSE);
    CHECK_STATUS(ow_await(call_cached("/item", .stream = true)), OW_MISUSE);
}

APP_TEST(a_refresh_replaces_the_cached_response, declare_upstreams) {
    ow_test_reply(service, "/item", .text = "old");
    ow_test_script *script = ow_test_reply(service, "/item", .text = "new");
    await_success(call_cached("/item"));
    CHECK_RESPONSE(await_success(call_cached("/item", .cache_refresh = true)), 200, "new");
    CHECK_RESPONSE(await_success(call_cached("/item")), 200, "new");
    CHECK_INT(ow_test_call_count(script), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_share_one_body_and_one_json_tree_until_they_expire),
        cmocka_unit_test(a_cached_json_tree_is_read_only),
        cmocka_unit_test(the_key_covers_the_whole_request),
        cmocka_unit_test(a_private_response_reaches_only_the_call_that_started_the_load),
        cmocka_unit_test(an_error_is_shared_but_not_stored),
        cmocka_unit_test(a_stale_response_hides_a_503_and_a_revalidation),
        cmocka_unit_test(the_last_call_to_time_out_cancels_the_request),
        cmocka_unit_test(a_timeout_of_the_last_call_counts_against_the_upstream),
        cmocka_unit_test(one_call_that_expects_a_503_does_not_disable_the_retries_of_another),
        cmocka_unit_test(a_fetch_is_cached_and_a_redirect_is_followed),
        cmocka_unit_test(a_write_or_a_stream_cannot_be_cached),
        cmocka_unit_test(a_refresh_replaces_the_cached_response),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
