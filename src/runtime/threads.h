/* Event loops and thread pools, with the services that each of their threads needs: the crash
 * handler and memory trimming. */
#pragma once

#include "async/thread_pool.h"

constexpr int OW_DEFAULT_POOL_THREADS = 32;
constexpr int OW_DEFAULT_POOL_QUEUE = 5000;

/* Runs `loop` on the calling thread until its last reference is released. */
void ow_loop_run(ow_loop *loop);

/* The `thread_main` for ow_thread_pool_init. */
void *ow_run_pool_thread(void *thread_pool);

void ow_thread_pools_init(ow_thread_pools *pools, size_t user_threads, size_t user_queue);

/* Once no work is outstanding. Joins the threads. */
void ow_thread_pools_free(ow_thread_pools *pools);
