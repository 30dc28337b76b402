/* The main functions of loop threads and pool threads, and the sizes of the standard pools. A
 * thread that cannot allocate its signal stack still runs, but cannot report a stack overflow. */
#include "runtime/threads.h"

#include "base/memory/heap.h"
#include "runtime/crash.h"
#include "runtime/memory_trimmer.h"

#include <stdlib.h>

enum { FILE_THREADS = 8, FILE_QUEUE = 10000, NETWORK_THREADS = 8, TRIM_INTERVAL_MS = 5000 };

void ow_loop_run(ow_loop *loop) {
    void *signal_stack = malloc(OW_SIGNAL_STACK_SIZE);
    ow_crash_install_handler(signal_stack);
    struct ow_current previous = ow_loop_enter(loop);
    ow_memory_trimmer trimmer = {0};
    if (!loop->virtual_time)
        ow_memory_trimmer_start(&trimmer);

    ow_loop_run_until_unreferenced();

    ow_timer_stop(&trimmer.timer);
    ow_loop_exit(&previous);
    ow_crash_uninstall_handler();
    free(signal_stack);
}

/* Each thread has a heap of its own, which would otherwise stay at its peak size. */
static void trim_heap_periodically(ow_time *next_trim_at) {
    ow_time now = ow_clock_read();
    if (now < *next_trim_at)
        return;
    ow_heap_trim_top();
    *next_trim_at = ow_time_after(now, TRIM_INTERVAL_MS);
}

/* It blocks no signal, since a program that a job starts would inherit the signal mask. */
void *ow_run_pool_thread(void *thread_pool) {
    ow_thread_pool *pool = thread_pool;
    (void)pthread_setname_np(pthread_self(), pool->name);
    void *signal_stack = malloc(OW_SIGNAL_STACK_SIZE);
    ow_crash_install_handler(signal_stack);
    ow_time next_trim_at = ow_time_after(ow_clock_read(), TRIM_INTERVAL_MS);
    while (ow_thread_pool_run_next(pool))
        trim_heap_periodically(&next_trim_at);
    ow_crash_uninstall_handler();
    free(signal_stack);
    return NULL;
}

void ow_thread_pools_init(ow_thread_pools *pools, size_t user_threads, size_t user_queue) {
    ow_thread_pool_init(&pools->user, "ow-pool", user_threads, user_queue, ow_run_pool_thread);
    ow_thread_pool_init(&pools->files, "ow-files", FILE_THREADS, FILE_QUEUE, ow_run_pool_thread);
    /* These two get only admitted work, to which no queue limit applies. */
    ow_thread_pool_init(&pools->network, "ow-network", NETWORK_THREADS, 0, ow_run_pool_thread);
    ow_thread_pool_init(&pools->heap, "ow-heap", 1, 0, ow_run_pool_thread);
}

void ow_thread_pools_free(ow_thread_pools *pools) {
    ow_thread_pool_free(&pools->user);
    ow_thread_pool_free(&pools->files);
    ow_thread_pool_free(&pools->network);
    ow_thread_pool_free(&pools->heap);
}
