/* Jobs that outlive the scope that started them. */
/* wrap: ow_log_write */
#include "async/fixture.h"

static ow_status record_after_delay(void *arg) {
    OW_TRY(ow_sleep(100));
    record_event(*(char **)arg);
    return OW_OK;
}

static ow_status start_and_return(void *) {
    char *text = ow_format("finished ");
    OW_TRY(ow_defer(record_event, "released"));
    OW_TRY(ow_background(record_after_delay, &text));
    text = NULL;
    record_event("returned ");
    return OW_OK;
}

static void a_job_is_awaited_and_retains_its_parent_scopes_memory(void **) {
    assert_run(OW_OK, start_and_return, NULL, .virtual_time = true, .timeout_ms = 10);
    assert_string_equal(event_log, "returned finished released");
}

static ow_status expire_at(void *arg) {
    ow_status status = ow_sleep(OW_NO_TIMEOUT);
    CHECK_TIME(*(int64_t *)arg);
    record_event("x");
    return status;
}

static ow_status start_failing_jobs(void *) {
    OW_TRY(ow_background(run_script, &((task_script){1, OW_BUSY}), .name = "receipt"));
    OW_TRY(ow_background(expire_at, &(int64_t){10}, .timeout_ms = 10));
    OW_TRY(ow_background(record_run, &no_argument, .timeout_ms = -5));
    return ow_background(expire_at, &(int64_t){45000});
}

static void a_job_has_its_own_deadline_and_its_failure_is_logged(void **) {
    assert_run(OW_OK, start_failing_jobs, NULL, .virtual_time = true);
    assert_string_equal(event_log, "xx");
    assert_contains(captured_log,
                    "background job failed in=receipt status=OW_BUSY error=as planned");
    assert_contains(captured_log, "background job failed in=expire_at status=OW_TIMEOUT");
}

static ow_status run_until_stop(void *) {
    CHECK_INT(ow_time_left_ms(), OW_NO_TIMEOUT);
    CHECK_STATUS(ow_sleep(OW_NO_TIMEOUT), OW_CANCELLED);
    CHECK_TIME(60000);
    record_event("stopped");
    return ow_background(record_run, &no_argument, .until_stop = true);
}

static ow_status start_daemon_job(void *) {
    OW_TRY(ow_background(run_until_stop, &no_argument, .until_stop = true));
    return ow_sleep(60000);
}

static void shutdown_cancels_daemon_jobs_without_logging_and_starts_no_more(void **) {
    assert_run(OW_OK, start_daemon_job, NULL, .virtual_time = true, .timeout_ms = 99000);
    assert_string_equal(event_log, "stopped");
    assert_string_equal(captured_log, "");
}

static ow_status start_job_after_timeout(void *) {
    CHECK_STATUS(ow_sleep(OW_NO_TIMEOUT), OW_TIMEOUT);
    return ow_background(record_run, &no_argument);
}

static ow_status start_job_after_failed_allocation(void *) {
    char *text = ow_alloc(SIZE_MAX, 2);
    return ow_background(record_after_delay, &text);
}

static void a_job_may_follow_a_timeout_but_not_a_failed_scope(void **) {
    assert_run(OW_TIMEOUT, start_job_after_timeout, NULL, .virtual_time = true);
    assert_run(OW_NO_MEMORY, start_job_after_failed_allocation, NULL, .virtual_time = true);
    assert_string_equal(event_log, "ran");
}

static void start_job(void *text) {
    CHECK_OK(ow_background(record_after_delay, &text));
}

static ow_status start_from_a_cleanup(void *) {
    OW_TRY(ow_defer(record_event, "released"));
    return ow_defer(start_job, ow_format("finished "));
}

static void older_cleanups_wait_for_a_job_that_a_cleanup_starts(void **) {
    assert_run(OW_OK, start_from_a_cleanup, NULL, .virtual_time = true);
    assert_string_equal(event_log, "finished released");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_job_is_awaited_and_retains_its_parent_scopes_memory),
        TEST(a_job_has_its_own_deadline_and_its_failure_is_logged),
        TEST(shutdown_cancels_daemon_jobs_without_logging_and_starts_no_more),
        TEST(a_job_may_follow_a_timeout_but_not_a_failed_scope),
        TEST(older_cleanups_wait_for_a_job_that_a_cleanup_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
