/* Semaphores and mutexes. A permit that is held is a cleanup of the scope that took it. */
#include "async/sync/permit_queue.h"
#include "async/task.h"

#include <outwait/sync.h>
#include <stdlib.h>

struct ow_semaphore {
    ow_permit_queue queue;
};

struct ow_mutex {
    ow_permit_queue queue;
};

/* Not in the arena, so that a task that locks many times does not grow it. */
typedef struct {
    ow_cleanup cleanup;
    ow_permit_queue *queue;
    uint64_t task_id;
} permit;

static void release_permit(void *held) {
    ow_permit_queue *queue = ((permit *)held)->queue;
    free(held);
    ow_permit_queue_release(queue);
}

/* The link to the newest permit of `queue` that the current scope or an ancestor holds, or NULL. A
 * nonzero `task_id` matches only permits that this task acquired. */
static ow_cleanup **find_permit(const ow_permit_queue *queue, uint64_t task_id) {
    for (ow_scope *scope = ow_current.scope; scope; scope = scope->parent) {
        for (ow_cleanup **link = &scope->cleanups; *link; link = &(*link)->next) {
            const permit *held = (*link)->arg;
            if ((*link)->run == release_permit && held->queue == queue &&
                (!task_id || held->task_id == task_id))
                return link;
        }
    }
    return NULL;
}

static ow_status acquire_permit(ow_permit_queue *queue, const char *caller) {
    if (!queue)
        return ow_fail_current_scope(OW_MISUSE, "%s was given NULL", caller);
    OW_TRY(ow_permit_queue_acquire(queue));
    permit *held = malloc(sizeof *held);
    if (!held) {
        ow_permit_queue_release(queue);
        return OW_NO_MEMORY;
    }
    *held = (permit){.queue = queue, .task_id = ow_task_get_id(ow_current.task)};
    ow_scope_defer(ow_current.scope, &held->cleanup, release_permit, held);
    return OW_OK;
}

static void release_held_permit(const ow_permit_queue *queue, const char *caller) {
    ow_cleanup **link = find_permit(queue, 0);
    if (!link) {
        ow_fail_current_scope(OW_MISUSE,
                              "%s was called on a mutex or semaphore that this scope does not hold",
                              caller);
        return;
    }
    ow_cleanup *cleanup = *link;
    *link = cleanup->next;
    release_permit(cleanup->arg);
}

ow_semaphore *ow_semaphore_new(size_t permits) {
    ow_semaphore *semaphore = ow_alloc(1, sizeof *semaphore);
    if (semaphore)
        ow_permit_queue_init(&semaphore->queue, permits, "of a semaphore's permit");
    return semaphore;
}

ow_status ow_acquire(ow_semaphore *semaphore) {
    return acquire_permit((ow_permit_queue *)semaphore, __func__);
}

void ow_release(ow_semaphore *semaphore) {
    release_held_permit((ow_permit_queue *)semaphore, __func__);
}

ow_mutex *ow_mutex_new(void) {
    ow_mutex *mutex = ow_alloc(1, sizeof *mutex);
    if (mutex)
        ow_permit_queue_init(&mutex->queue, 1, "of a mutex");
    return mutex;
}

ow_status ow_lock(ow_mutex *mutex) {
    if (ow_current.task && find_permit((ow_permit_queue *)mutex, ow_task_get_id(ow_current.task)))
        return ow_fail_current_scope(OW_MISUSE,
                                     "ow_lock was called on a mutex that this task holds");
    return acquire_permit((ow_permit_queue *)mutex, __func__);
}

void ow_unlock(ow_mutex *mutex) {
    release_held_permit((ow_permit_queue *)mutex, __func__);
}
