/* Results: bare statuses, empty responses, redirects, and the built-in error filter's responses. */
#include "base/buf.h"
#include "support/app_check.h"
#include "web/pipeline/request.h"

static ow_status send_nothing(ow_request *) {
    return OW_OK;
}

static ow_status send_bare_status(ow_request *req) {
    return ow_send_status(req, (int)ow_query_int(req, "code", 0, 0, 1000));
}

static ow_status redirect_to_query(ow_request *req) {
    return ow_redirect(req, ow_query(req, "to"), .elsewhere = ow_query(req, "elsewhere") != NULL,
                       .status = (int)ow_query_int(req, "code", 0, 0, 1000));
}

static ow_status redirect_to_order(ow_request *req) {
    return ow_redirect_with(req, ow_url("/orders/{}#line-{}", ow_query(req, "id"), 2), NULL);
}

static ow_status override_response(ow_request *req, void *) {
    OW_TRY(ow_add_header(req, "X-Kept", "yes"));
    return ow_query(req, "text") ? ow_send_text(req, "stay") : ow_redirect(req, "/instead");
}

static ow_status fail_after_send(ow_request *req) {
    OW_TRY(ow_add_header(req, "X-Partial", "yes"));
    OW_TRY(ow_send_text(req, "partial"));
    return ow_fail(OW_BUSY, "a secret");
}

static ow_status reject_request(ow_request *req) {
    OW_TRY(ow_add_header(req, "WWW-Authenticate", "Bearer"));
    OW_TRY(ow_redirect(req, "/dropped"));
    return ow_reject(req, 401, "%s", ow_query(req, "why"));
}

static ow_status send_large(ow_request *req) {
    bool is_mutable = ow_query(req, "own"); /* memory that the action may go on to change */
    ow_buf buffer = {0};
    ow_buf_printf(&buffer, "%100000s", "end");
    const char *text = ow_buf_finish(&buffer, ow_request_get_arena(req)).data;
    if (is_mutable)
        text = memcpy(ow_alloc(100001, 1), text, 100001);
    OW_TRY(ow_send_text(req, text));
    CHECK_INT(req->exchange.response.body.data == text, !is_mutable);
    return OW_OK;
}

static void declare_routes(ow_app *app) {
    ow_route(app, "/large", send_large);
    ow_route(app, "/empty", send_nothing);
    ow_route(app, "/bare", send_bare_status);
    ow_route(app, "/go", redirect_to_query);
    ow_route(app, "/order", redirect_to_order);
    ow_route(app, "/overridden", redirect_to_query,
             .filters = ow_filters(&(ow_filter){.action_after = override_response}));
    ow_route(app, "/fail", fail_after_send);
    ow_route(app, "/reject", reject_request);
}

static void declare_error_filter(ow_app *app) {
    declare_routes(app);
    ow_use(app, &ow_handle_error);
}

APP_TEST(no_response_is_204_and_a_bare_status_has_no_body_or_type, declare_routes) {
    CHECK_RESPONSE(await_response("/empty"), 204, "");
    ow_future *response = await_response("/bare?code=202");
    CHECK_RESPONSE(response, 202, "");
    CHECK(!ow_result_header(response, "Content-Type"));
}

APP_TEST(a_bare_error_status_is_a_response_and_an_invalid_one_a_misuse, declare_error_filter) {
    CHECK_RESPONSE(await_response("/bare?code=404"), 404, "");
    CHECK_CODE(await_response("/bare?code=0"), 500);
    CHECK_CODE(await_response("/bare?code=199"), 500);
    CHECK_CODE(await_response("/bare?code=600"), 500);
}

static const char *get_location(ow_target target, int code) {
    ow_future *response = await_response(target);
    CHECK_CODE(response, code);
    return ow_result_header(response, "Location");
}

APP_TEST(a_redirect_is_303_unless_another_redirect_status_is_given, declare_routes) {
    CHECK_TEXT(get_location(ow_url("/go?to={}", "/a?b=c#d"), 303), "/a?b=c#d");
    CHECK_TEXT(get_location(ow_url("/go?to=/a&code=308"), 308), "/a");
    CHECK(!get_location(ow_url("/go?to=/a&code=304"), 500));
}

APP_TEST(a_redirects_values_stay_text, declare_routes) {
    CHECK_TEXT(get_location(ow_url("/order?id={}", "/a b#"), 303), "/orders/%2Fa%20b%23#line-2");
    CHECK(!get_location(ow_url("/order?id=.."), 400));
}

APP_TEST(a_redirect_off_the_site_is_rejected, declare_routes) {
    static const char *const targets[] = {
        "//other.invalid",   "https://other.invalid", "\\\\other.invalid", " //other.invalid",
        "/\t/other.invalid", "javascript:alert(1)",   "/a\r\nX-Added: 1",  "",
        "#//other.invalid",
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(targets); i++)
        CHECK(!get_location(ow_url("/go?to={}", targets[i]), 400));
    CHECK(!get_location(ow_url("/go"), 400));
    CHECK_TEXT(get_location(ow_url("/go?to={}", "/\\other.invalid"), 303), "/%5Cother.invalid");
}

APP_TEST(elsewhere_allows_only_web_urls, declare_routes) {
    CHECK_TEXT(get_location(ow_url("/go?elsewhere&to=https://other.invalid/a"), 303),
               "https://other.invalid/a");
    CHECK(!get_location(ow_url("/go?elsewhere&to=javascript:alert(1)"), 400));
    CHECK(!get_location(ow_url("/go?elsewhere&to=//other.invalid"), 400));
}

APP_TEST(a_redirect_that_is_replaced_loses_its_location_header, declare_routes) {
    CHECK_TEXT(get_location(ow_url("/overridden?to=/first"), 303), "/instead");
    ow_future *response = await_response("/overridden?to=/first&text");
    CHECK_RESPONSE(response, 200, "stay");
    CHECK(!ow_result_header(response, "Location"));
    CHECK_TEXT(ow_result_header(response, "X-Kept"), "yes");
    CHECK(!get_location(ow_url("/reject?why="), 401));
}

APP_TEST(the_built_in_filter_drops_the_partial_response_for_problem_json, declare_error_filter) {
    ow_future *response = await_response("/fail");
    CHECK_RESPONSE(
        response, 503,
        ow_format("{\"title\":\"Service Unavailable\",\"status\":503,\"request_id\":\"%s\"}",
                  ow_result_header(response, "X-Request-Id")));
    CHECK_TEXT(ow_result_header(response, "Content-Type"), "application/problem+json");
    CHECK_TEXT(ow_result_header(response, "Retry-After"), "1");
    CHECK_TEXT(ow_result_header(response, "Vary"), "Accept");
    CHECK(!ow_result_header(response, "X-Partial"));
}

APP_TEST(the_built_in_filter_keeps_a_rejections_message_and_headers, declare_error_filter) {
    ow_future *response = await_response("/reject?why=expired");
    CHECK_CODE(response, 401);
    CHECK_CONTAINS(ow_result_body(response).data, "\"detail\":\"expired\"");
    CHECK_TEXT(ow_result_header(response, "WWW-Authenticate"), "Bearer");
}

APP_TEST(the_built_in_filter_gives_a_browser_a_page_with_no_detail, declare_error_filter) {
    const char *const *browser = ow_headers("Accept", "image/png, Text/HTML;q=0.9");
    ow_future *response = await_response(ow_url("/reject?why={}", "<b>"), .headers = browser);
    CHECK_CODE(response, 401);
    CHECK_CONTAINS(ow_result_header(response, "Content-Type"), "text/html");
    CHECK_CONTAINS(ow_result_body(response).data, "&lt;b&gt;");
    CHECK(!strstr(ow_result_body(await_response("/fail", .headers = browser)).data, "secret"));
}

APP_TEST(a_large_text_that_was_made_for_the_request_is_sent_without_a_copy, declare_routes) {
    CHECK_RESPONSE(await_response("/large"), 200, ow_format("%100000s", "end"));
    CHECK_RESPONSE(await_response("/large?own"), 200, ow_format("%100000s", "end"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_response_is_204_and_a_bare_status_has_no_body_or_type),
        cmocka_unit_test(a_bare_error_status_is_a_response_and_an_invalid_one_a_misuse),
        cmocka_unit_test(a_redirect_is_303_unless_another_redirect_status_is_given),
        cmocka_unit_test(a_redirects_values_stay_text),
        cmocka_unit_test(a_redirect_off_the_site_is_rejected),
        cmocka_unit_test(elsewhere_allows_only_web_urls),
        cmocka_unit_test(a_redirect_that_is_replaced_loses_its_location_header),
        cmocka_unit_test(the_built_in_filter_drops_the_partial_response_for_problem_json),
        cmocka_unit_test(the_built_in_filter_keeps_a_rejections_message_and_headers),
        cmocka_unit_test(the_built_in_filter_gives_a_browser_a_page_with_no_detail),
        cmocka_unit_test(a_large_text_that_was_made_for_the_request_is_sent_without_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
