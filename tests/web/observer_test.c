/* What an observer receives for a request that has finished. */
#include "support/app_check.h"
#include "web/pipeline/observer.h"
#include "web/pipeline/request.h"

#include <stdio.h>

static char summary[4096];

static void record_summary(ow_request_observer *, const ow_request *req, ow_time now) {
    ow_time origin = req->exchange.arrived_at - OW_MS / 2; /* rounds to the nearest ms */
    ow_buf text = {0};
    ow_buf_printf(&text, "%d at %d after %u", req->exchange.response.status,
                  (int)((now - origin) / OW_MS), req->spans ? req->spans->count : 0);
    for (const ow_span *span = req->spans; span; span = span->previous) {
        ow_buf_add(&text, OW_STR("; "));
        ow_span_describe(span, &text);
        ow_buf_printf(&text, " %d-%d %s", (int)((span->start - origin) / OW_MS),
                      (int)((span->end - origin) / OW_MS), ow_status_name(span->status));
    }
    (void)snprintf(summary, sizeof summary, "%s", text.data);
    ow_buf_free(&text);
}

static ow_status delay_inside(void *) {
    return ow_await(ow_delay(30));
}

static ow_status run_mixed_delays(ow_request *) {
    (void)ow_optional(ow_delay(900), OW_NO_TIMEOUT);
    OW_TRY(ow_await(ow_delay(10)));
    OW_TRY(ow_sleep(20));
    return ow_within(100, delay_inside, NULL);
}

static ow_status sleep_many_times(ow_request *) {
    for (int i = 0; i < 1000; i++)
        OW_TRY(ow_sleep(1));
    return OW_OK;
}

static void declare_observer(ow_app *app) {
    static ow_request_observer observer = {.on_finished = record_summary};
    ow_web_service_add_observer(ow_app_controller(app)->web_service, &observer);
    ow_route(app, "/mixed", run_mixed_delays);
    ow_route(app, "/late", sleep_many_times, .timeout_ms = 1);
    ow_route(app, "/many", sleep_many_times);
}

static const char *get_summary(const char *path) {
    (void)await_response(path);
    CHECK_OK(ow_sleep(1));
    return summary;
}

APP_TEST(spans_outlive_stacks_and_child_scopes_and_include_cancelled_operations, declare_observer) {
    CHECK_TEXT(get_summary("/mixed"), "204 at 60 after 4; a delay of 900 ms 0-60 OW_CANCELLED; "
                                      "a delay of 30 ms 30-60 OW_OK; a delay of 20 ms 10-30 OW_OK; "
                                      "a delay of 10 ms 0-10 OW_OK");
}

APP_TEST(failed_and_unrouted_requests_are_observed_too, declare_observer) {
    CHECK_TEXT(get_summary("/late"), "504 at 1 after 1; a delay of 1 ms 0-1 OW_TIMEOUT");
    CHECK_TEXT(get_summary("/nowhere"), "404 at 0 after 0");
}

APP_TEST(spans_past_the_limit_are_only_counted, declare_observer) {
    const char *start = "204 at 1000 after 1000; a delay of 1 ms 63-64 OW_OK";
    CHECK(strncmp(get_summary("/many"), start, strlen(start)) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_outlive_stacks_and_child_scopes_and_include_cancelled_operations),
        cmocka_unit_test(failed_and_unrouted_requests_are_observed_too),
        cmocka_unit_test(spans_past_the_limit_are_only_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
