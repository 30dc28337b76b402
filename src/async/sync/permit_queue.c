/* A released permit passes directly to the first waiter, through a promise. If that waiter has been
 * cancelled in the meantime, it releases the permit again. */
#include "async/sync/permit_queue.h"

#include "async/promise.h"
#include "async/scope.h"

typedef struct {
    ow_list link;
    ow_permit_queue *queue;
    ow_promise promise;
    bool has_permit;
} waiter;

void ow_permit_queue_init(ow_permit_queue *queue, size_t permits, const char *name) {
    *queue = (ow_permit_queue){.permits = permits, .name = name};
    pthread_mutex_init(&queue->lock, NULL);
    ow_list_init(&queue->waiters);
}

/* Takes a permit. If none is available, queues `self` unless that is NULL. */
static ow_status acquire_or_enqueue(ow_permit_queue *queue, waiter *self) {
    ow_status status = OW_OK;
    pthread_mutex_lock(&queue->lock);
    if (queue->permits)
        queue->permits--;
    else
        status = queue->closed ? OW_CLOSED : OW_BUSY;
    if (self && status == OW_BUSY)
        ow_list_push_back(&queue->waiters, &self->link);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

ow_status ow_permit_queue_try_acquire(ow_permit_queue *queue) {
    return acquire_or_enqueue(queue, NULL);
}

static ow_status wait_for_permit(void *arg) {
    waiter *self = arg;
    ow_future *grant = ow_promise_new_internal(&self->promise, self->queue->name);
    if (ow_settled(grant))
        return ow_await(grant);
    ow_status status = acquire_or_enqueue(self->queue, self);
    if (status != OW_BUSY) {
        self->has_permit = status == OW_OK;
        return status;
    }
    status = ow_await(grant);
    pthread_mutex_lock(&self->queue->lock);
    ow_list_remove(&self->link);
    pthread_mutex_unlock(&self->queue->lock);
    return status;
}

ow_status ow_permit_queue_acquire(ow_permit_queue *queue) {
    OW_TRY(ow_await_all_of(NULL, 0)); /* fails as any wait would, even if there is a permit */
    ow_status status = ow_permit_queue_try_acquire(queue);
    if (status != OW_BUSY)
        return status;
    /* In a scope of its own, so that a task that waits many times does not grow its arena. */
    waiter self = {.queue = queue};
    status = ow_within(OW_NO_TIMEOUT, wait_for_permit, &self);
    if (status != OW_OK && self.has_permit)
        ow_permit_queue_release(queue);
    return status;
}

void ow_permit_queue_release(ow_permit_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    ow_list *link = ow_list_pop_front(&queue->waiters);
    if (link) {
        waiter *first = OW_CONTAINER_OF(link, waiter, link);
        first->has_permit = true;
        (void)ow_promise_resolve(first->promise, NULL, NULL);
    } else {
        queue->permits++;
    }
    pthread_mutex_unlock(&queue->lock);
}

void ow_permit_queue_close(ow_permit_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    for (ow_list *link; (link = ow_list_pop_front(&queue->waiters));)
        ow_promise_reject(OW_CONTAINER_OF(link, waiter, link)->promise, OW_CLOSED);
    pthread_mutex_unlock(&queue->lock);
}
