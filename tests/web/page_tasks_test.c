/* A page's registered tasks. */
#include "web/page_fixture.h"

static const ow_embedded_file files[] = {VIEW("page", "{{text}}")};
static const ow_embedded views = {files, 1};

typedef struct task_spec {
    const char *name;
    int64_t ms;
    ow_status result;
    bool parallel, has_handler;
    int64_t timeout_ms;
    struct task_spec *nested_task;
} task_spec;

static task_spec *task_specs;

static ow_status register_task(ow_request *req, task_spec *spec);

/* Records "NAME@START", and "NAME!" if the task is cancelled. */
static ow_status run_task(ow_request *req, void *arg) {
    task_spec *self = arg;
    record_event(ow_format("%s@%d", self->name, (int)ow_elapsed_ms(req)));
    if (self->nested_task)
        OW_TRY(register_task(req, self->nested_task));
    if (ow_sleep(self->ms) != OW_OK)
        record_event(ow_format("%s!", self->name));
    return self->result;
}

static ow_status render_fallback(ow_request *req, void *arg) {
    return set_view_text(req, ow_format("without %s", ((task_spec *)arg)->name));
}

static ow_status register_task(ow_request *req, task_spec *spec) {
    return ow_page_task(req, run_task, spec, .parallel = spec->parallel,
                        .timeout_ms = spec->timeout_ms,
                        .on_timeout = spec->has_handler ? render_fallback : NULL);
}

static ow_status register_tasks(ow_request *req) {
    for (task_spec *spec = task_specs; spec->name; spec++)
        OW_TRY(register_task(req, spec));
    return OW_OK;
}

static void declare_task_page(ow_app *app) {
    declare_page(app, &views, (ow_page){.view = "page", .load = register_tasks});
}

static int64_t elapsed_ms;

/* Requests the page with these tasks. */
#define RUN_TASKS(...)                                                                             \
    ({                                                                                             \
        static task_spec specs[] = {__VA_ARGS__, {0}};                                             \
        run_task_specs(specs);                                                                     \
    })

static ow_future *run_task_specs(task_spec *specs) {
    task_specs = specs;
    int64_t start = ow_now_ms();
    ow_future *response = await_response("/");
    elapsed_ms = ow_now_ms() - start;
    CHECK_OK(ow_sleep(1)); /* lets cancelled tasks record their events */
    return response;
}

APP_TEST(tasks_run_one_at_a_time_in_order, declare_task_page) {
    CHECK_CODE(RUN_TASKS({"a", 30}, {"b", 10}, {"c", 20}), 200);
    CHECK_TEXT(trace, "a@0 b@30 c@40");
    CHECK_INT(elapsed_ms, 60);
}

APP_TEST(parallel_tasks_start_together_and_a_serial_one_waits_for_them, declare_task_page) {
    CHECK_CODE(RUN_TASKS({"a", 30, .parallel = true}, {"b", 10, .parallel = true}, {"c", 5},
                         {"d", 5, .parallel = true}),
               200);
    CHECK_TEXT(trace, "a@0 b@0 c@30 d@35");
}

APP_TEST(a_task_registered_by_a_task_is_queued_last, declare_task_page) {
    static task_spec last = {"z", 10};
    CHECK_CODE(RUN_TASKS({"a", 10, .nested_task = &last}, {"b", 10}), 200);
    CHECK_TEXT(trace, "a@0 b@10 z@20");
}

static ow_status register_again(ow_request *req, void *) {
    return ow_page_task(req, register_again, NULL);
}

static ow_status register_recursive_task(ow_request *req) {
    return register_again(req, NULL);
}

APP_TEST(a_task_that_registers_itself_reaches_the_limit, declare_task_page) {
    page.load = register_recursive_task;
    CHECK_CODE(await_response("/"), 500);
}

APP_TEST(the_first_failure_cancels_the_rest, declare_task_page) {
    CHECK_CODE(
        RUN_TASKS({"a", 50, .parallel = true}, {"b", 10, OW_BAD_REPLY, .parallel = true}, {"c", 5}),
        502);
    CHECK_TEXT(trace, "a@0 b@0 a!");
    CHECK_INT(elapsed_ms, 10);
}

static ow_status clear_error(ow_request *req, ow_status error) {
    return set_view_text(req, ow_status_name(error));
}

APP_TEST(the_page_still_renders_if_its_error_event_clears_the_failure, declare_task_page) {
    page.on_error = clear_error;
    CHECK_RESPONSE(RUN_TASKS({"a", 10, OW_BAD_REPLY}, {"b", 5}), 200, "OW_BAD_REPLY");
    CHECK_TEXT(trace, "a@0");
}

APP_TEST(a_timeout_handler_lets_the_page_render_without_its_task, declare_task_page) {
    CHECK_RESPONSE(RUN_TASKS({"a", 500, .timeout_ms = 20, .has_handler = true}, {"b", 5}), 200,
                   "without a");
    CHECK_TEXT(trace, "a@0 a! b@20");
}

APP_TEST(a_timeout_with_no_handler_is_a_failure, declare_task_page) {
    CHECK_CODE(RUN_TASKS({"a", 500, .timeout_ms = 20}, {"b", 5}), 504);
    CHECK_TEXT(trace, "a@0 a!");
}

APP_TEST(the_pages_45_seconds_cover_all_its_tasks, declare_task_page) {
    CHECK_CODE(RUN_TASKS({"a", 30000}, {"b", 30000}), 504);
    CHECK_INT(elapsed_ms, 45000);
}

APP_TEST(a_task_with_a_handler_leaves_time_to_render, declare_task_page) {
    CHECK_RESPONSE(RUN_TASKS({"a", OW_NO_TIMEOUT, .has_handler = true}), 200, "without a");
    CHECK_INT(elapsed_ms, 44750);
}

APP_TEST(a_task_that_the_pages_own_timeout_left_no_time_never_starts, declare_task_page) {
    page.tasks_timeout_ms = 25;
    CHECK_RESPONSE(
        RUN_TASKS({"a", 20}, {"b", 20, .has_handler = true}, {"c", 1, .has_handler = true}), 200,
        "without c");
    CHECK_TEXT(trace, "a@0 b@20 b!");
}

static ow_status shorten_timeout(ow_request *req, void *) {
    ow_set_timeout(req, 10);
    return ow_sleep(500);
}

static ow_status record_timeout(ow_request *, void *) {
    return record_event("handler");
}

static ow_status register_shortening_task(ow_request *req) {
    return ow_page_task(req, shorten_timeout, NULL, .on_timeout = record_timeout);
}

APP_TEST(no_timeout_handler_runs_once_the_request_itself_has_timed_out, declare_task_page) {
    page.load = register_shortening_task;
    CHECK_CODE(RUN_TASKS({0}), 504);
    CHECK_TEXT(trace, "");
}

static ow_status sleep_for_ms(void *ms) {
    return ow_sleep(*(int *)ms);
}

static ow_status start_children(ow_request *req, void *) {
    OW_TRY(ow_await_all(ow_spawn(sleep_for_ms, &(int){30}), ow_spawn(sleep_for_ms, &(int){20})));
    return set_view_text(req, ow_format("%d %d %d", (int)(ow_now_ms() - ow_arrived_ms(req)),
                                        (int)ow_elapsed_ms(req), (int)ow_blocked_ms(req)));
}

static ow_status register_parent_task(ow_request *req) {
    return ow_page_task(req, start_children, NULL);
}

APP_TEST(a_task_may_await_children_and_holds_no_thread_meanwhile, declare_task_page) {
    page.load = register_parent_task;
    CHECK_RESPONSE(await_response("/"), 200, "30 30 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_run_one_at_a_time_in_order),
        cmocka_unit_test(parallel_tasks_start_together_and_a_serial_one_waits_for_them),
        cmocka_unit_test(a_task_registered_by_a_task_is_queued_last),
        cmocka_unit_test(a_task_that_registers_itself_reaches_the_limit),
        cmocka_unit_test(the_first_failure_cancels_the_rest),
        cmocka_unit_test(the_page_still_renders_if_its_error_event_clears_the_failure),
        cmocka_unit_test(a_timeout_handler_lets_the_page_render_without_its_task),
        cmocka_unit_test(a_timeout_with_no_handler_is_a_failure),
        cmocka_unit_test(the_pages_45_seconds_cover_all_its_tasks),
        cmocka_unit_test(a_task_with_a_handler_leaves_time_to_render),
        cmocka_unit_test(a_task_that_the_pages_own_timeout_left_no_time_never_starts),
        cmocka_unit_test(no_timeout_handler_runs_once_the_request_itself_has_timed_out),
        cmocka_unit_test(a_task_may_await_children_and_holds_no_thread_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
