/* Promises, settled on their loop and from other threads. */
/* wrap: ow_log_write */
#include "async/fixture.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

static ow_promise promise;
static pthread_t loop_thread;

static void release_on_the_loop(void *text) {
    CHECK(pthread_equal(pthread_self(), loop_thread));
    record_event(text);
}

static void *complete_twice(void *) {
    CHECK(ow_promise_wanted(promise));
    CHECK_OK(ow_promise_resolve(promise, "first", release_on_the_loop));
    CHECK(!ow_promise_wanted(promise));
    CHECK_STATUS(ow_promise_resolve(promise, "second", record_event), OW_TOO_LATE);
    CHECK_STATUS(ow_promise_reject(promise, OW_FAILED), OW_TOO_LATE);
    return NULL;
}

static ow_status await_a_thread(void *thread) {
    ow_future *future = ow_promise_new(&promise, "answer");
    pthread_create(thread, NULL, complete_twice, NULL);
    CHECK_OK(ow_await(future));
    CHECK_TEXT(ow_result_data(future), "first");
    CHECK_TEXT(event_log, "");
    return OW_OK;
}

static void only_the_first_completion_counts_and_the_loop_releases_it(void **) {
    pthread_t thread;
    loop_thread = pthread_self();
    assert_run(OW_OK, await_a_thread, &thread);
    pthread_join(thread, NULL);
    assert_string_equal(event_log, "first");
}

TASK_TEST(a_rejection_fails_the_future_by_name) {
    ow_future *future = ow_promise_new(&promise, "answer");
    CHECK_OK(ow_promise_reject(promise, OW_NOT_FOUND));
    CHECK_STATUS(ow_await(future), OW_NOT_FOUND);
    CHECK_TEXT(ow_error(), "promise answer: there is no such thing");
    future = ow_promise_new(&promise, NULL);
    CHECK_OK(ow_promise_reject(promise, OW_OK));
    CHECK_STATUS(ow_await(future), OW_FAILED);
}

TASK_TEST(a_stale_handle_never_reaches_the_next_user_of_its_slot) {
    ow_promise stale;
    CHECK_STATUS(ow_await(ow_timeout(ow_promise_new(&stale, "old"), 5)), OW_TIMEOUT);
    ow_promise_new(&promise, "new");
    CHECK_INT(promise.slot, stale.slot);
    CHECK_STATUS(ow_promise_resolve(stale, "late", record_event), OW_TOO_LATE);
    CHECK(!ow_promise_wanted((ow_promise){0}) && !ow_promise_wanted((ow_promise){1, UINT32_MAX}));
    CHECK(ow_promise_wanted(promise));
}

static ow_status abandon_promise(void *payload) {
    ow_promise_new(&promise, "abandoned");
    return payload ? ow_promise_resolve(promise, payload, record_event) : OW_OK;
}

static void a_handle_is_safe_after_its_loop_is_freed(void **) {
    assert_run(OW_OK, abandon_promise, NULL);
    assert_false(ow_promise_wanted(promise));
    assert_int_equal(ow_promise_resolve(promise, "late", record_event), OW_TOO_LATE);
    assert_string_equal(event_log, "");
}

static void a_payload_in_transit_to_a_scope_that_ends_is_released(void **) {
    assert_run(OW_OK, abandon_promise, "released");
    assert_string_equal(event_log, "released");
}

static ow_status fetch_payload(void *arg) {
    ow_future *future = ow_promise_new(&promise, "payload");
    OW_TRY(ow_promise_resolve(promise, "payload", record_event));
    OW_TRY(ow_await(future));
    *(void **)arg = ow_result_data(future);
    return OW_OK;
}

TASK_TEST(a_payload_lasts_as_long_as_the_memory_of_its_future) {
    void *payload = NULL;
    CHECK_OK(ow_await_into(ow_spawn(fetch_payload, &payload), &payload));
    CHECK_OK(ow_shield(10, fetch_payload, (void *)&payload));
    CHECK_TEXT(event_log, "");
    CHECK_OK(ow_within(10, fetch_payload, (void *)&payload));
    CHECK_TEXT(event_log, "payload");
}

TASK_TEST(the_table_of_handles_grows_and_empties) {
    enum { COUNT = 1500 };
    ow_promise *handles = ow_alloc(COUNT, sizeof *handles);
    ow_future **futures = ow_alloc(COUNT, sizeof *futures);
    for (int iteration = 0; iteration < 2; iteration++) {
        for (int i = 0; i < COUNT; i++)
            futures[i] = ow_promise_new(&handles[i], "one of many");
        for (int i = 0; i < COUNT; i++)
            CHECK_OK(ow_promise_resolve(handles[i], &handles[i], NULL));
        CHECK_OK(ow_await_all_of(futures, COUNT));
        for (int i = 0; i < COUNT; i++)
            CHECK(ow_result_data(futures[i]) == &handles[i]);
    }
}

enum { RACE_COUNT = 1500, RESOLVER_COUNT = 2 };

static struct {
    ow_promise handles[RACE_COUNT];
    atomic_int accepted[RACE_COUNT];
    int released[RACE_COUNT];
    sem_t promise_ready[RESOLVER_COUNT];
    unsigned seed;
    int iteration;
} race;

static void yield_randomly(unsigned *seed) {
    for (int yield_count = rand_r(seed) % 3; yield_count > 0; yield_count--)
        sched_yield();
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void *run_resolver(void *promise_ready) {
    unsigned seed = (unsigned)((sem_t *)promise_ready - race.promise_ready);
    for (int i = 0; i < RACE_COUNT; i++) {
        sem_wait(promise_ready);
        yield_randomly(&seed);
        if (ow_promise_resolve(race.handles[i], &race.released[i], count_release) == OW_OK)
            race.accepted[i]++;
    }
    return NULL;
}

static ow_status run_one_race(void *) {
    ow_future *future = ow_promise_new(&race.handles[race.iteration], "contested");
    for (int i = 0; i < RESOLVER_COUNT; i++)
        sem_post(&race.promise_ready[i]);
    yield_randomly(&race.seed);
    switch (rand_r(&race.seed) % 4) {
    case 0:
        return OW_OK;
    case 1:
        ow_cancel(future);
        break;
    case 2:
        ow_timeout(future, rand_r(&race.seed) % 2);
        break;
    }
    if (ow_await(future) == OW_OK)
        CHECK(ow_result_data(future) == &race.released[race.iteration]);
    return OW_OK;
}

static ow_status run_races(void *) {
    for (race.iteration = 0; race.iteration < RACE_COUNT; race.iteration++)
        OW_TRY(ow_within(OW_NO_TIMEOUT, run_one_race, NULL));
    return OW_OK;
}

static void an_accepted_payload_is_released_once_in_every_race(void **) {
    pthread_t resolvers[RESOLVER_COUNT];
    for (int i = 0; i < RESOLVER_COUNT; i++) {
        sem_init(&race.promise_ready[i], 0, 0);
        pthread_create(&resolvers[i], NULL, run_resolver, &race.promise_ready[i]);
    }
    assert_run(OW_OK, run_races, NULL, .timeout_ms = OW_NO_TIMEOUT);
    for (int i = 0; i < RESOLVER_COUNT; i++)
        pthread_join(resolvers[i], NULL);
    for (int i = 0; i < RACE_COUNT; i++) {
        assert_in_range(race.accepted[i], 0, 1);
        assert_int_equal(race.released[i], race.accepted[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(only_the_first_completion_counts_and_the_loop_releases_it),
        TEST(a_rejection_fails_the_future_by_name),
        TEST(a_stale_handle_never_reaches_the_next_user_of_its_slot),
        TEST(a_handle_is_safe_after_its_loop_is_freed),
        TEST(a_payload_in_transit_to_a_scope_that_ends_is_released),
        TEST(a_payload_lasts_as_long_as_the_memory_of_its_future),
        TEST(the_table_of_handles_grows_and_empties),
        TEST(an_accepted_payload_is_released_once_in_every_race),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
