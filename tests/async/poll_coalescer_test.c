/* The minimum interval between a loop's polls, as a function of load and latency. */
#include "async/poll_coalescer.h"

#include "base/check.h"

#define MICROSECOND (OW_MS / 1000)

/* Returns the interval after a second in which `per_second` requests each took `duration`. */
static ow_time measure_interval(ow_poll_coalescer *coalescer, int per_second, ow_time duration) {
    (void)ow_poll_coalescer_get_interval(coalescer, 1000 * OW_MS);
    for (int i = 0; i < per_second; i++)
        ow_poll_coalescer_record_latency(coalescer, duration);
    return ow_poll_coalescer_get_interval(coalescer, 2000 * OW_MS);
}

static void the_interval_is_one_percent_of_the_latency_under_load(void **) {
    assert_int_equal(
        measure_interval(&(ow_poll_coalescer){.max_interval = OW_MS}, 50000, 20 * OW_MS),
        200 * MICROSECOND);
}

static void the_setting_bounds_the_interval(void **) {
    assert_int_equal(
        measure_interval(&(ow_poll_coalescer){.max_interval = OW_MS / 4}, 50000, 900 * OW_MS),
        OW_MS / 4);
    assert_int_equal(measure_interval(&(ow_poll_coalescer){.max_interval = 0}, 50000, 900 * OW_MS),
                     0);
}

static void fast_requests_and_low_loads_get_a_zero_interval(void **) {
    assert_int_equal(
        measure_interval(&(ow_poll_coalescer){.max_interval = OW_MS}, 500000, 2 * OW_MS), 0);
    assert_int_equal(
        measure_interval(&(ow_poll_coalescer){.max_interval = OW_MS}, 1000, 20 * OW_MS), 0);
}

static void one_fast_request_resets_the_interval_immediately(void **) {
    ow_poll_coalescer coalescer = {.max_interval = OW_MS};
    assert_true(measure_interval(&coalescer, 50000, 20 * OW_MS) > 0);
    ow_poll_coalescer_record_latency(&coalescer, OW_MS);
    assert_int_equal(ow_poll_coalescer_get_interval(&coalescer, 2001 * OW_MS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_one_percent_of_the_latency_under_load),
        cmocka_unit_test(the_setting_bounds_the_interval),
        cmocka_unit_test(fast_requests_and_low_loads_get_a_zero_interval),
        cmocka_unit_test(one_fast_request_resets_the_interval_immediately),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
