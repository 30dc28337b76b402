/* Calling ow_pair_sync from the pair's loop, plain threads, the thread pool and another loop. */
#include "web/pair_fixture.h"

#include <pthread.h>

enum { THREAD_COUNT = 4, ITERATION_COUNT = 200 };

static ow_request *request;
static ow_pair_handle handle;
static pthread_t loop_thread;
static int sync_count; /* not atomic: only the loop's thread may change it */

static ow_status publish_handle(ow_request *req) {
    request = req;
    handle = ow_pair_handle_of(req);
    loop_thread = pthread_self();
    sync_count = 0;
    return ow_pair_increment(req, 1);
}

static ow_future *start_waiting_pair(void) {
    request = NULL;
    ow_future *response = start_pair(publish_handle, NULL);
    while (!request)
        CHECK_OK(ow_sleep(1));
    return response;
}

static ow_status count_sync(ow_request *req, void *should_decrement) {
    CHECK(req == request && pthread_equal(pthread_self(), loop_thread));
    sync_count++;
    return ow_pair_decrement(req, should_decrement != NULL);
}

static ow_status sync_and_decrement(void *) {
    return ow_pair_sync(handle, count_sync, &sync_count);
}

typedef struct {
    void *(*body)(void *);
    size_t count;
} thread_group;

static ow_status run_threads(void *arg) {
    const thread_group *self = arg;
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < self->count; i++)
        CHECK_INT(pthread_create(&threads[i], NULL, self->body, NULL), 0);
    for (size_t i = 0; i < self->count; i++)
        pthread_join(threads[i], NULL);
    return OW_OK;
}

/* The thread pool joins the threads, so that the loop keeps running. */
static ow_future *run_on_threads(size_t count, void *(*body)(void *)) {
    return ow_blocking(run_threads, (&(thread_group){body, count}));
}

static void *sync_repeatedly(void *) {
    for (int i = 0; i < ITERATION_COUNT; i++)
        CHECK_OK(ow_pair_sync(handle, count_sync, NULL));
    return NULL;
}

APP_TEST(functions_from_many_threads_run_on_the_loop_one_at_a_time, declare_pair) {
    ow_future *response = start_waiting_pair();
    await_success(run_on_threads(THREAD_COUNT, sync_repeatedly));
    CHECK_INT(sync_count, THREAD_COUNT * ITERATION_COUNT);
    await_success(ow_blocking(sync_and_decrement, &(int){0}));
    CHECK_CODE(await_success(response), 204);
}

APP_TEST(on_its_own_loop_sync_runs_at_once_and_only_until_the_pair_has_finished, declare_pair) {
    ow_future *response = start_waiting_pair();
    CHECK_OK(sync_and_decrement(NULL));
    CHECK_INT(sync_count, 1);
    CHECK_INT(pair.completed_count, 0);
    CHECK_STATUS(sync_and_decrement(NULL), OW_TOO_LATE);
    CHECK_CODE(await_success(response), 204);
    CHECK_STATUS(ow_pair_sync((ow_pair_handle){0}, count_sync, NULL), OW_TOO_LATE);
    CHECK_INT(sync_count, 1);
}

static ow_status sleep_and_count_sync(ow_request *req, void *) {
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    return count_sync(req, &sync_count);
}

static ow_status sync_slowly(void *) {
    return ow_pair_sync(handle, sleep_and_count_sync, NULL);
}

static void *sync_from_another_loop(void *) {
    CHECK_OK(ow_run(sync_slowly, NULL, .virtual_time = true));
    return NULL;
}

APP_TEST(on_another_loop_sync_suspends_and_virtual_time_waits_for_it, declare_pair) {
    ow_future *response = start_waiting_pair();
    await_success(run_on_threads(1, sync_from_another_loop));
    CHECK_CODE(await_success(response), 204);
    CHECK_INT(sync_count, 1);
}

static ow_status expire_soon(ow_request *req, void *) {
    ow_set_timeout(req, 3);
    return OW_OK;
}

static void *sync_until_too_late(void *) {
    ow_status status = OW_OK;
    for (int i = 0; i < 10000000 && status == OW_OK; i++)
        status = ow_pair_sync(handle, count_sync, NULL);
    CHECK_STATUS(status, OW_TOO_LATE);
    return NULL;
}

APP_TEST(threads_that_race_a_timeout_or_a_client_disconnect_are_rejected, declare_pair) {
    for (int iteration = 0; iteration < 20; iteration++) {
        ow_future *response = start_waiting_pair(),
                  *threads = run_on_threads(THREAD_COUNT, sync_until_too_late);
        if (iteration % 2)
            ow_timeout(response, 2);
        else
            (void)ow_pair_sync(handle, expire_soon, NULL);
        CHECK_OK(ow_await_settled(response, threads));
        CHECK_INT(ow_result_code(response), iteration % 2 ? 0 : 504);
        CHECK_INT(pair.completed_count, 0);
    }
}

static ow_status fail_not_found(ow_request *, void *) {
    return ow_fail(OW_NOT_FOUND, "refused in sync");
}

static ow_status try_to_wait(ow_request *, void *) {
    return ow_sleep(1);
}

APP_TEST(a_synced_function_that_fails_or_waits_fails_the_request, declare_pair) {
    ow_future *response = start_waiting_pair();
    CHECK_STATUS(ow_pair_sync(handle, fail_not_found, NULL), OW_NOT_FOUND);
    CHECK_STATUS(sync_and_decrement(NULL), OW_TOO_LATE);
    CHECK_CODE(await_success(response), 404);
    CHECK_TEXT(pair.detail, "refused in sync");
    response = start_waiting_pair();
    CHECK_STATUS(ow_pair_sync(handle, try_to_wait, NULL), OW_MISUSE);
    CHECK_CODE(await_success(response), 500);
}

static void *call_pair_functions(void *) {
    CHECK_STATUS(ow_pair_decrement(request, 1), OW_MISUSE);
    CHECK_STATUS(ow_pair_finish(request), OW_MISUSE);
    CHECK_STATUS(ow_pair_set_int(request, "n", 1), OW_MISUSE);
    CHECK(!ow_pair_handle_of(request).generation);
    return NULL;
}

static ow_status decrement_on_the_pool(void *) {
    return ow_pair_decrement(request, 1);
}

APP_TEST(any_other_call_from_a_thread_is_a_misuse_that_changes_nothing, declare_pair) {
    ow_future *response = start_waiting_pair();
    await_success(run_on_threads(1, call_pair_functions));
    ow_future *job = ow_blocking(decrement_on_the_pool, &(int){0});
    CHECK_STATUS(ow_await(job), OW_MISUSE);
    CHECK_CONTAINS(ow_result_error(job), "ow_pair_decrement was called from outside its request");
    CHECK_OK(sync_and_decrement(NULL));
    CHECK_CODE(await_success(response), 204);
    await_success(run_on_threads(1, call_pair_functions)); /* the request has been freed */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_from_many_threads_run_on_the_loop_one_at_a_time),
        cmocka_unit_test(on_its_own_loop_sync_runs_at_once_and_only_until_the_pair_has_finished),
        cmocka_unit_test(on_another_loop_sync_suspends_and_virtual_time_waits_for_it),
        cmocka_unit_test(threads_that_race_a_timeout_or_a_client_disconnect_are_rejected),
        cmocka_unit_test(a_synced_function_that_fails_or_waits_fails_the_request),
        cmocka_unit_test(any_other_call_from_a_thread_is_a_misuse_that_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
