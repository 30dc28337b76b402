/* Admission control, on virtual time, for a service whose requests only advance the clock. */
#include "base/memory/block.h"
#include "server/admission.h"
#include "support/task_check.h"

#include <stdlib.h>

#define US (OW_MS / 1000)
#define SECOND (1000 * OW_MS)

/* A route, its simulated load, and the results. */
typedef struct {
    ow_time start, interval; /* from the beginning of the run; between requests */
    int count;
    ow_time cpu_time, wait; /* cpu_time is spent after the wait, if there is one */
    bool bypasses_admission;

    ow_route_cost cost;
    ow_timer send_timer;
    int sent, served, rejected;
    ow_time max_served_latency, max_rejected_latency, last_rejected_at;
} route;

typedef struct {
    ow_exchange exchange;
    route *route;
    ow_timer wait_timer;
} request;

static ow_admission admission;
static ow_time started_at;

static ow_time get_age(const request *self) {
    return ow_clock_read() - self->exchange.arrived_at;
}

static void run_request(ow_loop_callback *callback) {
    request *self = OW_CONTAINER_OF(callback, request, exchange.callback);
    route *target = self->route;
    ow_current.loop->now += target->cpu_time;
    target->served++;
    target->max_served_latency = OW_MAX(target->max_served_latency, get_age(self));
    ow_route_cost_record(&target->cost, target->cpu_time);
    free(self);
}

static void on_wait_expired(ow_timer *timer) {
    ow_loop_queue_ready(&OW_CONTAINER_OF(timer, request, wait_timer)->exchange.callback,
                        run_request);
}

static void start_request(ow_loop_callback *callback) {
    request *self = OW_CONTAINER_OF(callback, request, exchange.callback);
    if (self->route->wait)
        ow_timer_start_at(&self->wait_timer, ow_clock_now() + self->route->wait, on_wait_expired);
    else
        run_request(callback);
}

static void reject_request(ow_exchange *exchange) {
    route *target = ((request *)exchange)->route;
    target->rejected++;
    target->max_rejected_latency =
        OW_MAX(target->max_rejected_latency, get_age((request *)exchange));
    target->last_rejected_at = ow_clock_now() - started_at;
    free(exchange);
}

static const ow_route_cost *get_route_cost(const ow_exchange *exchange) {
    route *target = ((const request *)exchange)->route;
    return target->bypasses_admission ? NULL : &target->cost;
}

/* Like a loop iteration, enqueues every request that has arrived since the previous call. */
static void send_due_requests(ow_timer *timer) {
    route *target = OW_CONTAINER_OF(timer, route, send_timer);
    for (; target->sent < target->count; target->sent++) {
        ow_time arrival = started_at + target->start + target->sent * target->interval;
        if (arrival > ow_clock_now()) {
            ow_timer_start_at(timer, arrival, send_due_requests);
            return;
        }
        request *self = malloc(sizeof *self);
        if (!self)
            abort();
        *self =
            (request){.exchange = {.scope.name = "GET /", .arrived_at = arrival}, .route = target};
        ow_admission_enqueue(&admission, &self->exchange, false);
    }
}

static void run_routes(int64_t target_delay_ms, route *routes, size_t count) {
    static const ow_service service = {
        .start = start_request, .get_cost = get_route_cost, .reject = reject_request};
    ow_admission_init(&admission, &service, target_delay_ms);
    started_at = ow_clock_read();
    for (size_t i = 0; i < count; i++)
        ow_timer_start_at(&routes[i].send_timer, started_at, send_due_requests);
    for (size_t i = 0; i < count; i++)
        while (routes[i].served + routes[i].rejected < routes[i].count && ow_sleep(10) == OW_OK)
            continue;
    ow_timer_stop(&admission.resume_timer);
}

#define RUN_ROUTES(routes) run_routes(100, routes, OW_ARRAY_SIZE(routes))
#define OVERLOAD                                                                                   \
    .interval = 400 * US, .count = 12500, .cpu_time = 2 * OW_MS /* 5 s at five times capacity */

TASK_TEST(overload_keeps_the_loop_busy_and_latency_bounded) {
    route routes[] = {{OVERLOAD}};
    RUN_ROUTES(routes);
    CHECK(routes[0].served >= 2500);
    CHECK(routes[0].max_served_latency < 150 * OW_MS);
    CHECK(routes[0].max_rejected_latency < 150 * OW_MS);
    CHECK(routes[0].last_rejected_at < 5 * SECOND + 110 * OW_MS);
    CHECK_INT(admission.shed_counts[OW_SHED_DELAY], routes[0].rejected);
}

TASK_TEST(work_that_follows_a_wait_is_counted_at_admission) {
    route routes[] = {{OVERLOAD, .wait = 50 * OW_MS, .cost = 2 * OW_MS}};
    RUN_ROUTES(routes);
    CHECK(routes[0].served >= 2450);
    CHECK(routes[0].max_served_latency < 350 * OW_MS);
    CHECK(routes[0].max_rejected_latency < 250 * OW_MS);
}

TASK_TEST(an_overloaded_route_does_not_get_a_low_cost_route_shed) {
    route routes[] = {{OVERLOAD},
                      {.start = SECOND, .interval = OW_MS, .count = 3000, .cpu_time = 5 * US}};
    RUN_ROUTES(routes);
    CHECK_INT(routes[1].rejected, 0);
    CHECK(routes[1].max_served_latency < 10 * OW_MS);
}

TASK_TEST(excess_low_cost_requests_are_shed_and_starve_no_high_cost_route) {
    route routes[] = {
        {.interval = 20 * US, .count = 150000, .cpu_time = 80 * US},
        {.interval = 100 * OW_MS, .count = 30, .cpu_time = 2 * OW_MS, .cost = 2 * OW_MS},
        {.interval = 100 * OW_MS, .count = 30, .cpu_time = 5 * US, .bypasses_admission = true}};
    RUN_ROUTES(routes);
    CHECK(routes[0].rejected > 100000);
    CHECK(routes[0].max_rejected_latency < 550 * OW_MS);
    CHECK(routes[1].served == 30 && routes[1].max_served_latency < 10 * OW_MS);
    CHECK(routes[2].served == 30 && routes[2].max_served_latency < 5 * OW_MS);
}

TASK_TEST(excess_health_checks_starve_no_route) {
    route routes[] = {
        {.interval = 40 * US, .count = 25000, .cpu_time = 50 * US, .bypasses_admission = true},
        {.interval = 100 * OW_MS, .count = 3, .cpu_time = 5 * US}};
    RUN_ROUTES(routes);
    CHECK(routes[1].served == 3 && routes[1].max_served_latency < 100 * OW_MS);
}

TASK_TEST(a_burst_that_drains_by_itself_is_not_shed) {
    route low_cost[] = {{.interval = 10 * US, .count = 15000, .cpu_time = 60 * US}};
    RUN_ROUTES(low_cost);
    CHECK_INT(low_cost[0].rejected, 0);
    route high_cost[] = {{.count = 300, .cpu_time = 2 * OW_MS}};
    RUN_ROUTES(high_cost);
    CHECK_INT(high_cost[0].rejected, 0);
}

TASK_TEST(a_burst_that_would_take_seconds_is_shed) {
    route routes[] = {{.count = 5000, .cpu_time = 2 * OW_MS}};
    RUN_ROUTES(routes);
    CHECK(routes[0].served >= 450 && routes[0].served <= 600);
    CHECK(routes[0].max_rejected_latency < 1200 * OW_MS);
}

TASK_TEST(a_stall_under_a_load_within_capacity_sheds_nothing) {
    route routes[] = {{.interval = 2857 * US, .count = 1500, .cpu_time = 2 * OW_MS},
                      {.start = SECOND, .count = 1, .cpu_time = 400 * OW_MS}};
    RUN_ROUTES(routes);
    CHECK_INT(routes[0].rejected, 0);
}

TASK_TEST(shedding_can_be_disabled) {
    route routes[] = {{OVERLOAD}};
    run_routes(OW_NO_TIMEOUT, routes, 1);
    CHECK_INT(routes[0].served, routes[0].count);
}

TASK_TEST(only_health_checks_are_admitted_under_memory_pressure) {
    size_t size = (size_t)8 << 20;
    ow_blocks_set_limit(size + size / 4);
    void *block = ow_block_alloc(&size);
    CHECK(block && !ow_block_alloc(&size));
    route routes[] = {{.count = 3}, {.count = 3, .bypasses_admission = true}};
    RUN_ROUTES(routes);
    CHECK(routes[0].rejected == 3 && routes[1].served == 3);
    CHECK_INT(admission.shed_counts[OW_SHED_MEMORY], 3);

    ow_block_release(block, size);
    route later[] = {{.count = 3}};
    RUN_ROUTES(later);
    CHECK_INT(later[0].served, 3);
    ow_blocks_set_limit(SIZE_MAX);
}

static void one_preemption_does_not_make_a_route_high_cost(void **) {
    ow_route_cost cost = 0;
    ow_route_cost_record(&cost, SECOND);
    assert_in_range(cost, 1, 99 * US);
    for (int i = 0; i < 50; i++)
        ow_route_cost_record(&cost, 2 * OW_MS);
    assert_in_range(cost, 1900 * US, 2 * OW_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overload_keeps_the_loop_busy_and_latency_bounded),
        cmocka_unit_test(work_that_follows_a_wait_is_counted_at_admission),
        cmocka_unit_test(an_overloaded_route_does_not_get_a_low_cost_route_shed),
        cmocka_unit_test(excess_low_cost_requests_are_shed_and_starve_no_high_cost_route),
        cmocka_unit_test(excess_health_checks_starve_no_route),
        cmocka_unit_test(a_burst_that_drains_by_itself_is_not_shed),
        cmocka_unit_test(a_burst_that_would_take_seconds_is_shed),
        cmocka_unit_test(a_stall_under_a_load_within_capacity_sheds_nothing),
        cmocka_unit_test(shedding_can_be_disabled),
        cmocka_unit_test(only_health_checks_are_admitted_under_memory_pressure),
        cmocka_unit_test(one_preemption_does_not_make_a_route_high_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
