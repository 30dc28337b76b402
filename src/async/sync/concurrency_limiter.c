/* A free slot is reserved for a loop's shard, never for a waiter. So a waiter can be cancelled
 * while the reservation crosses between threads, and a shard that no longer needs one releases it.
 */
#include "async/sync/concurrency_limiter.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct ow_limiter_shard {
    alignas(64) ow_concurrency_limiter *limiter;
    size_t load;
    ow_list queue;
    ow_timer timer;

    /* Under the limiter's lock. */
    ow_loop *loop;
    size_t waiting_count, reserved_count;
    ow_time oldest_queued_at;
    ow_loop_callback notification;
    bool is_notified;
} shard;

struct ow_concurrency_limiter {
    ow_concurrency_limits limits;
    atomic_size_t used_count;     /* slots that are held or reserved */
    atomic_size_t unserved_count; /* waiters with no reservation; changed under the lock */
    pthread_mutex_t lock;
    size_t shard_count;
    shard shards[];
};

static void grant_reserved(ow_loop_callback *notification);
static void on_wait_timeout(ow_timer *timer);

static bool try_take_slot(ow_concurrency_limiter *limiter) {
    size_t used = limiter->used_count;
    while (used < limiter->limits.limit)
        if (atomic_compare_exchange_weak(&limiter->used_count, &used, used + 1))
            return true;
    return false;
}

static ow_permit *get_first_waiter(const shard *self) {
    if (ow_list_is_empty(&self->queue))
        return NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a circular list has no NULL link */
    return OW_CONTAINER_OF(self->queue.next, ow_permit, link);
}

/* The functions down to `update_queue` are called under the lock. */

static size_t count_unserved(const shard *self) {
    return self->waiting_count - OW_MIN(self->waiting_count, self->reserved_count);
}

static void set_counts(shard *self, size_t waiting_count, size_t reserved_count) {
    size_t others = self->limiter->unserved_count - count_unserved(self);
    self->waiting_count = waiting_count;
    self->reserved_count = reserved_count;
    self->limiter->unserved_count = others + count_unserved(self);
}

static shard *find_oldest_unserved(ow_concurrency_limiter *limiter) {
    shard *oldest = NULL;
    for (shard *each = limiter->shards; each < limiter->shards + limiter->shard_count; each++)
        if (count_unserved(each) && (!oldest || each->oldest_queued_at < oldest->oldest_queued_at))
            oldest = each;
    return oldest;
}

static void reserve_free_slots(ow_concurrency_limiter *limiter) {
    for (shard *oldest; (oldest = find_oldest_unserved(limiter)) && try_take_slot(limiter);) {
        set_counts(oldest, oldest->waiting_count, oldest->reserved_count + 1);
        if (oldest->is_notified)
            continue;
        oldest->is_notified = true;
        ow_loop_post(oldest->loop, &oldest->notification, grant_reserved);
    }
}

/* After this loop's queue has changed. */
static void update_queue(shard *self, size_t waiting_count, size_t reserved_count) {
    const ow_permit *first = get_first_waiter(self);
    set_counts(self, waiting_count, reserved_count);
    if (first) {
        self->oldest_queued_at = first->queued_at;
        ow_timer_start_at(&self->timer,
                          ow_time_after(first->queued_at, self->limiter->limits.wait_ms),
                          on_wait_timeout);
    } else {
        ow_timer_stop(&self->timer);
    }
}

/* A waiter increments `unserved_count` and then reads `used_count`. This uses the opposite order,
 * so at least one side sees the other's update. */
static void release_slot(ow_concurrency_limiter *limiter) {
    limiter->used_count--;
    if (!limiter->unserved_count)
        return;
    pthread_mutex_lock(&limiter->lock);
    reserve_free_slots(limiter);
    pthread_mutex_unlock(&limiter->lock);
}

static void grant_reserved(ow_loop_callback *notification) {
    shard *self = OW_CONTAINER_OF(notification, shard, notification);
    ow_concurrency_limiter *limiter = self->limiter;
    pthread_mutex_lock(&limiter->lock);
    while (self->reserved_count) {
        ow_permit *permit = get_first_waiter(self);
        if (permit)
            ow_list_remove(&permit->link);
        update_queue(self, self->waiting_count - (permit != NULL), self->reserved_count - 1);
        pthread_mutex_unlock(&limiter->lock);
        if (permit)
            permit->callback(permit, NULL);
        else
            release_slot(limiter);
        pthread_mutex_lock(&limiter->lock);
    }
    self->is_notified = false;
    pthread_mutex_unlock(&limiter->lock);
}

void ow_permit_release(ow_permit *permit) {
    shard *self = permit->shard;
    if (!self)
        return;
    permit->shard = NULL;
    self->load--;
    if (!ow_list_is_linked(&permit->link)) {
        release_slot(self->limiter);
        return;
    }
    pthread_mutex_lock(&self->limiter->lock);
    ow_list_remove(&permit->link);
    update_queue(self, self->waiting_count - 1, self->reserved_count);
    pthread_mutex_unlock(&self->limiter->lock);
}

static void on_wait_timeout(ow_timer *timer) {
    shard *self = OW_CONTAINER_OF(timer, shard, timer);
    const ow_concurrency_limits *limits = &self->limiter->limits;
    ow_permit *permit = get_first_waiter(self);
    char error[256];
    (void)snprintf(
        error, sizeof error,
        "timed out after %lld ms waiting under the concurrency limit (%s.wait_ms=%lld, limit=%zu)",
        (long long)limits->wait_ms, limits->section, (long long)limits->wait_ms, limits->limit);
    ow_permit_release(permit);
    permit->callback(permit, error);
}

OW_COLD static void reject_permit(ow_permit *permit) {
    const ow_concurrency_limits *limits = &permit->shard->limiter->limits;
    char error[256];
    (void)snprintf(
        error, sizeof error,
        "the concurrency limit is reached and its queue is full (%s.limit=%zu, queue=%zu)",
        limits->section, limits->limit, limits->queue);
    ow_permit_release(permit);
    permit->callback(permit, error);
}

void ow_permit_acquire(ow_permit *permit, ow_concurrency_limiter *limiter,
                       ow_permit_callback *callback) {
    shard *self = &limiter->shards[ow_current.loop->index];
    *permit = (ow_permit){.shard = self, .callback = callback};
    self->load++;
    if (!limiter->unserved_count && try_take_slot(limiter)) {
        callback(permit, NULL);
        return;
    }
    permit->queued_at = ow_clock_read();
    pthread_mutex_lock(&limiter->lock);
    self->loop = ow_current.loop;
    ow_list_push_back(&self->queue, &permit->link);
    update_queue(self, self->waiting_count + 1, self->reserved_count);
    reserve_free_slots(limiter);
    bool is_queue_full = limiter->unserved_count > limiter->limits.queue;
    pthread_mutex_unlock(&limiter->lock);
    if (is_queue_full)
        reject_permit(permit);
}

ow_concurrency_limiter *ow_concurrency_limiter_new(ow_concurrency_limits limits,
                                                   size_t loop_count) {
    ow_concurrency_limiter *limiter =
        aligned_alloc(alignof(shard), sizeof *limiter + loop_count * sizeof(shard));
    if (!limiter)
        return NULL;
    *limiter = (ow_concurrency_limiter){
        .limits = limits, .lock = PTHREAD_MUTEX_INITIALIZER, .shard_count = loop_count};
    for (size_t i = 0; i < loop_count; i++) {
        limiter->shards[i] = (shard){.limiter = limiter};
        ow_list_init(&limiter->shards[i].queue);
    }
    return limiter;
}

void ow_concurrency_limiter_free(ow_concurrency_limiter *limiter) {
    free(limiter);
}

size_t ow_concurrency_limiter_get_load(const ow_concurrency_limiter *limiter) {
    return limiter->shards[ow_current.loop->index].load;
}

ow_resource_usage ow_concurrency_limiter_get_usage(const ow_concurrency_limiter *limiter) {
    return (ow_resource_usage){.limit = limiter->limits.limit,
                               .busy = limiter->used_count,
                               .waiting = limiter->unserved_count};
}
