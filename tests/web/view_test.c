/* Views as responses. */
#include "web/page_fixture.h"

#include <semaphore.h>
#include <time.h>

static const ow_embedded_file files[] = {
    VIEW("error",
         "{{status}} {{title}} {{detail}}{{#fields}}/{{name}} {{problem}}{{/fields}} {{site}}"),
    VIEW("loop", "{{>loop}}"),
    {"notes.txt", {"{{#not a view", 13}},
    VIEW("shop/item", "{{site}}: {{name}}"),
};
static const ow_embedded views = {files, 4};

static ow_status render_named_view(ow_request *req) {
    ow_json *model = ow_json_set(ow_json_object(), "name", ow_json_string("<Ωmega>"));
    return ow_view(req, ow_param(req, "view"), model, .status = 201);
}

static ow_status render_item(void *req) {
    ow_json_set(ow_view_data(req), "name", ow_json_string("kept"));
    return ow_view(req, "shop/item", ow_json_set(ow_json_object(), "site", ow_json_string("Own")));
}

static ow_status render_from_child_scope(ow_request *req) {
    return ow_within(OW_NO_TIMEOUT, render_item, req);
}

static ow_status render_after_blocking(ow_request *req) {
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    ow_json_set(ow_view_data(req), "name", ow_json_bool(ow_blocked_ms(req) >= 5));
    return ow_view(req, "shop/item", NULL);
}

static ow_status reject_request(ow_request *req) {
    return ow_reject(req, 409, "<no>");
}

static sem_t running, hooks_finished;
static char late_site_name[16];

static ow_status outlive_request(ow_request *req) {
    sem_post(&running);
    sem_wait(&hooks_finished);
    snprintf(late_site_name, sizeof late_site_name, "%s",
             ow_json_to_string(ow_json_get(ow_view_data(req), "site")));
    sem_post(&running);
    return OW_OK;
}

static ow_status fail_midway(ow_request *req) {
    ow_json_set(ow_view_data(req), "detail", ow_json_string("half a page"));
    return OW_FAILED;
}

static ow_status set_early_site_name(ow_request *req, void *) {
    ow_json_set(ow_view_data(req), "site", ow_json_string("Early"));
    return OW_OK;
}

static ow_status set_site_name(ow_request *req, void *) {
    ow_json_set(ow_view_data(req), "site", ow_json_string("Shop"));
    return OW_OK;
}

typedef struct {
    int n;
} count_form;
static const ow_model count_model = OW_MODEL(count_form, OW_BIND(count_form, n, .required = true));

static void declare_routes(ow_app *app) {
    ow_app_views(app, .embedded = &views);
    ow_use(app, &ow_handle_error);
    ow_use(app, &(ow_filter){.action_before = set_early_site_name, .result_before = set_site_name});
    ow_route(app, "GET /view/{view...}", render_named_view);
    ow_route(app, "GET /child", render_from_child_scope);
    ow_route(app, "GET /blocking", render_after_blocking, .blocking = true);
    ow_route(app, "GET /outstay", outlive_request, .blocking = true);
    ow_route(app, "GET /midway", fail_midway);
    ow_route(app, "GET /refuse", reject_request);
    ow_route(app, "GET /count", reject_request, .model = &count_model);
}

static ow_future *request_as_browser(const char *path) {
    return await_response(path, .headers = ow_headers("Accept", "text/html,*/*;q=0.8"));
}

APP_TEST(a_view_shows_its_model_and_what_filters_add_after_the_action, declare_routes) {
    ow_future *response = await_response("/view/shop/item");
    CHECK_RESPONSE(response, 201, "Shop: &lt;Ωmega&gt;");
    CHECK_TEXT(ow_result_header(response, "Content-Type"), "text/html; charset=utf-8");
}

APP_TEST(a_model_from_a_child_scope_is_kept_and_wins_over_view_data, declare_routes) {
    CHECK_RESPONSE(await_response("/child"), 200, "Own: kept");
}

APP_TEST(a_blocking_action_has_views_and_knows_how_long_it_blocked, declare_routes) {
    CHECK_RESPONSE(await_response("/blocking"), 200, "Shop: true");
}

APP_TEST(hooks_after_a_failure_do_not_share_view_data_with_an_action_that_still_blocks,
         declare_routes) {
    CHECK(!sem_init(&running, 0, 0) && !sem_init(&hooks_finished, 0, 0));
    ow_future *request = ow_test_request("/outstay");
    CHECK_OK(ow_sleep(1));
    sem_wait(&running);
    ow_cancel(request);
    CHECK_OK(ow_sleep(1)); /* for the hooks */
    sem_post(&hooks_finished);
    sem_wait(&running);
    CHECK_TEXT(late_site_name, "Early");
}

APP_TEST(the_error_view_does_not_take_its_detail_from_the_page_that_failed, declare_routes) {
    CHECK_RESPONSE(request_as_browser("/midway"), 500, "500 Internal Server Error  Shop");
}

APP_TEST(the_error_filter_renders_the_error_view_for_a_browser, declare_routes) {
    CHECK_RESPONSE(request_as_browser("/refuse"), 409, "409 Conflict &lt;no&gt; Shop");
    CHECK_RESPONSE(request_as_browser("/count"), 400,
                   "400 Bad Request a field is not valid/n is required Shop");
    CHECK_TEXT(ow_result_header(await_response("/refuse"), "Content-Type"),
               "application/problem+json");
}

APP_TEST(a_view_that_cannot_render_becomes_the_error_view_and_no_part_of_it_is_sent,
         declare_routes) {
    CHECK_RESPONSE(request_as_browser("/view/loop"), 500, "500 Internal Server Error  Shop");
    CHECK_RESPONSE(request_as_browser("/view/absent"), 500, "500 Internal Server Error  Shop");
}

static ow_status render_text(void *) {
    ow_json *data = ow_json_set(ow_json_object(), "x", ow_json_string("a&b"));
    ow_json *partials = ow_json_set(ow_json_object(), "p", ow_json_string("{{{x}}}"));
    ow_str text;
    CHECK_OK(ow_render(OW_STR("{{x}} {{>p}}{{>absent}}"), data, partials, &text));
    CHECK_TEXT(text.data, "a&amp;b a&b");
    CHECK_STATUS(ow_render(OW_STR("\n{{#open}}"), NULL, NULL, &text), OW_BAD_INPUT);
    CHECK_CONTAINS(ow_error(), "the template, line 2");
    CHECK_STATUS(ow_render(OW_STR(""), NULL, ow_json_push(ow_json_array(), data), &text),
                 OW_BAD_INPUT);
    return OW_OK;
}

static void plain_mustache_renders_in_one_call_and_reports_errors(void **) {
    assert_run(OW_OK, render_text, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_shows_its_model_and_what_filters_add_after_the_action),
        cmocka_unit_test(a_model_from_a_child_scope_is_kept_and_wins_over_view_data),
        cmocka_unit_test(a_blocking_action_has_views_and_knows_how_long_it_blocked),
        cmocka_unit_test(
            hooks_after_a_failure_do_not_share_view_data_with_an_action_that_still_blocks),
        cmocka_unit_test(the_error_view_does_not_take_its_detail_from_the_page_that_failed),
        cmocka_unit_test(the_error_filter_renders_the_error_view_for_a_browser),
        cmocka_unit_test(
            a_view_that_cannot_render_becomes_the_error_view_and_no_part_of_it_is_sent),
        cmocka_unit_test(plain_mustache_renders_in_one_call_and_reports_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
