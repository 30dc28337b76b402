/* A page's stages, its error event, its repeaters and its form. */
#include "web/page_fixture.h"

static const ow_embedded_file files[] = {
    VIEW("form",
         "{{#invalid}}!{{/invalid}}<input value=\"{{form.name.value}}\">{{form.name.error}}|"
         "{{form.age.value}} {{form.age.error}}|{{#form.news.checked}}x{{/form.news.checked}}|"
         "{{#form.tags.is.b}}b{{/form.tags.is.b}}{{#form.tags.is.c}}c{{/form.tags.is.c}}"),
    VIEW("page", "{{text}}{{#rows}}[{{.}}]{{/rows}}"),
};
static const ow_embedded views = {files, 2};

#define STAGE(name)                                                                                \
    static ow_status name(ow_request *) {                                                          \
        return record_event(#name);                                                                \
    }
STAGE(init)
STAGE(load)
STAGE(postback)
STAGE(complete)

static ow_status run_task(ow_request *req, void *) {
    OW_TRY(ow_sleep(10));
    *(int *)ow_page_state(req) += 7;
    return record_event("task");
}

static ow_status pre_render(ow_request *req) {
    OW_TRY(ow_page_task(req, run_task, NULL));
    OW_TRY(ow_sleep(100)); /* long enough for the task, if registration had started it */
    return record_event("pre_render");
}

static ow_status select_rows(ow_request *req, ow_json *rows) {
    ow_json_push(rows, ow_json_int(*(int *)ow_page_state(req)));
    return record_event("select");
}

static ow_status record_sent(ow_request *, void *) {
    return record_event("sent");
}

static const ow_page every_stage = {
    .view = "page",
    .state_size = sizeof(int),
    .init = init,
    .load = load,
    .postback = postback,
    .pre_render = pre_render,
    .pre_render_complete = complete,
    .repeaters = ow_repeaters({"rows", select_rows}),
    .unload = record_unload,
};

static void declare_every_stage(ow_app *app) {
    declare_page(app, &views, every_stage);
    ow_use(app, &(ow_filter){.result_after = record_sent});
}

APP_TEST(stages_run_in_order_and_a_repeater_sees_the_tasks_results, declare_every_stage) {
    CHECK_RESPONSE(await_response("/"), 200, "[7]");
    CHECK_TEXT(trace, "init load pre_render task complete select sent unload");
    CHECK_RESPONSE(await_response("/"), 200, "[7]"); /* each request has a state of its own */
}

APP_TEST(postback_runs_only_on_a_post, declare_every_stage) {
    CHECK_CODE(await_response("/", .method = "POST"), 200);
    CHECK_TEXT(trace, "init load postback pre_render task complete select sent unload");
    CHECK_CODE(await_response("/", .method = "PUT"), 405);
}

static ow_status send_redirect(ow_request *req) {
    return ow_redirect(req, "/elsewhere");
}

APP_TEST(a_stage_that_responds_ends_the_page, declare_every_stage) {
    page.load = send_redirect;
    CHECK_CODE(await_response("/"), 303);
    CHECK_TEXT(trace, "init sent unload");
}

static ow_status fail_not_found(ow_request *) {
    return OW_NOT_FOUND;
}

static ow_status sleep_indefinitely(ow_request *) {
    return ow_sleep(OW_NO_TIMEOUT);
}

static ow_status clear_error(ow_request *req, ow_status error) {
    record_event("error");
    return set_view_text(req, ow_status_name(error));
}

static ow_status keep_error(ow_request *, ow_status error) {
    record_event("error");
    return error;
}

APP_TEST(unload_runs_after_a_failure, declare_every_stage) {
    page.load = fail_not_found;
    page.on_error = keep_error;
    CHECK_CODE(await_response("/"), 404);
    CHECK_TEXT(trace, "init error sent unload");
}

APP_TEST(unload_runs_after_a_timeout_which_raises_no_error_event, declare_every_stage) {
    page.load = sleep_indefinitely;
    page.on_error = clear_error;
    CHECK_CODE(await_response("/"), 504);
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(trace, "init sent unload");
}

APP_TEST(unload_runs_after_the_client_disconnects, declare_every_stage) {
    page.load = sleep_indefinitely;
    CHECK_STATUS(ow_await(ow_timeout(ow_test_request("/"), 50)), OW_TIMEOUT);
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(trace, "init sent unload");
}

APP_TEST(a_cleared_error_in_a_stage_still_renders, declare_every_stage) {
    page.load = fail_not_found;
    page.on_error = clear_error;
    CHECK_RESPONSE(await_response("/"), 200, "OW_NOT_FOUND[0]");
    CHECK_TEXT(trace, "init error complete select sent unload");
}

static ow_status register_late(ow_request *req) {
    CHECK_STATUS(ow_page_task(req, run_task, NULL), OW_MISUSE);
    CHECK_CONTAINS(ow_error(), "after the page's tasks had run");
    return OW_OK;
}

APP_TEST(registering_after_the_tasks_is_an_error, declare_every_stage) {
    page.pre_render_complete = register_late;
    CHECK_CODE(await_response("/"), 500);
}

typedef struct {
    const char *name;
    int age;
    bool news;
    ow_text_list tags;
} person;

static const ow_model person_model =
    OW_MODEL(person, OW_BIND(person, name, .required = true),
             OW_BIND(person, age, .range = {0, 150}, .fallback = "30"), OW_BIND(person, news),
             OW_BIND(person, tags));

static ow_status save_person(ow_request *req) {
    const person *posted = ow_model_of(req);
    record_event(posted->name);
    return strcmp(posted->name, "Taken") ? ow_redirect(req, "/")
                                         : ow_page_invalid(req, "name", "is taken");
}

static ow_status fill_fields(ow_request *req) {
    ow_page_fill(req, "name", "Ada");
    return ow_page_fill(req, ow_query(req, "field"), "on");
}

static void declare_form_page(ow_app *app) {
    declare_page(app, &views,
                 (ow_page){.view = "form", .form = &person_model, .postback = save_person});
}

static ow_future *post_form(const char *form) {
    return await_response("/", .body = {form, strlen(form)},
                          .content_type = "application/x-www-form-urlencoded");
}

APP_TEST(a_new_form_shows_its_fallbacks_and_no_errors, declare_form_page) {
    CHECK_RESPONSE(await_response("/"), 200, "<input value=\"\">|30 ||");
}

APP_TEST(an_invalid_form_is_rendered_as_it_was_typed_with_its_errors, declare_form_page) {
    CHECK_RESPONSE(post_form("name=%22%3E%E5%90%8D&age=old&news=on&tags=a&tags=b"), 400,
                   "!<input value=\"&quot;&gt;名\">|old must be a whole number from 0 to 150|x|b");
    CHECK_RESPONSE(post_form("name=&age="), 400, "!<input value=\"\">is required| ||");
    CHECK_TEXT(trace, "");
}

APP_TEST(a_valid_form_reaches_postback_which_may_still_reject_it, declare_form_page) {
    CHECK_CODE(post_form("name=Ada"), 303);
    CHECK_RESPONSE(post_form("name=Taken"), 400, "!<input value=\"Taken\">is taken| ||");
    CHECK_TEXT(trace, "Ada Taken");
}

APP_TEST(a_page_fills_in_its_own_fields_and_no_others, declare_form_page) {
    page.load = fill_fields;
    CHECK_RESPONSE(await_response("/?field=news"), 200, "<input value=\"Ada\">|30 |x|");
    CHECK_CODE(await_response("/?field=other"), 500);
}

static ow_status fail_if_run(void *) {
    return OW_FAILED;
}

static void a_page_whose_view_is_missing_fails_startup(void **) {
    ow_app *app = ow_app_new(0, NULL);
    declare_page(app, &views, (ow_page){.view = "absent"});
    assert_int_equal(ow_test_run(app, fail_if_run, NULL), OW_MISUSE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stages_run_in_order_and_a_repeater_sees_the_tasks_results),
        cmocka_unit_test(postback_runs_only_on_a_post),
        cmocka_unit_test(a_stage_that_responds_ends_the_page),
        cmocka_unit_test(unload_runs_after_a_failure),
        cmocka_unit_test(unload_runs_after_a_timeout_which_raises_no_error_event),
        cmocka_unit_test(unload_runs_after_the_client_disconnects),
        cmocka_unit_test(a_cleared_error_in_a_stage_still_renders),
        cmocka_unit_test(registering_after_the_tasks_is_an_error),
        cmocka_unit_test(a_new_form_shows_its_fallbacks_and_no_errors),
        cmocka_unit_test(an_invalid_form_is_rendered_as_it_was_typed_with_its_errors),
        cmocka_unit_test(a_valid_form_reaches_postback_which_may_still_reject_it),
        cmocka_unit_test(a_page_fills_in_its_own_fields_and_no_others),
        cmocka_unit_test(a_page_whose_view_is_missing_fails_startup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
