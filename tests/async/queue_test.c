/* The thread pool's threads and its bounded queue. */
/* wrap: ow_log_write pthread_create */
#include "async/pool_fixture.h"

#include "async/blocking.h"

#include <errno.h>
#include <unistd.h>

static bool fail_thread_creation;

int __real_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg);

int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg) {
    return fail_thread_creation ? EAGAIN : __real_pthread_create(id, attributes, run, arg);
}

#define QUEUE_TEST(name, threads, queue)                                                           \
    TASK_TEST_WITH(name, OW_OK, .pool_threads = (threads), .pool_queue = (queue))

static ow_status record_number(void *number) {
    APPEND(event_log, "%d", *(int *)number);
    return OW_OK;
}

QUEUE_TEST(jobs_queue_in_order_and_a_full_queue_rejects_a_new_job, 1, 3) {
    occupy_thread();
    ow_future *jobs[4];
    for (int i = 0; i < 4; i++)
        jobs[i] = ow_blocking(record_number, &i);
    CHECK_STATUS(ow_result_status(jobs[3]), OW_BUSY);
    CHECK_CONTAINS(ow_result_error(jobs[3]), "the queue is full");
    sem_post(&job_released);
    CHECK_OK(ow_await_all_of(jobs, 3));
    CHECK_TEXT(event_log, "012");
}

QUEUE_TEST(all_threads_run_concurrently_and_no_more_start, 3, 1) {
    ow_future *jobs[] = {occupy_thread(), occupy_thread(), occupy_thread(),
                         ow_blocking(count_run, &no_argument)};
    CHECK_INT(ow_current.loop->thread_pools->user.thread_count, 3);
    CHECK_INT(run_count, 0);
    for (int i = 0; i < 3; i++)
        sem_post(&job_released);
    CHECK_OK(ow_await_all_of(jobs, 4));
}

QUEUE_TEST(a_job_cancelled_in_the_queue_never_runs_and_frees_its_slot, 1, 1) {
    occupy_thread();
    ow_cancel(ow_blocking(count_run, &no_argument));
    ow_future *next = ow_blocking(count_run, &no_argument);
    sem_post(&job_released);
    CHECK_OK(ow_await(next));
    CHECK_INT(run_count, 1);
}

/* Blocks the loop, so that no deadline timer fires until the pool has drained its queue. */
static void stall_until_the_pool_is_empty(void) {
    ow_thread_pool *threads = &ow_current.loop->thread_pools->user;
    for (bool busy = true; busy; usleep(1000)) {
        pthread_mutex_lock(&threads->lock);
        busy = threads->outstanding > 0;
        pthread_mutex_unlock(&threads->lock);
    }
}

static ow_status queue_and_stall(void *) {
    ow_future *late = ow_blocking(count_run, &no_argument);
    usleep(30000);
    sem_post(&job_released);
    stall_until_the_pool_is_empty();
    CHECK_INT(run_count, 0);
    return ow_await(late);
}

TASK_TEST_WITH(a_job_past_its_deadline_never_runs_even_before_its_timer_fires, OW_OK,
               .virtual_time = true, .pool_threads = 1) {
    occupy_thread();
    CHECK_STATUS(ow_within(20, queue_and_stall, NULL), OW_TIMEOUT);
}

static ow_status stop_early(void *) {
    while (!ow_cancelled())
        usleep(1000);
    return OW_OK;
}

static ow_status start_and_stall(void *) {
    ow_future *job = ow_blocking(stop_early, &no_argument);
    stall_until_the_pool_is_empty();
    ow_status status = ow_await(job);
    CHECK_STATUS(ow_result_status(job), OW_TIMEOUT);
    return status;
}

TASK_TEST(a_job_that_stops_early_for_its_deadline_times_out) {
    CHECK_STATUS(ow_within(50, start_and_stall, NULL), OW_TIMEOUT);
}

static ow_status fill_the_pool(void *) {
    ow_future *running = occupy_thread();
    return ow_await_all(running, ow_blocking(count_run, &no_argument));
}

static void fill_pool_from_another_scope(void) {
    CHECK_OK(ow_background(fill_the_pool, &no_argument));
    CHECK_OK(ow_sleep(1));
}

TASK_TEST_WITH(a_first_job_is_rejected_when_other_scopes_have_filled_the_queue, OW_OK,
               .virtual_time = true, .pool_threads = 1, .pool_queue = 1) {
    fill_pool_from_another_scope();
    CHECK_STATUS(ow_await(ow_blocking(count_run, &no_argument)), OW_BUSY);
    sem_post(&job_released);
}

TASK_TEST_WITH(an_admitted_scope_may_exceed_the_queue_limit_by_one_job, OW_OK, .virtual_time = true,
               .pool_threads = 1, .pool_queue = 1) {
    CHECK_OK(ow_await(ow_blocking(count_run, &no_argument)));
    fill_pool_from_another_scope();
    ow_future *resumed = ow_blocking(count_run, &no_argument);
    CHECK_STATUS(ow_await(ow_blocking(count_run, &no_argument)), OW_BUSY);
    sem_post(&job_released);
    CHECK_OK(ow_await(resumed));
}

TASK_TEST_WITH(user_jobs_do_not_starve_the_file_pool, OW_OK, .virtual_time = true,
               .pool_threads = 1, .pool_queue = 1) {
    fill_pool_from_another_scope();
    int number = 5;
    CHECK_OK(ow_run_on_file_pool(record_number, &number, sizeof number, "record_number"));
    CHECK_TEXT(event_log, "5");
    sem_post(&job_released);
}

QUEUE_TEST(if_thread_creation_fails_a_job_is_rejected_or_waits_for_an_existing_thread, 2, 1) {
    fail_thread_creation = true;
    CHECK_STATUS(ow_await(ow_blocking(count_run, &no_argument)), OW_BUSY);
    fail_thread_creation = false;
    occupy_thread();
    fail_thread_creation = true;
    ow_future *queued = ow_blocking(count_run, &no_argument);
    fail_thread_creation = false;
    sem_post(&job_released);
    CHECK_OK(ow_await(queued));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(jobs_queue_in_order_and_a_full_queue_rejects_a_new_job),
        POOL_TEST(all_threads_run_concurrently_and_no_more_start),
        POOL_TEST(a_job_cancelled_in_the_queue_never_runs_and_frees_its_slot),
        POOL_TEST(a_job_past_its_deadline_never_runs_even_before_its_timer_fires),
        POOL_TEST(a_first_job_is_rejected_when_other_scopes_have_filled_the_queue),
        POOL_TEST(an_admitted_scope_may_exceed_the_queue_limit_by_one_job),
        POOL_TEST(user_jobs_do_not_starve_the_file_pool),
        POOL_TEST(a_job_that_stops_early_for_its_deadline_times_out),
        POOL_TEST(if_thread_creation_fails_a_job_is_rejected_or_waits_for_an_existing_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
