/* Waiting for one, all, any and the first of a set of futures. */
/* wrap: ow_log_write */
#include "async/fixture.h"

TASK_TEST(futures_start_when_created_and_run_concurrently) {
    ow_future *slow = ow_delay(30), *fast = ow_delay(10);
    CHECK(!ow_settled(fast));
    CHECK_OK(ow_await(slow));
    CHECK(ow_settled(fast));
    CHECK_OK(ow_await(fast));
    CHECK_TEXT(ow_result_error(fast), "");
    CHECK(!ow_result_outcome_unknown(fast));
    CHECK_TIME(30);
}

TASK_TEST(a_failure_is_returned_with_its_detail_and_leaves_the_scope_usable) {
    ow_future *failing = spawn_script(5, OW_NOT_FOUND);
    CHECK_STATUS(ow_await(failing), OW_NOT_FOUND);
    CHECK_TEXT(ow_result_error(failing), "task run_script: as planned");
    CHECK_TEXT(ow_error(), "task run_script: as planned");
    CHECK(!ow_result_data(failing));
    CHECK_OK(ow_sleep(1));
}

TASK_TEST(all_keeps_results_in_order) {
    ow_future *set[] = {spawn_script(30, OW_OK), spawn_script(10, OW_OK), spawn_script(20, OW_OK)};
    CHECK_OK(ow_await_all_of(set, 3));
    CHECK_TIME(30);
    CHECK_INT(((task_script *)ow_result_data(set[0]))->ms, 30);
    CHECK_INT(((task_script *)ow_result_data(set[1]))->ms, 10);
}

TASK_TEST(an_empty_set_succeeds) {
    CHECK_OK(ow_await_all_of(NULL, 0));
    CHECK_OK(ow_await_settled_of(NULL, 0));
}

TASK_TEST(the_first_failure_cancels_the_rest) {
    ow_future *done = ow_delay(5), *later = spawn_script(20, OW_BUSY),
              *optional = ow_optional(ow_delay(50), 99);
    CHECK_STATUS(ow_await_all(done, later, spawn_script(10, OW_NOT_FOUND), optional), OW_NOT_FOUND);
    CHECK_TIME(10);
    CHECK_OK(ow_result_status(done));
    CHECK_STATUS(ow_result_status(later), OW_CANCELLED);
    CHECK_STATUS(ow_result_status(optional), OW_CANCELLED);
    CHECK_TEXT(captured_log, "");
}

TASK_TEST(the_earliest_of_already_settled_futures_is_returned) {
    ow_future *second = spawn_script(2, OW_BUSY), *first = spawn_script(1, OW_NOT_FOUND),
              *rest = ow_delay(99);
    CHECK_OK(ow_sleep(3));
    size_t index = 0;
    CHECK_STATUS(ow_await_first(&index, second, rest, first), OW_NOT_FOUND);
    CHECK_INT(index, 2);
    CHECK_STATUS(ow_await_all(rest, second, first), OW_NOT_FOUND);
    CHECK_STATUS(ow_result_status(rest), OW_CANCELLED);
}

TASK_TEST(settled_waits_for_all_and_each_keeps_its_error) {
    ow_future *a = spawn_script(10, OW_BUSY), *b = ow_timeout(ow_delay(99), 20), *c = ow_delay(30);
    CHECK_OK(ow_await_settled(a, b, c, NULL));
    CHECK_TIME(30);
    CHECK_STATUS(ow_result_status(a), OW_BUSY);
    CHECK_TEXT(ow_result_error(b), "a delay of 99 ms: the deadline passed");
    CHECK_OK(ow_result_status(c));
}

TASK_TEST(any_returns_the_first_and_cancels_the_others) {
    size_t index = 0;
    ow_future *slow = ow_delay(20);
    CHECK_OK(ow_await_any(&index, slow, ow_delay(10)));
    CHECK_INT(index, 1);
    CHECK_STATUS(ow_result_status(slow), OW_CANCELLED);
    CHECK_STATUS(ow_await_any(NULL, ow_delay(20), spawn_script(10, OW_BUSY)), OW_BUSY);
    CHECK_OK(ow_await_any(&index, ow_optional(ow_delay(9), 1), ow_delay(5)));
    CHECK_INT(index, 0);
}

TASK_TEST(first_leaves_the_others_running) {
    size_t index = 0;
    ow_future *slow = ow_delay(20);
    CHECK_OK(ow_await_first(&index, slow, ow_delay(10)));
    CHECK_INT(index, 1);
    CHECK(!ow_settled(slow));
    CHECK_OK(ow_await(slow));
    CHECK_TIME(20);
}

TASK_TEST_WITH(a_cancelled_wait_has_no_winner, OW_TIMEOUT, .virtual_time = true) {
    size_t index = 0;
    CHECK_STATUS(ow_await_any(&index, ow_delay(OW_NO_TIMEOUT), ow_delay(50000)), OW_TIMEOUT);
    CHECK_INT(index, 2);
    CHECK_STATUS(ow_await_settled(ow_delay(1)), OW_TIMEOUT);
}

TASK_TEST(sets_of_every_size_are_waited_for) {
    ow_future *set[40];
    for (size_t count = 1; count <= OW_ARRAY_SIZE(set); count++) {
        int64_t start = ow_now_ms();
        size_t index = 0;
        for (size_t i = 0; i < count; i++)
            set[i] = ow_delay((int64_t)(count - i));
        CHECK_OK(ow_await_first_of(&index, set, count));
        CHECK_INT(index, count - 1);
        CHECK_OK(ow_await_all_of(set, count));
        CHECK_INT(ow_now_ms() - start, count);
    }
}

TASK_TEST(a_future_may_be_in_a_set_twice) {
    ow_future *duplicate = ow_delay(10);
    CHECK_OK(ow_await_all(duplicate, ow_delay(20), duplicate));
    CHECK_TIME(20);
    size_t index = 9;
    duplicate = ow_delay(10);
    CHECK_OK(ow_await_any(&index, duplicate, duplicate));
    CHECK_INT(index, 0);
}

static ow_status await_shared(void *arg) {
    return ow_await(*(ow_future **)arg);
}

TASK_TEST(several_tasks_may_await_one_future_and_one_may_time_out) {
    ow_future *shared = ow_delay(10);
    ow_future *a = ow_spawn(await_shared, &shared), *b = ow_spawn(await_shared, &shared);
    CHECK_STATUS(ow_await(ow_timeout(ow_spawn(await_shared, &shared), 5)), OW_TIMEOUT);
    CHECK_OK(ow_await_all(a, b, shared));
    CHECK_TIME(10);
}

static ow_status publish_future(void *arg) {
    **(ow_future ***)arg = ow_delay(99);
    return ow_sleep(10);
}

static ow_status publish_from_nested_scope(void *arg) {
    return ow_within(OW_NO_TIMEOUT, publish_future, arg);
}

TASK_TEST(a_wait_survives_the_end_of_its_futures_scope) {
    ow_future **published = ow_alloc(1, sizeof *published);
    ow_spawn(publish_from_nested_scope, &published);
    CHECK_OK(ow_sleep(1));
    CHECK_STATUS(ow_await(*published), OW_CANCELLED);
    CHECK_CONTAINS(ow_error(), "a delay of 99 ms");
    CHECK_TIME(10);
}

TASK_TEST(null_is_a_future_that_failed_for_lack_of_memory) {
    ow_future *rest = ow_delay(5);
    CHECK_STATUS(ow_await_all(rest, ow_optional(ow_timeout(NULL, 1), 1)), OW_NO_MEMORY);
    CHECK_STATUS(ow_result_status(rest), OW_CANCELLED);
    CHECK_STATUS(ow_await_any(NULL, ow_delay(5), NULL), OW_NO_MEMORY);
    CHECK_STATUS(ow_await_into(NULL, &(task_script){0}), OW_NO_MEMORY);
    ow_cancel(NULL);
    CHECK(ow_settled(NULL) && !ow_result_data(NULL) && !ow_result_outcome_unknown(NULL));
    CHECK_STATUS(ow_result_status(NULL), OW_NO_MEMORY);
    CHECK_TEXT(ow_result_error(NULL), "out of memory");
}

static ow_status cancel_and_make_optional(void *arg) {
    ow_future *future = *(ow_future **)arg;
    ow_cancel(future);
    ow_optional(future, OW_NO_TIMEOUT);
    return OW_OK;
}

TASK_TEST(a_failure_made_optional_before_the_waiter_resumes_does_not_end_the_wait) {
    ow_future *optional = ow_delay(5), *slow = ow_delay(10);
    ow_spawn_sized(cancel_and_make_optional, (void *)&optional, sizeof(ow_future *), "excuse");
    CHECK_OK(ow_await_all(optional, slow));
    CHECK_TIME(10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(futures_start_when_created_and_run_concurrently),
        TEST(a_failure_is_returned_with_its_detail_and_leaves_the_scope_usable),
        TEST(all_keeps_results_in_order),
        TEST(an_empty_set_succeeds),
        TEST(the_first_failure_cancels_the_rest),
        TEST(the_earliest_of_already_settled_futures_is_returned),
        TEST(settled_waits_for_all_and_each_keeps_its_error),
        TEST(any_returns_the_first_and_cancels_the_others),
        TEST(first_leaves_the_others_running),
        TEST(a_cancelled_wait_has_no_winner),
        TEST(sets_of_every_size_are_waited_for),
        TEST(a_future_may_be_in_a_set_twice),
        TEST(several_tasks_may_await_one_future_and_one_may_time_out),
        TEST(a_wait_survives_the_end_of_its_futures_scope),
        TEST(null_is_a_future_that_failed_for_lack_of_memory),
        TEST(a_failure_made_optional_before_the_waiter_resumes_does_not_end_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
