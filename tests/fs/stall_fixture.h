/* Simulates a stalled mount by blocking every file thread. */
#pragma once

#include "async/thread_pool.h"
#include "support/app_check.h"

#include <arpa/inet.h>
#include <semaphore.h>

static sem_t thread_blocked, disk_resumed;

static inline void block_thread(ow_work_item *) {
    sem_post(&thread_blocked);
    sem_wait(&disk_resumed);
}

/* Returns a disk read that is queued until resume_disk. */
static inline ow_future *stall_disk(void) {
    static const ow_work_kind kind = {.run = block_thread};
    ow_thread_pool *pool = &ow_current.loop->thread_pools->files;
    sem_init(&thread_blocked, 0, 0);
    sem_init(&disk_resumed, 0, 0);
    for (size_t i = 0; i < pool->max_threads; i++) {
        CHECK(
            ow_work_submit(ow_alloc(1, sizeof(ow_work_item)), &kind, pool, ow_current.scope, true));
        sem_wait(&thread_blocked);
    }
    return ow_disk_read("/proc/self", "no-such-file", 1);
}

static inline void resume_disk(ow_future *queued_read) {
    ow_thread_pool *pool = &ow_current.loop->thread_pools->files;
    size_t queued_count = ow_thread_pool_get_usage(pool).waiting;
    for (size_t i = 0; i < pool->max_threads; i++)
        sem_post(&disk_resumed);
    CHECK_INT(queued_count, 1);
    CHECK_STATUS(ow_await(queued_read), OW_NOT_FOUND);
}

/* Returns a socket of `type` that is bound to a free loopback port, and stores that in `port`. */
static inline int bind_loopback(int type, int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}
