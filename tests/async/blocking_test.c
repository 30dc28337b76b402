/* Thread pool jobs: the calls that they may make, and the lifetime of their memory. */
/* wrap: ow_log_write */
#include "async/pool_fixture.h"

#include <outwait/json.h>
#include <outwait/sync.h>

#include <pthread.h>
#include <signal.h>

typedef struct {
    int number;
    const char *text;
    ow_json *json;
    pthread_t thread;
} format_job;

static ow_status format_number(void *arg) {
    format_job *job = arg;
    job->thread = pthread_self();
    job->text = ow_format("%s %d", job->text, job->number);
    job->json = ow_json_push(ow_json_array(), ow_json_int(job->number));
    return job->number < 0 ? ow_fail(OW_BAD_INPUT, "%d is negative", job->number) : OW_OK;
}

TASK_TEST(a_job_runs_on_another_thread_on_a_copy_of_its_struct) {
    format_job job = {7, ow_format("number")}, out = {0};
    ow_future *future = ow_blocking(format_number, &job);
    job.number = 8;
    CHECK_OK(ow_await_into(future, &out));
    CHECK_TEXT(out.text, "number 7");
    CHECK_TEXT(job.text, "number");
    CHECK(!pthread_equal(out.thread, pthread_self()));
}

TASK_TEST(the_caller_may_modify_values_that_a_job_allocated) {
    format_job job = {0, ""};
    CHECK_OK(ow_await_into(ow_blocking(format_number, &job), &job));
    for (int i = 1; i < 10; i++)
        ow_json_push(job.json, ow_json_int(i));
    CHECK_TEXT(ow_json_write(job.json).data, "[0,1,2,3,4,5,6,7,8,9]");
}

TASK_TEST(a_failure_keeps_its_detail_and_copies_nothing_out) {
    format_job job = {-1, ""};
    CHECK_STATUS(ow_await_into(ow_blocking(format_number, &job), &job), OW_BAD_INPUT);
    CHECK_TEXT(ow_error(), "pool job format_number: -1 is negative");
    CHECK(!job.json);
}

static ow_status defer_event(void *) {
    return ow_defer(record_event, "cleaned");
}

static ow_status await_a_cleanup(void *) {
    OW_TRY(ow_await(ow_blocking(defer_event, &no_argument)));
    record_event("returned ");
    return OW_OK;
}

TASK_TEST(a_jobs_cleanups_wait_for_its_callers_scope) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, await_a_cleanup, NULL));
    CHECK_TEXT(event_log, "returned cleaned");
}

typedef struct {
    ow_json *json;
    ow_future *future;
    ow_mutex *mutex;
} caller_values;

static ow_status change_json(void *arg) {
    ow_json_push(((caller_values *)arg)->json, NULL);
    return OW_OK;
}

static ow_status start_a_future(void *) {
    CHECK(!ow_delay(1));
    return OW_OK;
}

static ow_status await_a_future(void *arg) {
    return ow_await(((caller_values *)arg)->future);
}

static ow_status lock_a_mutex(void *arg) {
    return ow_lock(((caller_values *)arg)->mutex);
}

static void check_misuse(ow_task_fn *fn, const char *expected_error) {
    caller_values values = {ow_json_array(), ow_delay(OW_NO_TIMEOUT), ow_mutex_new()};
    CHECK_STATUS(ow_await(ow_blocking(fn, &values)), OW_MISUSE);
    CHECK_CONTAINS(ow_error(), expected_error);
}

TASK_TEST(a_job_may_not_change_its_callers_values_nor_start_nor_await_a_future) {
    check_misuse(change_json, "ow_json_push may only change a value of the current scope");
    check_misuse(start_a_future, "ow_delay cannot start a future on the thread pool");
    check_misuse(await_a_future, "a thread pool job cannot await a future");
    check_misuse(lock_a_mutex, "a thread pool job cannot await a future");
}

static ow_status run_past_cancellation(void *arg) {
    CHECK_OK(ow_cancelled());
    OW_TRY(block_until_released(NULL));
    CHECK_STATUS(ow_cancelled(), OW_CANCELLED);
    CHECK_INT(ow_time_left_ms(), 0);
    record_event(ow_format("%s ", ((format_job *)arg)->text));
    return ow_defer(record_event, "job's ");
}

static ow_status cancel_running_job(void *) {
    OW_TRY(ow_defer(record_event, "caller's"));
    ow_future *job = wait_until_started(
        ow_blocking(run_past_cancellation, &((format_job){.text = ow_format("read")})));
    ow_cancel(job);
    CHECK_STATUS(ow_result_status(job), OW_CANCELLED);
    return OW_OK;
}

static ow_status outlive_a_scope(void *) {
    OW_TRY(ow_within(OW_NO_TIMEOUT, cancel_running_job, NULL));
    record_event("ended ");
    sem_post(&job_released);
    return OW_OK;
}

static void a_cancelled_job_settles_at_once_and_keeps_the_memory_until_it_returns(void **) {
    assert_run(OW_OK, outlive_a_scope, NULL);
    assert_string_equal(event_log, "ended read job's caller's");
}

TASK_TEST(a_deadline_does_not_wait_for_a_job_and_names_it) {
    CHECK_STATUS(ow_await(ow_timeout(occupy_thread(), 5)), OW_TIMEOUT);
    CHECK_CONTAINS(ow_error(), "pool job block_until_released");
    sem_post(&job_released);
}

static ow_status check_clock(void *) {
    CHECK(ow_now_ms() >= 10000 && ow_now_ms() < 45000);
    CHECK(ow_time_left_ms() > 0 && ow_time_left_ms() <= 35000);
    return OW_OK;
}

TASK_TEST(virtual_time_waits_for_a_job_which_shares_its_clock_and_then_jumps_again) {
    CHECK_OK(ow_sleep(10000));
    CHECK_OK(ow_await(ow_blocking(check_clock, &no_argument)));
    CHECK_OK(ow_sleep(ow_time_left_ms() - 1000));
}

static ow_status check_signals(void *) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGTERM));
    return OW_OK;
}

TASK_TEST(a_program_that_a_job_starts_can_be_terminated) {
    CHECK_OK(ow_await(ow_blocking(check_signals, &no_argument)));
}

TASK_TEST_WITH(a_job_with_no_function_is_a_misuse, OW_MISUSE, .virtual_time = true) {
    CHECK_STATUS(ow_result_status(ow_blocking(NULL, &no_argument)), OW_MISUSE);
    CHECK_STATUS(ow_result_status(ow_blocking(count_run, &no_argument)), OW_MISUSE);
    CHECK_INT(run_count, 0);
}

static ow_status pass_stack_pointer(void *) {
    char local[8] = "local";
    return ow_await(ow_blocking(count_run, &((format_job){.text = local})));
}

static void a_debug_build_rejects_a_pointer_into_the_stack(void **) {
#ifdef NDEBUG
    skip();
#endif
    assert_run(OW_MISUSE, pass_stack_pointer, NULL);
    assert_int_equal(run_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_job_runs_on_another_thread_on_a_copy_of_its_struct),
        POOL_TEST(the_caller_may_modify_values_that_a_job_allocated),
        POOL_TEST(a_failure_keeps_its_detail_and_copies_nothing_out),
        POOL_TEST(a_jobs_cleanups_wait_for_its_callers_scope),
        POOL_TEST(a_job_may_not_change_its_callers_values_nor_start_nor_await_a_future),
        POOL_TEST(a_cancelled_job_settles_at_once_and_keeps_the_memory_until_it_returns),
        POOL_TEST(a_deadline_does_not_wait_for_a_job_and_names_it),
        POOL_TEST(virtual_time_waits_for_a_job_which_shares_its_clock_and_then_jumps_again),
        POOL_TEST(a_program_that_a_job_starts_can_be_terminated),
        POOL_TEST(a_job_with_no_function_is_a_misuse),
        POOL_TEST(a_debug_build_rejects_a_pointer_into_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
