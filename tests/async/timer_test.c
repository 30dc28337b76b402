/* The timer heap, checked against an array of deadlines. */
#include "async/timer.h"
#include "base/check.h"

#include <stdlib.h>

enum { TIMERS = 60 };

static ow_timer_heap heap;
static ow_timer timers[TIMERS];
static ow_time model[TIMERS], now;
static unsigned seed;
static int fired_count;

static ow_time get_earliest_deadline(void) {
    ow_time first = OW_NEVER;
    for (int i = 0; i < TIMERS; i++)
        first = OW_MIN(first, model[i]);
    return first;
}

static void on_fire(ow_timer *timer);

static void change_random_timer(void) {
    int i = rand_r(&seed) % TIMERS, choice = rand_r(&seed) % 8;
    model[i] = choice < 2 ? OW_NEVER : now + 1 + rand_r(&seed) % 300;
    if (choice == 0)
        ow_timer_stop(&timers[i]);
    else
        ow_timer_start(&heap, &timers[i], model[i], on_fire);
}

static void on_fire(ow_timer *timer) {
    assert_true(model[timer - timers] <= now);
    assert_int_equal(model[timer - timers], get_earliest_deadline());
    model[timer - timers] = OW_NEVER;
    if (++fired_count % 2)
        change_random_timer();
}

static void timers_fire_in_order_however_they_are_moved_and_stopped(void **) {
    for (int i = 0; i < TIMERS; i++)
        model[i] = OW_NEVER;
    for (int step = 0; step < 30000; step++) {
        change_random_timer();
        if (rand_r(&seed) % 8 == 0) {
            now += rand_r(&seed) % 60;
            ow_timer_heap_run_expired(&heap, now);
            assert_true(get_earliest_deadline() > now);
        }
        assert_true(ow_timer_heap_get_next_deadline(&heap) <= get_earliest_deadline());
        assert_int_equal(ow_timer_get_deadline(&timers[step % TIMERS]), model[step % TIMERS]);
    }
    assert_true(fired_count > 5000);
}

static void only_no_timeout_and_overflowing_timeouts_never_expire(void **) {
    assert_int_equal(ow_time_after(7, 2), 7 + 2 * OW_MS);
    assert_int_equal(ow_time_after(7, -2), 7);
    assert_int_equal(ow_time_after(7, INT64_MIN), 7);
    assert_int_equal(ow_time_after(7, OW_NO_TIMEOUT), OW_NEVER);
    assert_int_equal(ow_time_after(7, INT64_MAX), OW_NEVER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_however_they_are_moved_and_stopped),
        cmocka_unit_test(only_no_timeout_and_overflowing_timeouts_never_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
