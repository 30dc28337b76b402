/* The loop on the real clock: timers and fairness. */
/* wrap: ow_log_write */
#include "async/fixture.h"
#include "async/loop.h"

#include <unistd.h>

#define REAL_TIME_TEST(name) TASK_TEST_WITH(name, OW_OK, .timeout_ms = OW_NO_TIMEOUT)

static ow_time read_real_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * OW_MS + now.tv_nsec;
}

static void busy_wait(ow_time duration) {
    for (ow_time end = read_real_clock() + duration; read_real_clock() < end;)
        continue;
}

REAL_TIME_TEST(timers_are_never_early_even_after_computing) {
    for (int64_t i = 0; i < 40; i++) {
        busy_wait(i * OW_MS / 17);
        ow_time start = read_real_clock();
        int64_t ms = 1 + i % 3;
        if (i % 2)
            CHECK_OK(ow_sleep(ms));
        else
            CHECK_STATUS(ow_within(ms, sleep_for_ever, NULL), OW_TIMEOUT);
        CHECK(read_real_clock() - start >= ms * OW_MS);
    }
}

static ow_status spawn_and_await(void *) {
    return ow_await(ow_spawn(record_run, &no_argument));
}

/* The ready queue never empties, so only the per-iteration budget lets the loop poll. */
static ow_status keep_the_loop_busy(void *) {
    for (int i = 0; i < 10000000; i++)
        OW_TRY(ow_within(OW_NO_TIMEOUT, spawn_and_await, NULL));
    return OW_FAILED;
}

static ow_promise readable;

static void on_readable(ow_watch *watch, unsigned) {
    CHECK_OK(ow_promise_resolve(readable, NULL, NULL));
    ow_loop_unwatch(watch);
}

REAL_TIME_TEST(busy_tasks_starve_neither_timers_nor_input) {
    static ow_watch watch;
    int pipe_fds[2];
    ow_future *busy = ow_spawn(keep_the_loop_busy, &no_argument);
    CHECK_OK(ow_sleep(5));

    CHECK(pipe(pipe_fds) == 0 && ow_loop_watch(&watch, pipe_fds[0], OW_READABLE, on_readable));
    close(pipe_fds[1]);
    CHECK_OK(ow_await(ow_promise_new(&readable, "input")));
    close(pipe_fds[0]);
    CHECK(!ow_settled(busy));
}

static ow_status count_busy_iterations(void *counter) {
    for (int *count = *(int **)counter; *count < 10000; ++*count)
        OW_TRY(ow_within(OW_NO_TIMEOUT, spawn_and_await, NULL));
    return OW_OK;
}

static ow_status spawn_busy_task(void *count) {
    ow_spawn(count_busy_iterations, &count);
    return OW_OK;
}

TASK_TEST(a_task_that_is_always_runnable_does_not_delay_a_success) {
    static int count;
    CHECK_OK(ow_within(OW_NO_TIMEOUT, spawn_busy_task, &count));
    CHECK(count > 0 && count <= 100);
}

static ow_status record_after_sleep(void *letter) {
    OW_TRY(ow_sleep(10));
    record_event(letter);
    return OW_OK;
}

TASK_TEST(equal_virtual_delays_end_in_the_order_they_began) {
    for (char letter[2] = "a"; letter[0] <= 'h'; letter[0]++)
        ow_spawn(record_after_sleep, &letter);
    CHECK_OK(ow_sleep(11));
    CHECK_TEXT(event_log, "abcdefgh");
}

static void the_clock_can_be_read_outside_a_loop(void **) {
    int64_t before = read_real_clock() / OW_MS, now = ow_now_ms();
    assert_in_range(now, before, read_real_clock() / OW_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(timers_are_never_early_even_after_computing),
        TEST(busy_tasks_starve_neither_timers_nor_input),
        TEST(a_task_that_is_always_runnable_does_not_delay_a_success),
        TEST(equal_virtual_delays_end_in_the_order_they_began),
        TEST(the_clock_can_be_read_outside_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
