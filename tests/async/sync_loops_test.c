/* The mutex, the semaphore and the channel across four loops, with waits that keep timing out. */
/* wrap: ow_log_write */
#include "async/fixture.h"

#include <outwait/sync.h>

#include <pthread.h>
#include <stdatomic.h>

enum { LOOPS = 4, TASKS = 8, ITERATIONS = 60, PERMITS = 3, ITEMS = LOOPS * TASKS / 2 * ITERATIONS };

static ow_task_fn *task_fn;
static atomic_int task_count, timeout_count;

static ow_status run_tasks(void *) {
    ow_future *tasks[TASKS];
    for (int i = 0; i < TASKS; i++) {
        int number = task_count++;
        tasks[i] = ow_spawn(task_fn, &number);
    }
    return ow_await_all_of(tasks, TASKS);
}

static void *run_loop(void *) {
    CHECK_OK(ow_run(run_tasks, NULL));
    return NULL;
}

/* Calls `fn` on every task of every loop, with the task's number. */
static void run_on_all_loops(ow_task_fn *fn) {
    task_fn = fn;
    task_count = timeout_count = 0;
    pthread_t threads[LOOPS];
    for (int i = 0; i < LOOPS; i++)
        pthread_create(&threads[i], NULL, run_loop, NULL);
    for (int i = 0; i < LOOPS; i++)
        pthread_join(threads[i], NULL);
    CHECK(timeout_count > 0);
}

static void run_with_short_timeout(ow_task_fn *fn, void *arg) {
    ow_status status = ow_within(1, fn, arg);
    CHECK(status == OW_OK || status == OW_TIMEOUT);
    timeout_count += status == OW_TIMEOUT;
}

static ow_task_fn *iteration_fn;

static ow_status run_iterations(void *) {
    for (int iteration = 0; iteration < ITERATIONS; iteration++)
        run_with_short_timeout(iteration_fn, &iteration);
    return OW_OK;
}

static ow_mutex *mutex;
static int guarded_count; /* not atomic, so that TSan sees a lock that fails to order */
static atomic_int entry_count;

static ow_status add_under_the_lock(void *iteration) {
    OW_TRY(ow_lock(mutex));
    int before = guarded_count;
    ow_status status = ow_sleep(*(int *)iteration % 8 == 0);
    guarded_count = before + 1;
    entry_count++;
    OW_TRY(status);
    ow_unlock(mutex);
    return OW_OK;
}

TASK_TEST(a_mutex_excludes_and_is_never_left_locked) {
    mutex = ow_mutex_new();
    iteration_fn = add_under_the_lock;
    run_on_all_loops(run_iterations);
    CHECK_INT(guarded_count, entry_count);
    CHECK_OK(ow_lock(mutex));
}

static ow_semaphore *semaphore;
static atomic_int holder_count;

static ow_status acquire_permit(void *) {
    return ow_acquire(semaphore);
}

static ow_status use_a_permit(void *iteration) {
    OW_TRY(acquire_permit(NULL));
    CHECK(++holder_count <= PERMITS);
    ow_status status = ow_sleep(*(int *)iteration % 4 == 0);
    holder_count--;
    return status;
}

TASK_TEST(a_semaphore_neither_loses_nor_gains_a_permit) {
    semaphore = ow_semaphore_new(PERMITS);
    iteration_fn = use_a_permit;
    run_on_all_loops(run_iterations);
    for (int i = 0; i < PERMITS; i++)
        CHECK_OK(acquire_permit(NULL));
    CHECK_STATUS(ow_within(1, acquire_permit, NULL), OW_TIMEOUT);
}

static ow_channel *channel;
static atomic_int sent, received[ITEMS];

typedef struct {
    int item;
    ow_status status; /* the scope may time out after the item is transferred */
} transfer;

static ow_status send_item(void *arg) {
    transfer *self = arg;
    self->status = ow_channel_send(channel, &self->item);
    return OW_OK;
}

static ow_status receive_item(void *arg) {
    transfer *self = arg;
    self->status = ow_channel_receive(channel, &self->item);
    return OW_OK;
}

static transfer retry_transfer(ow_task_fn *fn, int item) {
    transfer self = {item, OW_TIMEOUT};
    while (self.status == OW_TIMEOUT && !ow_cancelled())
        run_with_short_timeout(fn, &self);
    return self;
}

static ow_status produce_items(int first) {
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        CHECK_OK(retry_transfer(send_item, first + iteration).status);
        if (++sent == ITEMS)
            ow_channel_close(channel);
        OW_TRY(ow_sleep(iteration % 8 ? 0 : 3));
    }
    return OW_OK;
}

static ow_status consume_items(void) {
    transfer result;
    while ((result = retry_transfer(receive_item, 0)).status == OW_OK) {
        received[result.item]++;
        OW_TRY(ow_sleep(result.item % 8 ? 0 : 3));
    }
    CHECK_STATUS(result.status, OW_CLOSED);
    return OW_OK;
}

static ow_status produce_or_consume(void *arg) {
    int number = *(int *)arg;
    return number % 2 ? consume_items() : produce_items(number / 2 * ITERATIONS);
}

TASK_TEST(a_channel_delivers_every_item_once) {
    channel = ow_channel_new(sizeof(int), 2);
    run_on_all_loops(produce_or_consume);
    for (int i = 0; i < ITEMS; i++)
        CHECK_INT(received[i], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_mutex_excludes_and_is_never_left_locked),
        TEST(a_semaphore_neither_loses_nor_gains_a_permit),
        TEST(a_channel_delivers_every_item_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
