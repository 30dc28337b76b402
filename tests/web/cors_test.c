/* The CORS filter. */
#include "support/app_check.h"

#define SHOP "https://shop.example"

static ow_status send_hello(ow_request *req) {
    return ow_send_text(req, "hello");
}

static ow_status fail_request(ow_request *) {
    return ow_fail(OW_FAILED, "on purpose");
}

static ow_status require_token(ow_request *req, void *) {
    return ow_header(req, "Authorization") ? OW_OK : ow_reject(req, 401, "no token");
}

static void declare_routes(ow_app *app) {
    static const ow_filter token_filter = {.authorize = require_token};
    const ow_filter *shop = ow_cors(app, .origins = "HTTPS://Shop.example:443/, http://b.example",
                                    .credentials = true, .expose = "X-Request-Id");
    const ow_filter *any_origin = ow_cors(app, .origins = "*", .headers = "Content-Type");
    ow_route(app, "PUT /orders/{id}", send_hello,
             .filters = ow_filters(&token_filter, any_origin, shop));
    ow_route(app, "GET /broken", fail_request, .filters = ow_filters(shop));
    ow_route(app, "/open", send_hello, .filters = ow_filters(any_origin));
    ow_route(app, "POST /private", send_hello);
}

static const char *get_cors_header(ow_future *response, const char *name) {
    const char *value = ow_result_header(response, ow_format("Access-Control-%s", name));
    return value ? value : "none";
}

static ow_future *send_preflight(const char *path, const char *origin, const char *method) {
    return await_response(path, .method = "OPTIONS",
                          .headers =
                              ow_headers("Origin", origin, "Access-Control-Request-Method", method,
                                         "Access-Control-Request-Headers", "authorization"));
}

APP_TEST(a_preflight_is_handled_outside_the_filters_by_the_innermost_policy, declare_routes) {
    ow_future *response = send_preflight("/orders/7", SHOP, "PUT");
    CHECK_CODE(response, 204);
    CHECK_TEXT(get_cors_header(response, "Allow-Origin"), SHOP);
    CHECK_TEXT(get_cors_header(response, "Allow-Credentials"), "true");
    CHECK_TEXT(get_cors_header(response, "Allow-Methods"), "PUT");
    CHECK_TEXT(get_cors_header(response, "Allow-Headers"), "authorization");
    CHECK_TEXT(get_cors_header(send_preflight("/open", SHOP, "DELETE"), "Allow-Headers"),
               "Content-Type");
}

APP_TEST(other_origins_methods_and_routes_are_not_allowed, declare_routes) {
    const char *other_origins[] = {"https://shop.example.evil.test", "http://shop.example", "null",
                                   ""};
    for (size_t i = 0; i < OW_ARRAY_SIZE(other_origins); i++) {
        CHECK_CODE(send_preflight("/orders/7", other_origins[i], "PUT"), 403);
        ow_future *response =
            await_response("/broken", .headers = ow_headers("Origin", other_origins[i]));
        CHECK_TEXT(get_cors_header(response, "Allow-Origin"), "none");
        CHECK_TEXT(ow_result_header(response, "Vary"), "Origin");
    }
    CHECK_TEXT(get_cors_header(send_preflight("/orders/7", SHOP, "DELETE"), "Allow-Origin"),
               "none");
    CHECK_TEXT(get_cors_header(send_preflight("/private", SHOP, "POST"), "Allow-Origin"), "none");
}

APP_TEST(a_page_can_read_errors_too, declare_routes) {
    ow_future *responses[] = {
        await_response("/broken", .headers = ow_headers("Origin", SHOP)),
        await_response("/orders/7", .method = "PUT", .headers = ow_headers("Origin", SHOP))};
    CHECK_CODE(responses[0], 500);
    CHECK_CODE(responses[1], 401);
    for (size_t i = 0; i < OW_ARRAY_SIZE(responses); i++) {
        CHECK_TEXT(get_cors_header(responses[i], "Allow-Origin"), SHOP);
        CHECK_TEXT(get_cors_header(responses[i], "Expose-Headers"), "X-Request-Id");
    }
}

APP_TEST(only_an_origin_with_credentials_may_write_with_cookies, declare_routes) {
    const char *const *headers = ow_headers("Origin", SHOP, "Cookie", "a=b", "Authorization", "x");
    CHECK_RESPONSE(await_response("/orders/7", .method = "PUT", .headers = headers), 200, "hello");
    CHECK_CODE(await_response("/open", .method = "POST", .headers = headers), 403);
    CHECK_CODE(await_response("/open", .method = "POST", .headers = ow_headers("Origin", SHOP)),
               200);
    CHECK_CODE(await_response("/private", .method = "POST", .headers = ow_headers("Origin", SHOP)),
               403);
}

static ow_status do_nothing(void *) {
    return OW_OK;
}

static void an_error_in_the_options_fails_startup(void **) {
    const ow_cors_options invalid_options[] = {{0},
                                               {.origins = "*", .credentials = true},
                                               {.origins = "shop.example"},
                                               {.origins = SHOP "/cart"},
                                               {.origins = SHOP, .expose = "a b"}};
    for (size_t i = 0; i < OW_ARRAY_SIZE(invalid_options); i++) {
        ow_app *app = ow_app_new(0, NULL);
        ow_use(app, ow_cors_with(app, &invalid_options[i]));
        assert_outcome(ow_test_run(app, do_nothing, NULL), OW_MISUSE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_preflight_is_handled_outside_the_filters_by_the_innermost_policy),
        cmocka_unit_test(other_origins_methods_and_routes_are_not_allowed),
        cmocka_unit_test(a_page_can_read_errors_too),
        cmocka_unit_test(only_an_origin_with_credentials_may_write_with_cookies),
        cmocka_unit_test(an_error_in_the_options_fails_startup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
