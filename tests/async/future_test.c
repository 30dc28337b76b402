/* A single future: delays, timeouts, optional calls and cancellation. */
/* wrap: ow_log_write */
#include "async/fixture.h"
#include "async/future.h"

TASK_TEST(a_delay_of_zero_or_less_completes_immediately) {
    CHECK_OK(ow_await_all(ow_delay(0), ow_delay(-5), ow_delay(INT64_MIN)));
    CHECK_OK(ow_sleep(-5));
    CHECK_TIME(0);
}

TASK_TEST(an_infinite_delay_can_only_be_cancelled) {
    ow_future *infinite = ow_delay(OW_NO_TIMEOUT), *distant = ow_delay(INT64_MAX);
    CHECK_OK(ow_sleep(40000));
    CHECK(!ow_settled(infinite) && !ow_settled(distant));
    ow_cancel(infinite);
    CHECK_STATUS(ow_await(infinite), OW_CANCELLED);
}

TASK_TEST(a_future_settles_once) {
    ow_future *done = ow_timeout(ow_delay(5), 10), *cancelled = ow_timeout(ow_delay(5), 3);
    ow_cancel(cancelled);
    CHECK_OK(ow_sleep(20));
    ow_cancel(done);
    CHECK_OK(ow_result_status(ow_timeout(done, 0)));
    CHECK_STATUS(ow_result_status(cancelled), OW_CANCELLED);
}

TASK_TEST(a_timeout_starts_when_it_is_set_and_the_earliest_applies) {
    ow_future *slow = ow_delay(99);
    CHECK_OK(ow_sleep(10));
    CHECK(ow_timeout(ow_timeout(ow_timeout(slow, 30), 20), OW_NO_TIMEOUT) == slow);
    CHECK_STATUS(ow_await(slow), OW_TIMEOUT);
    CHECK_TIME(30);
    CHECK_STATUS(ow_result_status(ow_timeout(ow_delay(1), 0)), OW_TIMEOUT);
    CHECK_STATUS(ow_result_status(ow_timeout(ow_delay(1), -5)), OW_TIMEOUT);
}

TASK_TEST(an_optional_failure_is_logged_and_fails_no_wait) {
    ow_future *slow = ow_optional(ow_delay(99), 10);
    ow_future *failing = ow_optional(spawn_script(5, OW_BUSY), OW_NO_TIMEOUT);
    CHECK_OK(ow_await_all(slow, failing, ow_delay(20)));
    CHECK_TIME(20);
    CHECK_STATUS(ow_result_status(slow), OW_TIMEOUT);
    CHECK_STATUS(ow_result_status(failing), OW_BUSY);
    CHECK_TEXT(captured_log,
               "optional call failed in=ow_run error=task run_script: as planned\n"
               "optional call failed in=ow_run error=a delay of 99 ms: the deadline passed\n");
}

TASK_TEST(a_failure_from_before_it_was_made_optional_is_logged_once) {
    ow_future *failed = ow_timeout(ow_delay(9), 0);
    CHECK_OK(ow_await(ow_optional(ow_optional(failed, 5), 5)));
    CHECK_TEXT(captured_log,
               "optional call failed in=ow_run error=a delay of 9 ms: the deadline passed\n");
}

static void stop_write(ow_future *future, ow_status) {
    future->outcome_unknown = true;
}

static void describe_write(const ow_future *, ow_buf *label) {
    ow_buf_add(label, OW_STR("a payment"));
}

static ow_future *start_write(void) {
    static const ow_future_kind kind = {stop_write, describe_write};
    ow_future *write = ow_future_new(sizeof *write, &kind, __func__);
    write->writes = true;
    return write;
}

TASK_TEST(a_write_that_times_out_has_an_unknown_outcome) {
    ow_future *write = ow_timeout(start_write(), 5);
    CHECK_STATUS(ow_await(write), OW_TIMEOUT);
    CHECK(ow_result_outcome_unknown(write));
    CHECK_TEXT(ow_error(), "a payment: the deadline passed; outcome unknown");
}

static ow_status abandon_a_write(void *) {
    start_write();
    return OW_OK;
}

static void a_success_waits_for_a_write_until_the_deadline_cancels_it(void **) {
    assert_run(OW_TIMEOUT, abandon_a_write, NULL, .virtual_time = true);
    assert_contains(captured_log, "write cut off in=ow_run error=a payment");
}

static ow_status fail_during_write(void *) {
    start_write();
    ow_fail_current_scope(OW_CONNECT_FAILED, "the database is down");
    return OW_CONNECT_FAILED;
}

static void a_write_does_not_report_the_error_that_cancelled_it(void **) {
    assert_run(OW_CONNECT_FAILED, fail_during_write, NULL);
    assert_contains(captured_log,
                    "a payment: stopped by a failure elsewhere in its scope; outcome");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_delay_of_zero_or_less_completes_immediately),
        TEST(an_infinite_delay_can_only_be_cancelled),
        TEST(a_future_settles_once),
        TEST(a_timeout_starts_when_it_is_set_and_the_earliest_applies),
        TEST(an_optional_failure_is_logged_and_fails_no_wait),
        TEST(a_failure_from_before_it_was_made_optional_is_logged_once),
        TEST(a_write_that_times_out_has_an_unknown_outcome),
        TEST(a_success_waits_for_a_write_until_the_deadline_cancels_it),
        TEST(a_write_does_not_report_the_error_that_cancelled_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
