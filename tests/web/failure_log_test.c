/* The log level of a 4xx depends on its cause. */
/* wrap: ow_log_write */
#include "base/log/log.h"
#include "support/app_check.h"

#include <stdio.h>

static ow_upstream *catalog;
static int warning_count;
static int64_t suppressed_count;
static char last_error[256];

void __wrap_ow_log_write(ow_log_level level, uint64_t, const char *, const ow_log_field *fields,
                         size_t field_count) {
    if (level != OW_LOG_WARN)
        return;
    warning_count++;
    for (size_t i = 0; i < field_count; i++) {
        if (!strcmp(fields[i].name, "error"))
            (void)snprintf(last_error, sizeof last_error, "%s", fields[i].value.as.text.data);
        if (!strcmp(fields[i].name, "suppressed"))
            suppressed_count += (int64_t)fields[i].value.as.natural;
    }
}

static ow_future *get_null_item(void) {
    return ow_get(catalog, "/items/{}", (const char *)NULL);
}

static ow_status await_null_item(void *) {
    return ow_await(get_null_item());
}

static ow_status fail_in_action(ow_request *) {
    return await_null_item(NULL);
}

static ow_status fail_in_task(ow_request *) {
    return ow_await(ow_spawn(await_null_item, &(int){0}));
}

static ow_status return_bare_status(ow_request *) {
    return ow_result_status(get_null_item());
}

static ow_status add_null_header(ow_request *req) {
    return ow_add_header(req, "X-Item", NULL);
}

static ow_status reject_after_failure(ow_request *req) {
    return await_null_item(NULL) ? ow_reject(req, 400, "no item") : OW_OK;
}

static ow_status parse_count(ow_request *req) {
    (void)ow_query_int(req, "count", 0, 0, 9);
    return ow_fail(OW_NOT_FOUND, "no such order");
}

static void declare_routes(ow_app *app) {
    catalog = ow_app_upstream(app, "catalog");
    ow_route(app, "/action", fail_in_action);
    ow_route(app, "/task", fail_in_task);
    ow_route(app, "/status", return_bare_status);
    ow_route(app, "/header", add_null_header);
    ow_route(app, "/reject", reject_after_failure);
    ow_route(app, "/count", parse_count);
    ow_static(app, "/files", .folder = "/tmp");
    warning_count = 0;
}

APP_TEST(a_failed_operation_is_a_warning_with_its_cause, declare_routes) {
    static const char *const paths[] = {"/action", "/task", "/status", "/header"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(paths); i++) {
        last_error[0] = '\0';
        CHECK_CODE(await_response(paths[i]), 400);
        CHECK_INT(warning_count, i + 1);
        CHECK_CONTAINS(last_error,
                       i < 3 ? "GET catalog: a value for the URL is missing" : "ow_add_header");
    }
}

APP_TEST(bad_input_and_the_programs_own_rejections_are_no_warnings, declare_routes) {
    CHECK_CODE(await_response("/reject"), 400);
    CHECK_CODE(await_response("/count?count=x"), 400);
    CHECK_CODE(await_response("/count"), 404);
    CHECK_CODE(await_response("/unrouted"), 404);
    CHECK_CODE(await_response("/files/outwait-no-such-file"), 404);
    CHECK_INT(warning_count, 0);
}

APP_TEST(warnings_are_rate_limited_for_each_route, declare_routes) {
    for (int i = 0; i < 25; i++)
        CHECK_CODE(await_response("/action"), 400);
    CHECK_INT(warning_count, 10);
    CHECK_CODE(await_response("/task"), 400);
    CHECK_INT(warning_count, 11);
    CHECK_OK(ow_sleep(1000));
    CHECK_CODE(await_response("/action"), 400);
    CHECK_INT(warning_count, 12);
    CHECK_INT(suppressed_count, 15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_operation_is_a_warning_with_its_cause),
        cmocka_unit_test(bad_input_and_the_programs_own_rejections_are_no_warnings),
        cmocka_unit_test(warnings_are_rate_limited_for_each_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
