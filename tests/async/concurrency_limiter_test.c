/* The concurrency limiter: order, rejection, timeouts and cancellation, on one loop and on four. */
#include "async/sync/concurrency_limiter.h"
#include "support/task_check.h"

#include <pthread.h>
#include <stdio.h>

typedef struct {
    ow_permit permit;
    bool is_held;
    char error[256];
} holder;

static ow_concurrency_limiter *limiter;

static void on_outcome(ow_permit *permit, const char *error) {
    holder *self = OW_CONTAINER_OF(permit, holder, permit);
    self->is_held = !error;
    (void)snprintf(self->error, sizeof self->error, "%s", error ? error : "");
}

static void acquire_permits(holder *holders, size_t count, size_t limit, size_t queue) {
    limiter = ow_concurrency_limiter_new((ow_concurrency_limits){limit, queue, 100, "shop"}, 1);
    for (size_t i = 0; i < count; i++)
        ow_permit_acquire(&holders[i].permit, limiter, on_outcome);
}

static void check_unused_and_free(void) {
    ow_resource_usage usage = ow_concurrency_limiter_get_usage(limiter);
    CHECK_INT(usage.busy, 0);
    CHECK_INT(usage.waiting, 0);
    ow_concurrency_limiter_free(limiter);
}

static void release_permits(holder *holders, size_t count) {
    for (size_t i = 0; i < count; i++)
        ow_permit_release(&holders[i].permit);
    CHECK_OK(ow_sleep(1));
    CHECK_INT(ow_concurrency_limiter_get_load(limiter), 0);
    check_unused_and_free();
}

TASK_TEST(waiters_are_served_in_order_and_a_full_queue_rejects) {
    holder holders[4] = {};
    acquire_permits(holders, 4, 1, 2);
    CHECK(holders[0].is_held && !holders[1].is_held);
    CHECK_CONTAINS(holders[3].error, "queue is full (shop.limit=1, queue=2)");
    ow_permit_release(&holders[0].permit);
    CHECK_OK(ow_sleep(1));
    CHECK(holders[1].is_held && !holders[2].is_held);
    release_permits(holders, 4);
}

TASK_TEST(a_waiter_times_out_after_wait_ms) {
    holder holders[2] = {};
    acquire_permits(holders, 2, 1, 1);
    CHECK_OK(ow_sleep(99));
    CHECK_TEXT(holders[1].error, "");
    CHECK_OK(ow_sleep(2));
    CHECK_CONTAINS(holders[1].error, "(shop.wait_ms=100, limit=1)");
    release_permits(holders, 2);
}

TASK_TEST(the_reservation_of_a_cancelled_waiter_goes_to_the_next) {
    holder holders[3] = {};
    acquire_permits(holders, 3, 1, 2);
    ow_permit_release(&holders[0].permit);
    ow_permit_release(&holders[1].permit);
    CHECK_OK(ow_sleep(1));
    CHECK(!holders[1].is_held && holders[2].is_held);
    release_permits(holders, 3);
}

enum { LOOP_COUNT = 4, ROUND_COUNT = 60, SHARED_LIMIT = 2 };

static atomic_size_t started_loop_count, finished_loop_count, held_count;

/* Every third round cancels its wait at once, which races with the other loops' reservations. */
static ow_status contend_for_permits(void *) {
    ow_current.loop->index = started_loop_count++;
    for (int round = 0; round < ROUND_COUNT; round++) {
        holder self = {};
        ow_permit_acquire(&self.permit, limiter, on_outcome);
        while (round % 3 && !self.is_held)
            OW_TRY(ow_sleep(1));
        if (self.is_held) {
            CHECK(++held_count <= SHARED_LIMIT);
            OW_TRY(ow_sleep(1));
            held_count--;
        }
        ow_permit_release(&self.permit);
    }
    /* A reservation may still be posted to this loop. */
    finished_loop_count++;
    while (finished_loop_count < LOOP_COUNT || ow_concurrency_limiter_get_usage(limiter).busy)
        OW_TRY(ow_sleep(1));
    return OW_OK;
}

static void *run_loop(void *) {
    CHECK_OK(ow_run(contend_for_permits, NULL));
    return NULL;
}

static void the_limit_counts_over_all_loops(void **) {
    limiter = ow_concurrency_limiter_new(
        (ow_concurrency_limits){SHARED_LIMIT, LOOP_COUNT, OW_NO_TIMEOUT, "shop"}, LOOP_COUNT);
    pthread_t threads[LOOP_COUNT];
    for (int i = 0; i < LOOP_COUNT; i++)
        pthread_create(&threads[i], NULL, run_loop, NULL);
    for (int i = 0; i < LOOP_COUNT; i++)
        pthread_join(threads[i], NULL);
    check_unused_and_free();
    assert_int_equal(take_failure_count(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiters_are_served_in_order_and_a_full_queue_rejects),
        cmocka_unit_test(a_waiter_times_out_after_wait_ms),
        cmocka_unit_test(the_reservation_of_a_cancelled_waiter_goes_to_the_next),
        cmocka_unit_test(the_limit_counts_over_all_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
