/* The current scope: memory, errors, cleanups, the deadline and cancellation. */
/* wrap: ow_log_write */
#include "async/fixture.h"
#include "async/scope.h"
#include "support/forked.h"

TASK_TEST(memory_is_zeroed_and_aligned) {
    for (size_t size = 0; size < 3000; size += 37) {
        unsigned char *memory = ow_alloc(size, 1);
        CHECK(memory && (uintptr_t)memory % alignof(max_align_t) == 0);
        for (size_t i = 0; memory && i < size; i++)
            CHECK_INT(memory[i]++, 0);
    }
    CHECK_TEXT(ow_format("%s-%03d", "a", 7), "a-007");
    CHECK_INT(strlen(ow_format("%9000d", 1)), 9000);
}

TASK_TEST_WITH(a_call_that_returns_null_fails_the_scope, OW_NO_MEMORY, .virtual_time = true) {
    ow_future *running = ow_delay(5);
    CHECK(!ow_alloc(SIZE_MAX / 2, 3));
    CHECK_STATUS(ow_result_status(running), OW_NO_MEMORY);
    CHECK_STATUS(ow_sleep(1), OW_NO_MEMORY);
    CHECK_CONTAINS(ow_error(), "no memory for");
}

TASK_TEST(a_failure_keeps_its_detail_and_may_quote_the_last) {
    CHECK_TEXT(ow_error(), "");
    CHECK_STATUS(ow_fail(OW_NOT_FOUND, "order %d", 7), OW_NOT_FOUND);
    ow_fail(OW_FAILED, "billing: %s", ow_error());
    CHECK_TEXT(ow_error(), "billing: order 7");
    CHECK_OK(ow_cancelled());
}

TASK_TEST_WITH(the_default_deadline_is_45_seconds, OW_TIMEOUT, .virtual_time = true) {
    CHECK_INT(ow_time_left_ms(), 45000);
    CHECK_OK(ow_sleep(44999));
    CHECK_INT(ow_time_left_ms(), 1);
    CHECK_STATUS(ow_sleep(2), OW_TIMEOUT);
    CHECK_TIME(45000);
    CHECK_INT(ow_time_left_ms(), 0);
}

TASK_TEST_WITH(the_deadline_can_be_disabled, OW_OK, .virtual_time = true,
               .timeout_ms = OW_NO_TIMEOUT) {
    CHECK_OK(ow_sleep(86400000));
    CHECK_INT(ow_time_left_ms(), OW_NO_TIMEOUT);
}

TASK_TEST_WITH(cancellation_is_sticky, OW_TIMEOUT, .virtual_time = true, .timeout_ms = 10) {
    ow_future *done = ow_delay(1);
    CHECK_STATUS(ow_sleep(99), OW_TIMEOUT);
    CHECK_STATUS(ow_cancelled(), OW_TIMEOUT);
    CHECK_STATUS(ow_sleep(1), OW_TIMEOUT);
    CHECK_STATUS(ow_await(done), OW_TIMEOUT);
    CHECK_STATUS(ow_await_all_of(NULL, 0), OW_TIMEOUT);
    CHECK_STATUS(ow_result_status(ow_delay(1)), OW_TIMEOUT);
    CHECK_STATUS(ow_result_status(ow_spawn(record_run, &no_argument)), OW_TIMEOUT);
    CHECK_STATUS(ow_within(5, record_run, NULL), OW_TIMEOUT);
    CHECK_TEXT(event_log, "");
    CHECK_TIME(10);
}

TASK_TEST_WITH(a_timeout_names_what_it_waited_for, OW_TIMEOUT, .virtual_time = true) {
    for (int i = 0; i < 6; i++)
        ow_spawn(sleep_for_ever, &no_argument);
    CHECK_STATUS(ow_sleep(50000), OW_TIMEOUT);
    ow_fail(OW_FAILED, "a consequence");
    CHECK_CONTAINS(ow_error(), "the deadline passed while waiting for task sleep_for_ever, task");
    CHECK_CONTAINS(ow_error(), " and 2 more");
}

TASK_TEST_WITH(a_deadline_is_detected_while_computing, OW_TIMEOUT, .virtual_time = true,
               .timeout_ms = 1) {
    ow_fail(OW_NOT_FOUND, "an earlier failure that was handled");
    while (ow_cancelled() == OW_OK)
        continue;
    CHECK_TEXT(ow_error(), "the deadline passed");
}

static void defer_another(void *) {
    record_event("b");
    CHECK_OK(ow_defer(record_event, ow_format("B")));
}

static ow_status defer_three(void *) {
    OW_TRY(ow_defer(record_event, ow_format("a")));
    OW_TRY(ow_defer(defer_another, NULL));
    OW_TRY(ow_defer(record_event, ow_format("c")));
    record_event("returned ");
    return OW_BUSY;
}

static void cleanups_run_newest_first_before_the_memory_is_freed(void **) {
    assert_run(OW_BUSY, defer_three, NULL);
    assert_string_equal(event_log, "returned cbBa");
}

static ow_status leak_scope_pointer(void *arg) {
    *(char **)arg = ow_format("gone");
    return OW_OK;
}

static ow_status read_after_scope_end(void *) {
    char *dangling = NULL;
    OW_TRY(ow_within(OW_NO_TIMEOUT, leak_scope_pointer, (void *)&dangling));
    return *dangling ? OW_OK : OW_FAILED;
}

static void run_use_after_free(void) {
    ow_run(read_after_scope_end, NULL);
}

static void a_use_after_the_scopes_end_is_caught(void **) {
    if (!OW_ASAN)
        skip();
    const child_result *child = run_forked(run_use_after_free);
    assert_int_not_equal(child->exit_code, 0);
    assert_contains(child->errors, "heap-use-after-free");
}

static ow_status record_after_10_ms(void *) {
    OW_TRY(ow_sleep(10));
    record_event("shield ");
    return OW_OK;
}

static ow_status start_job_and_enter_shield(void *) {
    OW_TRY(ow_background(run_script, &(task_script){.ms = 100}));
    return ow_shield(1000, record_after_10_ms, NULL);
}

static ow_status register_callbacks(void *) {
    ow_scope_on_finish(ow_current.scope, ow_alloc(1, sizeof(ow_cleanup)), record_event,
                       "finished ");
    OW_TRY(ow_defer(record_event, "released"));
    ow_optional(ow_spawn(start_job_and_enter_shield, &no_argument), OW_NO_TIMEOUT);
    return ow_sleep(1);
}

TASK_TEST(a_scope_finishes_after_its_children_and_before_its_background_jobs) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, register_callbacks, NULL));
    CHECK_TEXT(event_log, "");
    CHECK_OK(ow_sleep(20));
    CHECK_TEXT(event_log, "shield finished ");
    CHECK_OK(ow_sleep(100));
    CHECK_TEXT(event_log, "shield finished released");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(memory_is_zeroed_and_aligned),
        TEST(a_call_that_returns_null_fails_the_scope),
        TEST(a_failure_keeps_its_detail_and_may_quote_the_last),
        TEST(the_default_deadline_is_45_seconds),
        TEST(the_deadline_can_be_disabled),
        TEST(cancellation_is_sticky),
        TEST(a_timeout_names_what_it_waited_for),
        TEST(a_deadline_is_detected_while_computing),
        TEST(cleanups_run_newest_first_before_the_memory_is_freed),
        TEST(a_scope_finishes_after_its_children_and_before_its_background_jobs),
        TEST(a_use_after_the_scopes_end_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
