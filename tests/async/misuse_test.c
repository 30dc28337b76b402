/* Misuse of the runtime is reported by name. */
/* wrap: ow_log_write */
#include "async/fixture.h"

#include <pthread.h>

#define MISUSE_TEST(name) TASK_TEST_WITH(name, OW_MISUSE, .virtual_time = true)

static void calls_outside_any_scope(void **) {
    ow_promise promise;
    CHECK(!ow_alloc(1, 1) && !ow_format("x") && !ow_delay(1) &&
          !ow_spawn(record_run, &no_argument));
    CHECK(!ow_promise_new(&promise, "x") && !ow_promise_wanted(promise));
    CHECK_STATUS(ow_sleep(1), OW_MISUSE);
    CHECK_STATUS(ow_cancelled(), OW_MISUSE);
    CHECK_STATUS(ow_within(1, record_run, NULL), OW_MISUSE);
    CHECK_STATUS(ow_shield(1, record_run, NULL), OW_MISUSE);
    CHECK_STATUS(ow_background(record_run, &no_argument), OW_MISUSE);
    CHECK_STATUS(ow_defer(record_event, "now"), OW_MISUSE);
    CHECK_INT(ow_time_left_ms(), 0);
    CHECK_TEXT(event_log, "now");
    CHECK_TEXT(ow_error(), "");
    const char *names[] = {"ow_alloc",  "ow_format",     "ow_delay",       "ow_spawn",
                           "ow_within", "ow_shield",     "ow_promise_new", "ow_cancelled",
                           "ow_defer",  "ow_background", "only a task",    "ow_time_left_ms"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++)
        CHECK_CONTAINS(captured_log, names[i]);
}

MISUSE_TEST(reading_an_unsettled_result) {
    CHECK_STATUS(ow_result_status(ow_delay(1)), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "ow_result_status was called on a future that has not settled");
}

MISUSE_TEST(waiting_for_any_of_an_empty_set) {
    CHECK_STATUS(ow_await_any_of(NULL, NULL, 0), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "need at least one future");
}

MISUSE_TEST(a_shield_with_no_deadline) {
    CHECK_STATUS(ow_shield(OW_NO_TIMEOUT, record_run, NULL), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "ow_shield needs a timeout");
}

MISUSE_TEST(copying_out_another_struct) {
    CHECK_STATUS(ow_await_into(spawn_script(1, OW_OK), &(int){0}), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "ow_await_into needs a child task");
}

MISUSE_TEST(a_run_inside_a_run) {
    CHECK_STATUS(ow_run(record_run, NULL), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "ow_run was called on a loop");
}

MISUSE_TEST(a_task_with_no_function) {
    CHECK_STATUS(ow_await(ow_spawn(NULL, &no_argument)), OW_MISUSE);
    CHECK_CONTAINS(captured_log, "function is NULL");
}

static void wait_in_cleanup(void *) {
    CHECK_STATUS(ow_sleep(1), OW_MISUSE);
}

static ow_status defer_a_wait(void *) {
    OW_TRY(ow_defer(wait_in_cleanup, NULL));
    return ow_fail(OW_BUSY, "an unrelated failure");
}

TASK_TEST(waiting_in_a_cleanup) {
    CHECK_STATUS(ow_within(9, defer_a_wait, NULL), OW_BUSY);
    CHECK_CONTAINS(captured_log, "misuse in=ow_run status=OW_MISUSE error=only a task can wait");
}

static ow_status await_foreign(void *future) {
    return ow_await(future);
}

static void *use_foreign_future(void *future) {
    ow_cancel(future);
    ow_timeout(future, 0);
    ow_optional(future, OW_NO_TIMEOUT);
    CHECK_STATUS(ow_run(await_foreign, future), OW_MISUSE);
    return NULL;
}

TASK_TEST(using_a_future_off_its_loop) {
    pthread_t thread;
    ow_future *future = spawn_script(1, OW_BUSY);
    pthread_create(&thread, NULL, use_foreign_future, future);
    pthread_join(thread, NULL);
    CHECK_STATUS(ow_await(future), OW_BUSY);
    CHECK_CONTAINS(captured_log, "ow_cancel was called outside the future's loop");
    CHECK_CONTAINS(captured_log, "ow_timeout was called outside the future's loop");
    CHECK_CONTAINS(captured_log, "ow_optional was called outside the future's loop");
    CHECK_CONTAINS(captured_log, "awaited outside the loop that owns it");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(calls_outside_any_scope),         TEST(reading_an_unsettled_result),
        TEST(waiting_for_any_of_an_empty_set), TEST(a_shield_with_no_deadline),
        TEST(copying_out_another_struct),      TEST(a_run_inside_a_run),
        TEST(a_task_with_no_function),         TEST(waiting_in_a_cleanup),
        TEST(using_a_future_off_its_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
