/* The test kit itself. */
#include "support/app_check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static ow_upstream *catalog, *prefixed;
static char directory[] = "/tmp/outwait-kit-XXXXXX";

static ow_status echo_request(ow_request *req) {
    OW_TRY(ow_add_header(req, "X-Echo", ow_header(req, "X-Say")));
    return ow_send_text(req,
                        ow_format("%s %s %s %s", ow_method(req), ow_param(req, "id"),
                                  ow_query(req, "q"), ow_body(req).data),
                        .status = 418);
}

static ow_status relay_call(ow_request *req) {
    ow_future *item = ow_call(catalog, "/items/7", .method = ow_method(req));
    OW_TRY(ow_await(item));
    return ow_send_bytes(req, ow_result_body(item));
}

static ow_status redirect_to_relay(ow_request *req) {
    return ow_redirect(req, "/relay");
}

static ow_status send_large_file(ow_request *req) {
    return ow_send_file(req, directory, "large.txt");
}

static void declare_shop(ow_app *app) {
    catalog = ow_app_upstream(app, "catalog");
    prefixed = ow_app_upstream(app, "based");
    ow_app_default(app, "upstream.catalog.retries", "0");
    ow_app_default(app, "upstream.based.url", "https://based.invalid/v1");
    ow_app_default(app, "upstream.based.authorization", "Bearer key");
    ow_route(app, "/echo/{id}", echo_request, .max_body = 10);
    ow_route(app, "/relay", relay_call);
    ow_route(app, "GET /move", redirect_to_relay);
    ow_route(app, "GET /file", send_large_file);
}

APP_TEST(a_request_carries_its_parts_and_any_status_is_a_success, declare_shop) {
    ow_future *response =
        await_response(ow_url("/echo/{}?q={}", "a b", "c&d"), .method = "PUT",
                       .body = OW_STR("body"), .headers = ow_headers("X-Say", "hi"));
    CHECK_RESPONSE(response, 418, "PUT a b c&d body");
    CHECK_TEXT(ow_result_header(response, "X-Echo"), "hi");
    CHECK_TEXT(ow_result_header(response, "Content-Length"), "16");
}

APP_TEST(the_limits_of_the_server_apply, declare_shop) {
    CHECK_CODE(await_response("/echo/1", .body = OW_STR("eleven long")), 413);
    CHECK_CODE(await_response("/echo/1", .headers = ow_headers("X-Say", ow_format("%040000d", 0))),
               431);
    CHECK_CODE(await_response("/nowhere", .body = OW_STR("unwanted")), 404);
}

static ow_status send_upload_size(ow_request *req) {
    ow_str content;
    OW_TRY(ow_upload_read(ow_uploaded(req, "f"), &content));
    return ow_send_text(req, ow_format("%zu", content.len));
}

static ow_status ignore_chunk(ow_str, void *) {
    return OW_OK;
}

static ow_status scan_upload(void *upload) {
    return ow_upload_scan(*(const ow_upload **)upload, ignore_chunk, NULL);
}

/* The sanitizers detect a use after free of the buffer that the cancelled read fills. */
static ow_status abandon_scan(ow_request *req) {
    const ow_upload *upload = ow_uploaded(req, "f");
    ow_future *scanning = ow_spawn(scan_upload, &upload);
    OW_TRY(ow_sleep(0));
    ow_cancel(scanning);
    return OW_OK;
}

static ow_status echo_request_body(ow_request *req) {
    return ow_send_bytes(req, ow_body(req));
}

static void declare_upload_routes(ow_app *app) {
    ow_app_default(app, "server.max_body", "1000");
    ow_app_default(app, "upload.max_body", "5000");
    ow_route(app, "POST /weigh", send_upload_size);
    ow_route(app, "POST /abandon", abandon_scan);
    ow_route(app, "POST /whole", echo_request_body);
}

static ow_future *post_file(const char *path, int size, const char *suffix) {
    const char *body = ow_format(
        "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n%0*d%s", size, 0, suffix);
    return ow_test_request(path, .method = "POST", .body = ow_str_of(body),
                           .content_type = "multipart/form-data; boundary=b");
}

APP_TEST(an_upload_has_the_limits_and_the_spool_that_the_server_gives_it, declare_upload_routes) {
    CHECK_RESPONSE(await_success(post_file("/weigh", 4000, "\r\n--b--")), 200, "4000");
    CHECK_CODE(await_success(post_file("/weigh", 5000, "\r\n--b--")), 413);
    CHECK_CODE(await_success(post_file("/weigh", 4000, "cut off")), 400);
    CHECK_CODE(await_success(post_file("/whole", 4000, "\r\n--b--")), 500); /* by ow_body */
    ow_cancel(post_file("/weigh", 4000, "\r\n--b--"));                      /* during the write */
}

APP_TEST(a_scan_may_be_cancelled_during_a_read, declare_upload_routes) {
    CHECK_CODE(await_success(post_file("/abandon", 4000, "\r\n--b--")), 204);
}

APP_TEST(a_large_file_is_complete_and_head_gets_only_its_length, declare_shop) {
    CHECK(mkdtemp(directory) != NULL);
    const char *path = ow_format("%s/large.txt", directory), *text = ow_format("%0200000d", 7);
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
    CHECK_RESPONSE(await_response("/file"), 200, text);
    ow_future *head = await_response("/file", .method = "HEAD");
    CHECK_RESPONSE(head, 200, "");
    CHECK_TEXT(ow_result_header(head, "Content-Length"), "200000");
    CHECK(unlink(path) == 0 && rmdir(directory) == 0);
}

APP_TEST(redirects_are_followed_on_request, declare_shop) {
    ow_test_reply(catalog, "/items/{id}", .status = 302, .headers = ow_headers("Location", "/new"));
    ow_test_reply(catalog, "/new", .text = "moved");
    CHECK_CODE(await_response("/move"), 303);
    CHECK_CODE(await_response("/move", .redirects = 1), 200);
    CHECK_RESPONSE(await_success(ow_call(catalog, "/items/1", .redirects = 1)), 200, "moved");
}

APP_TEST(a_mock_response_has_its_status_headers_json_and_delay, declare_shop) {
    ow_test_reply(catalog, "GET /items/{id}", .status = 201, .json = ow_json_int(5),
                  .headers = ow_headers("ETag", "x", "Unset", NULL), .delay_ms = 30);
    int64_t start = ow_now_ms();
    ow_future *item = await_success(ow_get(catalog, "/items/1?any=query"));
    CHECK_INT(ow_now_ms() - start, 30);
    CHECK_RESPONSE(item, 201, "5");
    CHECK(ow_result_json(item) != NULL);
    CHECK_TEXT(ow_result_header(item, "ETag"), "x");
    CHECK_TEXT(ow_result_header(item, "Content-Type"), "application/json");
}

APP_TEST(mock_responses_come_in_order_and_the_last_repeats_until_another_is_added, declare_shop) {
    ow_test_reply(catalog, "GET /items/7", .failure = OW_CONNECT_FAILED);
    ow_test_reply(catalog, "GET /items/7", .status = 408);
    ow_test_script *items = ow_test_reply(catalog, "GET /items/7", .text = "third");
    CHECK_CODE(await_response("/relay"), 502);
    CHECK_CODE(await_response("/relay"), 502);
    CHECK_RESPONSE(await_response("/relay"), 200, "third");
    CHECK_RESPONSE(await_response("/relay"), 200, "third");
    ow_test_reply(catalog, "GET /items/7", .text = "fourth");
    CHECK_RESPONSE(await_response("/relay"), 200, "fourth");
    CHECK_INT(ow_test_call_count(items), 5);
}

APP_TEST(calls_are_recorded_as_the_upstream_would_see_them, declare_shop) {
    ow_test_script *orders = ow_test_reply(prefixed, "/orders");
    await_success(ow_call(prefixed, "/orders?n=1", .json = ow_json_int(1)));
    await_success(ow_get(prefixed, "/orders?n=2"));
    const ow_test_call *first = ow_test_call_at(orders, 0);
    CHECK_TEXT(first->method, "POST");
    CHECK_TEXT(first->target, "/v1/orders?n=1");
    CHECK_TEXT(first->body.data, "1");
    CHECK_TEXT(ow_test_call_header(first, "authorization"), "Bearer key");
    CHECK(!first->cancelled);
    CHECK_TEXT(ow_test_call_at(orders, 1)->target, "/v1/orders?n=2");
}

APP_TEST(an_upstream_that_never_responds_is_cancelled_at_the_deadline, declare_shop) {
    ow_test_script *items = ow_test_reply(catalog, "/items/7", .delay_ms = OW_NO_TIMEOUT);
    int64_t start = ow_now_ms();
    CHECK_CODE(await_response("/relay"), 504);
    CHECK_INT(ow_now_ms() - start, 45000);
    CHECK(ow_test_call_at(items, 0)->cancelled);
}

APP_TEST(cancelling_a_request_is_the_client_disconnecting, declare_shop) {
    ow_test_script *items = ow_test_reply(catalog, "/items/7", .delay_ms = 100);
    ow_cancel(ow_test_request("/relay"));
    CHECK_STATUS(ow_await(ow_timeout(ow_test_request("/relay"), 10)), OW_TIMEOUT);
    CHECK_STATUS(ow_await(ow_timeout(ow_test_request("/relay", .method = "PUT"), 10)), OW_TIMEOUT);
    CHECK_OK(ow_sleep(200));
    CHECK_INT(ow_test_call_count(items), 2);
    CHECK(ow_test_call_at(items, 0)->cancelled);
    CHECK(!ow_test_call_at(items, 1)->cancelled);
}

APP_TEST(a_write_has_an_unknown_outcome_only_if_it_was_sent, declare_shop) {
    ow_test_reply(catalog, "/x", .failure = OW_CONNECT_FAILED);
    ow_test_reply(catalog, "/x", .failure = OW_DISCONNECTED);
    ow_future *unsent = ow_call(catalog, "/x", .method = "POST");
    ow_future *sent = ow_call(catalog, "/x", .method = "POST");
    CHECK_OK(ow_await_settled(unsent, sent));
    CHECK(!ow_result_outcome_unknown(unsent));
    CHECK(ow_result_outcome_unknown(sent));
}

APP_TEST(urls_are_mocked_by_origin_and_unmocked_calls_fail_by_name, declare_shop) {
    ow_test_reply(NULL, "GET https://hooks.invalid/a/{id}", .text = "hooked");
    CHECK_RESPONSE(await_success(ow_fetch("https://hooks.invalid/a/1")), 200, "hooked");
    ow_future *other = ow_fetch("http://127.0.0.1:9/a/1"), *item = ow_get(catalog, "/a/1");
    CHECK_STATUS(ow_await(other), OW_MISUSE);
    CHECK_STATUS(ow_await(item), OW_MISUSE);
    CHECK_CONTAINS(ow_result_error(item), "GET catalog /a/1: no mock response matches the request");
}

APP_TEST(a_test_may_end_with_requests_in_flight, declare_shop) {
    ow_test_reply(catalog, "/items/7", .delay_ms = OW_NO_TIMEOUT);
    ow_test_request("/relay");
    ow_test_request("/relay", .method = "POST");
    CHECK_OK(ow_sleep(1));
}

static ow_status fetch_item(void *reached) {
    *(bool *)reached = true;
    return ow_await(ow_get(catalog, "/items/7"));
}

static void start_hooks_run_first_on_mocks_made_before_the_run(void **) {
    for (int is_mocked = 1; is_mocked >= 0; is_mocked--) {
        bool hook_ran = false, test_ran = false;
        ow_app *app = ow_app_new(0, NULL);
        declare_shop(app);
        ow_app_on_start(app, fetch_item, &hook_ran);
        if (is_mocked)
            ow_test_reply(catalog, "/items/7");
        assert_outcome(ow_test_run(app, fetch_item, &test_ran), is_mocked ? OW_OK : OW_MISUSE);
        assert_true(hook_ran);
        assert_int_equal(test_ran, is_mocked);
    }
}

static ow_status run_failing_case(void *case_index) {
    switch (*(int *)case_index) {
    case 0:
        return ow_sleep(OW_NO_TIMEOUT);
    case 1:
        ow_test_reply(catalog, "no path");
        break;
    case 2:
        ow_test_reply(NULL, "GET /no/origin");
        break;
    case 3:
        ow_test_reply(catalog, "/x", .status = 99);
        break;
    case 4:
        ow_test_reply(catalog, "/x", .text = "a", .body = OW_STR("b"));
        break;
    default:
        CHECK_TEXT(ow_test_call_at(ow_test_reply(catalog, "/x"), 0)->target, "");
    }
    return OW_OK;
}

static void a_test_that_hangs_or_misuses_the_kit_fails(void **) {
    for (int case_index = 0; case_index <= 5; case_index++) {
        ow_app *app = ow_app_new(0, NULL);
        declare_shop(app);
        assert_outcome(ow_test_run(app, run_failing_case, &case_index),
                       case_index ? OW_MISUSE : OW_TIMEOUT);
    }
}

APP_TEST(a_form_is_encoded_and_posted, declare_shop) {
    ow_test_script *script = ow_test_reply(catalog, "POST /token");
    await_success(
        ow_call(catalog, "/token", .form = ow_form_fields("no", NULL, "a b", "1&2=+é", "c", "")));
    const ow_test_call *call = ow_test_call_at(script, 0);
    CHECK_TEXT(call->body.data, "a%20b=1%262%3D%2B%C3%A9&c=");
    CHECK_TEXT(ow_test_call_header(call, "Content-Type"), "application/x-www-form-urlencoded");
    CHECK_INT(
        ow_await(ow_call(catalog, "/token", .form = ow_form_fields("a", "b"), .body = OW_STR("c"))),
        OW_MISUSE);
}

static ow_status send_user(ow_request *req) {
    return ow_send_text(req, ow_user(req));
}

static void declare_sign_in(ow_app *app) {
    ow_route(app, "GET /me", send_user, .filters = ow_filters(ow_require_sign_in(app, "/sign-in")));
}

static void declare_sign_in_with_tls(ow_app *app) {
    ow_app_default(app, "server.public_url", "https://club.invalid");
    declare_sign_in(app);
}

APP_TEST(a_request_can_be_signed_in_with_no_key_given, declare_sign_in) {
    CHECK_CODE(await_response("/me"), 401);
    CHECK_RESPONSE(await_response("/me", .headers = ow_headers("Cookie", ow_test_session("ann"))),
                   200, "ann");
}

APP_TEST(a_request_can_be_signed_in_under_tls, declare_sign_in_with_tls) {
    CHECK_RESPONSE(await_response("/me", .headers = ow_headers("Cookie", ow_test_session("ann"))),
                   200, "ann");
}

static ow_status do_nothing(void *) {
    return OW_OK;
}

static void the_environment_and_the_file_do_not_reach_a_test(void **) {
    setenv("OUTWAIT_SHOP_NAME", "real", 1);
    setenv("OUTWAIT_CONFIG", "/nonexistent/outwait.ini", 1);
    ow_app *app = ow_test_app();
    unsetenv("OUTWAIT_SHOP_NAME");
    unsetenv("OUTWAIT_CONFIG");
    assert_string_equal(ow_app_setting(app, "shop.name", "none", ""), "none");
    assert_outcome(ow_test_run(app, do_nothing, NULL), OW_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_carries_its_parts_and_any_status_is_a_success),
        cmocka_unit_test(the_limits_of_the_server_apply),
        cmocka_unit_test(an_upload_has_the_limits_and_the_spool_that_the_server_gives_it),
        cmocka_unit_test(a_scan_may_be_cancelled_during_a_read),
        cmocka_unit_test(a_large_file_is_complete_and_head_gets_only_its_length),
        cmocka_unit_test(redirects_are_followed_on_request),
        cmocka_unit_test(a_mock_response_has_its_status_headers_json_and_delay),
        cmocka_unit_test(mock_responses_come_in_order_and_the_last_repeats_until_another_is_added),
        cmocka_unit_test(calls_are_recorded_as_the_upstream_would_see_them),
        cmocka_unit_test(an_upstream_that_never_responds_is_cancelled_at_the_deadline),
        cmocka_unit_test(cancelling_a_request_is_the_client_disconnecting),
        cmocka_unit_test(a_write_has_an_unknown_outcome_only_if_it_was_sent),
        cmocka_unit_test(urls_are_mocked_by_origin_and_unmocked_calls_fail_by_name),
        cmocka_unit_test(a_test_may_end_with_requests_in_flight),
        cmocka_unit_test(start_hooks_run_first_on_mocks_made_before_the_run),
        cmocka_unit_test(a_test_that_hangs_or_misuses_the_kit_fails),
        cmocka_unit_test(a_form_is_encoded_and_posted),
        cmocka_unit_test(a_request_can_be_signed_in_with_no_key_given),
        cmocka_unit_test(a_request_can_be_signed_in_under_tls),
        cmocka_unit_test(the_environment_and_the_file_do_not_reach_a_test),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
