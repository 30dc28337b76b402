/* The mutex, the semaphore and the channel, on one loop. */
/* wrap: ow_log_write */
#include "async/pool_fixture.h"

#include <outwait/sync.h>

static ow_mutex *mutex;
static ow_semaphore *semaphore;
static ow_channel *channel;

static ow_status lock_and_record(void *letter) {
    OW_TRY(ow_lock(mutex));
    APPEND(event_log, "%c", *(char *)letter);
    OW_TRY(ow_sleep(10));
    ow_unlock(mutex);
    return OW_OK;
}

static ow_future *spawn_lock_task(char letter) {
    return ow_spawn(lock_and_record, &letter);
}

TASK_TEST(a_mutex_serves_one_at_a_time_in_order) {
    mutex = ow_mutex_new();
    ow_future *a = spawn_lock_task('a'), *b = spawn_lock_task('b'), *c = spawn_lock_task('c');
    CHECK_OK(ow_await_all(a, b, c));
    CHECK_TEXT(event_log, "abc");
    CHECK_TIME(30);
}

TASK_TEST(a_waiter_times_out_at_its_deadline_and_leaves_the_queue) {
    mutex = ow_mutex_new();
    spawn_lock_task('a');
    ow_future *b = ow_timeout(spawn_lock_task('b'), 5), *c = spawn_lock_task('c');
    CHECK_STATUS(ow_await(b), OW_TIMEOUT);
    CHECK_TIME(5);
    CHECK_OK(ow_await(c));
    CHECK_TEXT(event_log, "ac");
}

TASK_TEST(a_waiter_cancelled_as_it_is_granted_the_lock_passes_it_to_the_next) {
    mutex = ow_mutex_new();
    CHECK_OK(ow_lock(mutex));
    ow_future *a = spawn_lock_task('a'), *b = spawn_lock_task('b'), *c = spawn_lock_task('c');
    CHECK_OK(ow_sleep(1));
    ow_cancel(b);
    ow_unlock(mutex);
    ow_cancel(a);
    CHECK_OK(ow_await(c));
    CHECK_TEXT(event_log, "c");
}

static ow_status lock_and_leave_a_job(void *) {
    OW_TRY(ow_lock(mutex));
    occupy_thread();
    return OW_FAILED;
}

TASK_TEST(an_early_return_unlocks_once_the_scopes_work_has_stopped) {
    mutex = ow_mutex_new();
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, lock_and_leave_a_job, NULL), OW_FAILED);
    ow_future *next = spawn_lock_task('a');
    CHECK_OK(ow_sleep(2));
    CHECK_TEXT(event_log, "");
    sem_post(&job_released);
    CHECK_OK(ow_await(next));
}

static ow_status lock_twice(void *) {
    OW_TRY(ow_lock(mutex));
    return ow_lock(mutex);
}

static ow_status unlock_twice(void *) {
    OW_TRY(ow_lock(mutex));
    ow_unlock(mutex);
    ow_unlock(mutex);
    return OW_OK;
}

static ow_status release_unheld(void *) {
    ow_release(ow_semaphore_new(1));
    return OW_OK;
}

static ow_status lock_null(void *) {
    return ow_lock(NULL);
}

static ow_status create_zero_capacity_channel(void *) {
    CHECK(!ow_channel_new(1, 0));
    return OW_OK;
}

static ow_status send_the_wrong_size(void *) {
    return ow_channel_send(ow_channel_new(1, 1), &no_argument);
}

static void check_misuse(ow_task_fn *fn, const char *expected_error) {
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, fn, NULL), OW_MISUSE);
    CHECK_CONTAINS(ow_error(), expected_error);
}

TASK_TEST(misuse_is_reported_by_name) {
    mutex = ow_mutex_new();
    check_misuse(lock_twice, "ow_lock was called on a mutex that this task holds");
    check_misuse(unlock_twice,
                 "ow_unlock was called on a mutex or semaphore that this scope does not hold");
    check_misuse(release_unheld,
                 "ow_release was called on a mutex or semaphore that this scope does not hold");
    check_misuse(lock_null, "ow_lock was given NULL");
    check_misuse(create_zero_capacity_channel,
                 "ow_channel_new needs a nonzero item_size and capacity");
    check_misuse(send_the_wrong_size, "an item of 4 bytes does not match the channel's item_size");
}

TASK_TEST_WITH(a_cancelled_scope_cannot_lock_or_send_even_without_contention, OW_TIMEOUT,
               .virtual_time = true) {
    mutex = ow_mutex_new();
    channel = ow_channel_new(sizeof no_argument, 1);
    CHECK_STATUS(sleep_for_ever(NULL), OW_TIMEOUT);
    CHECK_STATUS(ow_lock(mutex), OW_TIMEOUT);
    CHECK_STATUS(ow_channel_send(channel, &no_argument), OW_TIMEOUT);
    CHECK_OK(ow_channel_offer(channel, &no_argument));
}

static ow_status hold_a_permit(void *) {
    OW_TRY(ow_acquire(semaphore));
    return ow_sleep(10);
}

TASK_TEST(a_semaphore_admits_as_many_as_it_has_permits) {
    semaphore = ow_semaphore_new(3);
    CHECK_OK(ow_acquire(semaphore));
    CHECK_OK(ow_acquire(semaphore));
    ow_release(semaphore);
    ow_future *holders[5];
    for (size_t i = 0; i < OW_ARRAY_SIZE(holders); i++)
        holders[i] = ow_spawn(hold_a_permit, &no_argument);
    CHECK_OK(ow_await_all_of(holders, OW_ARRAY_SIZE(holders)));
    CHECK_TIME(30);
}

static ow_status send_number(void *number) {
    return ow_channel_send(channel, (int *)number);
}

static ow_status receive_number(void *number) {
    return ow_channel_receive(channel, (int *)number);
}

static void check_received(int expected) {
    int actual = -1;
    CHECK_OK(receive_number(&actual));
    CHECK_INT(actual, expected);
}

TASK_TEST(items_are_copied_and_arrive_in_order_while_senders_wait_for_capacity) {
    channel = ow_channel_new(sizeof(int), 2);
    ow_future *last = NULL;
    for (int i = 0; i < 5; i++)
        last = ow_spawn(send_number, &i);
    CHECK_OK(ow_sleep(1));
    CHECK(!ow_settled(last));
    for (int i = 0; i < 5; i++)
        check_received(i);
}

TASK_TEST(a_send_or_receive_that_failed_moved_nothing) {
    channel = ow_channel_new(sizeof(int), 1);
    int number = 1;
    CHECK_STATUS(ow_within(5, receive_number, &number), OW_TIMEOUT);
    CHECK_OK(send_number(&number));
    number = 2;
    CHECK_STATUS(ow_within(5, send_number, &number), OW_TIMEOUT);
    CHECK_STATUS(ow_channel_offer(channel, &number), OW_BUSY);
    check_received(1);
    CHECK_STATUS(ow_within(5, receive_number, &number), OW_TIMEOUT);
}

static ow_status offer_and_close(void *number) {
    OW_TRY(ow_channel_offer(channel, (int *)number));
    ow_channel_close(channel);
    return OW_OK;
}

TASK_TEST(another_thread_may_offer_and_close) {
    channel = ow_channel_new(sizeof(int), 1);
    int number = 7;
    ow_blocking(offer_and_close, &number);
    check_received(7);
    CHECK_STATUS(receive_number(&number), OW_CLOSED);
}

TASK_TEST(closing_rejects_senders_and_lets_receivers_drain_the_channel) {
    channel = ow_channel_new(sizeof(int), 1);
    int number = 1;
    CHECK_OK(send_number(&number));
    ow_future *waiting = ow_spawn(send_number, &number);
    CHECK_OK(ow_sleep(1));
    ow_channel_close(channel);
    ow_channel_close(channel);
    CHECK_STATUS(ow_await(waiting), OW_CLOSED);
    check_received(1);
    CHECK_STATUS(send_number(&number), OW_CLOSED);
    CHECK_STATUS(ow_channel_offer(channel, &number), OW_CLOSED);
    CHECK_STATUS(receive_number(&number), OW_CLOSED);
}

TASK_TEST(the_last_item_is_not_lost_when_its_receiver_is_cancelled_after_closing) {
    channel = ow_channel_new(sizeof(int), 1);
    ow_future *receivers[3];
    for (size_t i = 0; i < OW_ARRAY_SIZE(receivers); i++)
        receivers[i] = ow_spawn(receive_number, &no_argument);
    CHECK_OK(ow_sleep(1));
    int number = 7, actual = 0;
    CHECK_OK(offer_and_close(&number));
    ow_cancel(receivers[0]);
    CHECK_OK(ow_await_into(receivers[1], &actual));
    CHECK_INT(actual, 7);
    CHECK_STATUS(ow_await(receivers[2]), OW_CLOSED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_mutex_serves_one_at_a_time_in_order),
        POOL_TEST(a_waiter_times_out_at_its_deadline_and_leaves_the_queue),
        POOL_TEST(a_waiter_cancelled_as_it_is_granted_the_lock_passes_it_to_the_next),
        POOL_TEST(an_early_return_unlocks_once_the_scopes_work_has_stopped),
        POOL_TEST(misuse_is_reported_by_name),
        POOL_TEST(a_cancelled_scope_cannot_lock_or_send_even_without_contention),
        POOL_TEST(a_semaphore_admits_as_many_as_it_has_permits),
        POOL_TEST(items_are_copied_and_arrive_in_order_while_senders_wait_for_capacity),
        POOL_TEST(a_send_or_receive_that_failed_moved_nothing),
        POOL_TEST(another_thread_may_offer_and_close),
        POOL_TEST(closing_rejects_senders_and_lets_receivers_drain_the_channel),
        POOL_TEST(the_last_item_is_not_lost_when_its_receiver_is_cancelled_after_closing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
