/* Scopes that a task enters for one call: ow_within and ow_shield. */
/* wrap: ow_log_write */
#include "async/fixture.h"
#include "async/scope.h"

static ow_status read_time_left(void *arg) {
    *(int64_t *)arg = ow_time_left_ms();
    return OW_OK;
}

TASK_TEST(within_shortens_the_deadline_for_its_call_alone) {
    CHECK_STATUS(ow_within(10, run_script, &(task_script){99}), OW_TIMEOUT);
    CHECK_TEXT(ow_error(), "the deadline passed while waiting for a delay of 99 ms");
    CHECK_TIME(10);
    CHECK_OK(ow_within(10, run_script, &(task_script){9}));
    CHECK_STATUS(ow_within(10, run_script, &(task_script){1, OW_BUSY}), OW_BUSY);
    CHECK_TEXT(ow_error(), "as planned");
}

TASK_TEST_WITH(within_cannot_extend_the_deadline, OW_TIMEOUT, .virtual_time = true,
               .timeout_ms = 20) {
    int64_t remaining_ms = 0;
    CHECK_OK(ow_within(99, read_time_left, &remaining_ms));
    CHECK_INT(remaining_ms, 20);
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, sleep_for_ever, NULL), OW_TIMEOUT);
    CHECK_TIME(20);
}

TASK_TEST(an_expired_timeout_is_not_treated_as_no_timeout) {
    CHECK_STATUS(ow_within(0, record_run, NULL), OW_TIMEOUT);
    CHECK_STATUS(ow_within(-5, record_run, NULL), OW_TIMEOUT);
    CHECK_STATUS(ow_shield(-5, record_run, NULL), OW_TIMEOUT);
    CHECK_TEXT(event_log, "");
}

static ow_status await_outer(void *future) {
    return ow_await(future);
}

TASK_TEST(an_inner_timeout_leaves_outer_futures_running) {
    ow_future *outer = ow_delay(20);
    CHECK_STATUS(ow_within(10, await_outer, outer), OW_TIMEOUT);
    CHECK_OK(ow_await(outer));
}

static ow_status ignore_a_timeout(void *) {
    CHECK_STATUS(ow_sleep(99), OW_TIMEOUT);
    return OW_OK;
}

TASK_TEST(a_cancellation_overrides_a_success) {
    CHECK_STATUS(ow_within(1, ignore_a_timeout, NULL), OW_TIMEOUT);
}

static int open_scope_count;

static void count_scope_exit(void *) {
    open_scope_count--;
}

static ow_status run_failing_iteration(void *) {
    open_scope_count++;
    OW_TRY(ow_defer(count_scope_exit, ow_alloc(1, 5000)));
    return ow_await_any(NULL, spawn_script(1, OW_BUSY), spawn_script(5, OW_OK));
}

TASK_TEST(nested_scopes_and_sleeps_leak_nothing) {
    ow_arena before = *ow_current.scope->arena;
    for (int i = 0; i < 3000; i++) {
        CHECK_STATUS(ow_within(10, run_failing_iteration, NULL), OW_BUSY);
        CHECK_OK(ow_sleep(1));
        CHECK_INT(open_scope_count, 0);
    }
    CHECK(before.blocks == ow_current.scope->arena->blocks);
    CHECK(before.next == ow_current.scope->arena->next);
    CHECK_INT(ow_current.scope->ref_count, 2);
}

TASK_TEST_WITH(a_shield_outlasts_its_parents_deadline, OW_TIMEOUT, .virtual_time = true,
               .timeout_ms = 10) {
    int64_t remaining_ms = 0;
    CHECK_OK(ow_shield(99, read_time_left, &remaining_ms));
    CHECK_INT(remaining_ms, 99);
    CHECK_OK(ow_shield(99, run_script, &(task_script){50}));
    CHECK_STATUS(ow_cancelled(), OW_TIMEOUT);
    CHECK_OK(ow_shield(99, run_script, &(task_script){50}));
    CHECK_TIME(100);
}

TASK_TEST(a_shield_has_a_deadline_of_its_own) {
    CHECK_STATUS(ow_shield(10, sleep_for_ever, NULL), OW_TIMEOUT);
    CHECK_TIME(10);
}

static ow_status make_text(void *arg) {
    *(char **)arg = ow_format("kept");
    return ow_defer(record_event, "cleaned");
}

TASK_TEST(a_shield_has_its_callers_memory_and_its_own_cleanups) {
    char *text = NULL;
    CHECK_OK(ow_shield(10, make_text, (void *)&text));
    CHECK_TEXT(text, "kept");
    CHECK_TEXT(event_log, "cleaned");
}

static ow_status record_after_delay(void *arg) {
    OW_TRY(ow_sleep(50));
    record_event(*(char **)arg);
    return OW_OK;
}

static ow_status run_shielded_child(void *arg) {
    return ow_shield(99, record_after_delay, arg);
}

static ow_status leave_a_shield_running(void *) {
    char *text = ow_format("finished ");
    OW_TRY(ow_defer(record_event, "released"));
    CHECK_STATUS(ow_await(ow_timeout(ow_spawn(run_shielded_child, &text), 10)), OW_TIMEOUT);
    record_event("returned ");
    return OW_OK;
}

static void a_shield_keeps_the_memory_of_a_parent_that_has_returned(void **) {
    assert_run(OW_OK, leave_a_shield_running, NULL, .virtual_time = true);
    assert_string_equal(event_log, "returned finished released");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(within_shortens_the_deadline_for_its_call_alone),
        TEST(within_cannot_extend_the_deadline),
        TEST(an_expired_timeout_is_not_treated_as_no_timeout),
        TEST(an_inner_timeout_leaves_outer_futures_running),
        TEST(a_cancellation_overrides_a_success),
        TEST(nested_scopes_and_sleeps_leak_nothing),
        TEST(a_shield_outlasts_its_parents_deadline),
        TEST(a_shield_has_a_deadline_of_its_own),
        TEST(a_shield_has_its_callers_memory_and_its_own_cleanups),
        TEST(a_shield_keeps_the_memory_of_a_parent_that_has_returned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
