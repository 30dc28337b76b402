/* Thread pool jobs that block their thread until the test posts job_released. */
#pragma once

#include "async/fixture.h"

#include <outwait/blocking.h>
#include <outwait/callback.h>

#include <semaphore.h>
#include <stdatomic.h>

static sem_t job_started, job_released;
static atomic_int run_count;

static inline int set_up_pool(void **state) {
    run_count = 0;
    return sem_init(&job_started, 0, 0) || sem_init(&job_released, 0, 0) || set_up(state);
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_pool, tear_down)

static inline ow_status count_run(void *) {
    run_count++;
    return OW_OK;
}

static inline ow_status block_until_released(void *) {
    sem_post(&job_started);
    sem_wait(&job_released);
    return OW_OK;
}

/* Returns `job` once it has posted job_started. */
static inline ow_future *wait_until_started(ow_future *job) {
    sem_wait(&job_started);
    return job;
}

static inline ow_future *occupy_thread(void) {
    return wait_until_started(ow_blocking(block_until_released, &no_argument));
}
