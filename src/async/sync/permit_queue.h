/* A closable counting semaphore, on which tasks of any loop wait in FIFO order. */
#pragma once

#include "base/list.h"

#include <pthread.h>

typedef struct ow_permit_queue {
    pthread_mutex_t lock;
    size_t permits; /* 0 while `waiters` is not empty */
    ow_list waiters;
    bool closed;
    const char *name; /* for the log */
} ow_permit_queue;

/* On Linux a mutex holds no resource, so a permit queue needs no freeing. */
void ow_permit_queue_init(ow_permit_queue *queue, size_t permits, const char *name);

/* Takes a permit. On failure the caller holds none. Suspends. */
ow_status ow_permit_queue_acquire(ow_permit_queue *queue);

/* Takes a permit, or returns OW_BUSY or OW_CLOSED. Any thread, as are the two below. */
ow_status ow_permit_queue_try_acquire(ow_permit_queue *queue);
void ow_permit_queue_release(ow_permit_queue *queue);

/* Current waiters get OW_CLOSED, and so does any later caller that finds no permit. */
void ow_permit_queue_close(ow_permit_queue *queue);
