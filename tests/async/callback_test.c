/* Begin/End, completed events and await: each on every kind of future, and wrapping the others. */
/* wrap: ow_log_write */
#include "async/pool_fixture.h"
#include "support/app_check.h"

#include <pthread.h>

static ow_future *start_delay(ow_status status) {
    return status ? ow_timeout(ow_delay(OW_NO_TIMEOUT), 1) : ow_delay(1);
}

static ow_future *start_task(ow_status status) {
    return spawn_script(1, status);
}

static ow_status return_status(void *status) {
    return *(ow_status *)status;
}

static ow_future *start_pool_job(ow_status status) {
    return ow_blocking(return_status, &status);
}

typedef struct {
    ow_promise promise;
    ow_status status;
} promise_outcome;

static ow_status settle_promise(void *arg) {
    const promise_outcome *outcome = arg;
    return outcome->status ? ow_promise_reject(outcome->promise, outcome->status)
                           : ow_promise_resolve(outcome->promise, NULL, NULL);
}

static ow_future *start_promise(ow_status status) {
    promise_outcome outcome = {.status = status};
    ow_future *future = ow_promise_new(&outcome.promise, "pledge");
    ow_blocking(settle_promise, &outcome);
    return future;
}

static ow_upstream *upstream;

static ow_future *start_http_call(ow_status status) {
    return ow_call(upstream, status ? "/failing" : "/working");
}

static ow_future *make_settled_future(ow_status status) {
    ow_future *future = start_task(status);
    CHECK_OK(ow_await_settled(future));
    return future;
}

/* Each wrapper consumes a future and returns another with the same status, so wrappers nest. */
static pthread_t loop_thread;

static ow_status forward_result(ow_future *future, void *promise) {
    CHECK(pthread_equal(pthread_self(), loop_thread) && ow_settled(future));
    return settle_promise(&(promise_outcome){*(ow_promise *)promise, ow_end(future)});
}

static ow_future *wrap_with_begin_end(ow_future *future) {
    ow_promise *promise = ow_alloc(1, sizeof *promise);
    CHECK(ow_begin(future, forward_result, promise) == future);
    return ow_promise_new(promise, "begun");
}

static ow_future *wrap_with_event(ow_future *future) {
    ow_promise *promise = ow_alloc(1, sizeof *promise);
    ow_event *completed = ow_event_new();
    ow_event_subscribe(completed, forward_result, promise);
    CHECK(ow_event_start(completed, future) == future);
    return ow_promise_new(promise, "raised");
}

static ow_status await_future(void *future) {
    return ow_await(*(ow_future **)future);
}

static ow_future *wrap_with_task(ow_future *future) {
    return ow_spawn_sized(await_future, (void *)&future, sizeof(ow_future *), "await_future");
}

static void declare_upstream(ow_app *app) {
    upstream = ow_app_upstream(app, "service");
    ow_test_reply(upstream, "/working", .delay_ms = 1);
    ow_test_reply(upstream, "/failing", .delay_ms = 1, .failure = OW_TIMEOUT);
}

APP_TEST(every_async_style_consumes_every_kind_of_future_and_wraps_every_other_style,
         declare_upstream) {
    ow_future *(*const factories[])(ow_status) = {start_delay,     start_task,
                                                  start_pool_job,  start_promise,
                                                  start_http_call, make_settled_future};
    ow_future *(*const wrappers[])(ow_future *) = {wrap_with_begin_end, wrap_with_event,
                                                   wrap_with_task};
    loop_thread = pthread_self();
    for (size_t kind = 0; kind < OW_ARRAY_SIZE(factories); kind++) {
        for (size_t inner = 0; inner < OW_ARRAY_SIZE(wrappers); inner++) {
            for (size_t outer = 0; outer < OW_ARRAY_SIZE(wrappers); outer++) {
                CHECK_OK(ow_await(wrappers[outer](wrappers[inner](factories[kind](OW_OK)))));
                CHECK_STATUS(
                    ow_await(wrappers[outer](wrappers[inner](factories[kind](OW_TIMEOUT)))),
                    OW_TIMEOUT);
            }
        }
    }
}

static ow_status record_state(ow_future *, void *text) {
    record_event(text);
    return OW_OK;
}

TASK_TEST(a_callback_runs_once_and_only_after_the_registering_task_suspends) {
    ow_begin(make_settled_future(OW_OK), record_state, "called");
    record_event("begun ");
    CHECK_OK(ow_sleep(10));
    CHECK_TEXT(event_log, "begun called");
}

TASK_TEST(a_callback_runs_when_only_its_future_is_cancelled) {
    ow_cancel(ow_begin(ow_delay(OW_NO_TIMEOUT), record_state, "called"));
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(event_log, "called");
}

static ow_status double_number(void *number) {
    *(int *)number *= 2;
    return OW_OK;
}

TASK_TEST(with_no_callback_end_waits_and_returns_the_out_values) {
    int number = 21;
    CHECK_OK(ow_end_into(ow_begin(ow_blocking(double_number, &number), NULL, NULL), &number));
    CHECK_OK(ow_end_into(ow_spawn(double_number, &number), &number));
    CHECK_INT(number, 84);
}

TASK_TEST(end_returns_the_error_even_of_an_optional_future) {
    task_script out = {0};
    CHECK_STATUS(ow_end_into(ow_optional(spawn_script(1, OW_NOT_FOUND), 9), &out), OW_NOT_FOUND);
    CHECK_TEXT(ow_error(), "task run_script: as planned");
    CHECK_INT(out.ms, 0);
}

static ow_status wait_and_fail(ow_future *, void *) {
    CHECK_INT(ow_time_left_ms(), 99);
    OW_TRY(ow_sleep(5));
    return ow_fail(OW_NOT_FOUND, "from the callback");
}

static ow_status begin_a_failure(void *) {
    ow_begin(ow_delay(1), wait_and_fail, NULL);
    return sleep_for_ever(NULL);
}

TASK_TEST(a_callback_may_wait_and_its_failure_fails_the_scope_that_began_it) {
    CHECK_STATUS(ow_within(100, begin_a_failure, NULL), OW_NOT_FOUND);
    CHECK_TEXT(ow_error(), "from the callback");
    CHECK_TIME(6);
}

static ow_status begin_and_return(void *future) {
    ow_begin(future, record_state, "called");
    return OW_OK;
}

static ow_status begin_and_sleep(void *future) {
    OW_TRY(begin_and_return(future));
    return sleep_for_ever(NULL);
}

TASK_TEST(callbacks_of_a_scope_that_has_ended_or_was_cancelled_do_not_run) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, begin_and_return, ow_delay(5)));
    CHECK_STATUS(ow_within(1, begin_and_sleep, ow_delay(5)), OW_TIMEOUT);
    CHECK_OK(ow_sleep(10));
    CHECK_TEXT(event_log, "");
}

TASK_TEST(a_callback_that_is_runnable_runs_before_its_scope_succeeds) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, begin_and_return, make_settled_future(OW_OK)));
    CHECK_TEXT(event_log, "called");
}

static ow_status wait_past_scope_end(ow_future *future, void *text) {
    CHECK_STATUS(sleep_for_ever(NULL), OW_CANCELLED);
    return record_state(future, text);
}

static ow_status leave_a_callback_waiting(void *) {
    ow_begin(ow_delay(1), wait_past_scope_end, ow_format("still there"));
    return ow_sleep(5);
}

TASK_TEST(a_waiting_callback_keeps_its_scopes_memory) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, leave_a_callback_waiting, NULL));
    CHECK_OK(ow_sleep(1));
    CHECK_TEXT(event_log, "still there");
}

static ow_status publish_a_delay(void *out_future) {
    *(ow_future **)out_future = ow_delay(5);
    return sleep_for_ever(NULL);
}

static ow_future *short_lived;

static ow_status publish_within(void *) {
    return ow_within(OW_NO_TIMEOUT, publish_a_delay, (void *)&short_lived);
}

TASK_TEST_WITH(a_future_that_may_be_freed_first_is_rejected, OW_MISUSE, .virtual_time = true) {
    ow_spawn(publish_within, &no_argument);
    CHECK_OK(ow_sleep(1));
    ow_begin(short_lived, record_state, "called");
    CHECK_CONTAINS(ow_error(), "ow_begin needs a future of the current scope");
}

TASK_TEST(handlers_run_in_order_for_each_operation_started) {
    ow_event *completed = ow_event_new();
    ow_event_subscribe(completed, record_state, "a");
    ow_event_subscribe(completed, record_state, "b");
    ow_event_start(completed, ow_delay(1));
    ow_event_start(completed, spawn_script(2, OW_FAILED));
    ow_event_start(ow_event_new(), ow_delay(1));
    CHECK_OK(ow_sleep(5));
    CHECK_TEXT(event_log, "abab");
}

static ow_status end_future(ow_future *future, void *) {
    return ow_end(future);
}

TASK_TEST_WITH(a_handler_that_fails_stops_the_rest, OW_NOT_FOUND, .virtual_time = true) {
    ow_event *completed = ow_event_new();
    ow_event_subscribe(completed, record_state, "first");
    ow_event_subscribe(completed, end_future, NULL);
    ow_event_subscribe(completed, record_state, "last");
    ow_event_start(completed, spawn_script(1, OW_NOT_FOUND));
    CHECK_STATUS(sleep_for_ever(NULL), OW_NOT_FOUND);
    CHECK_TEXT(event_log, "first");
}

static ow_status subscribe_handler(void *event) {
    ow_event_subscribe(event, record_state, NULL);
    return OW_OK;
}

TASK_TEST(a_shorter_lived_scope_cannot_subscribe) {
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, subscribe_handler, ow_event_new()), OW_MISUSE);
    CHECK_CONTAINS(ow_error(), "the scope that created the event");
}

TASK_TEST(a_null_future_propagates) {
    ow_event_subscribe(NULL, record_state, NULL);
    CHECK_STATUS(ow_end(ow_event_start(NULL, ow_begin(NULL, record_state, NULL))), OW_NO_MEMORY);
}

static ow_status begin_with_a_local(void *) {
    char local[8] = "local";
    return ow_await(ow_begin(ow_delay(1), record_state, local));
}

static ow_status subscribe_with_a_local(void *) {
    char local[8] = "local";
    ow_event_subscribe(ow_event_new(), record_state, local);
    return OW_OK;
}

static void a_debug_build_rejects_state_on_the_stack(void **) {
#ifdef NDEBUG
    skip();
#endif
    assert_run(OW_MISUSE, begin_with_a_local, NULL);
    assert_run(OW_MISUSE, subscribe_with_a_local, NULL);
    assert_contains(captured_log, "a callback's state points into its caller's stack");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_async_style_consumes_every_kind_of_future_and_wraps_every_other_style),
        TEST(a_callback_runs_once_and_only_after_the_registering_task_suspends),
        TEST(a_callback_runs_when_only_its_future_is_cancelled),
        TEST(with_no_callback_end_waits_and_returns_the_out_values),
        TEST(end_returns_the_error_even_of_an_optional_future),
        TEST(a_callback_may_wait_and_its_failure_fails_the_scope_that_began_it),
        TEST(a_callback_that_is_runnable_runs_before_its_scope_succeeds),
        TEST(callbacks_of_a_scope_that_has_ended_or_was_cancelled_do_not_run),
        TEST(a_waiting_callback_keeps_its_scopes_memory),
        TEST(a_future_that_may_be_freed_first_is_rejected),
        TEST(handlers_run_in_order_for_each_operation_started),
        TEST(a_handler_that_fails_stops_the_rest),
        TEST(a_shorter_lived_scope_cannot_subscribe),
        TEST(a_null_future_propagates),
        TEST(a_debug_build_rejects_state_on_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
