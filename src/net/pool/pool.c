/* Slots, and the leases that wait for them.
 *
 * A slot or a connection is reserved for a shard, never for a lease, so a lease can be cancelled
 * regardless of what is in transit between threads: a shard passes on what it no longer needs.
 * While any waiting lease has no reservation, no shard keeps an idle connection: the first such
 * lease notifies every shard, and from then on each release takes the lock. */
#include "net/pool/internal.h"

#include <stdio.h>
#include <stdlib.h>

/* How much longer another loop's lease must have waited before a connection migrates there.
 * Migration costs system calls, so under a steady overload each loop keeps its share. */
constexpr ow_time LOCAL_LOOP_BIAS = 5 * OW_MS;

static void on_notification(ow_loop_callback *notification);

/* The functions above lock_pool are called under the lock. */

static size_t get_demand(const ow_connection_pool_shard *shard) {
    return shard->waiting_count > shard->reserved_count
               ? shard->waiting_count - shard->reserved_count
               : 0;
}

static void notify_shard(ow_connection_pool_shard *shard) {
    if (shard->is_notified)
        return;
    shard->is_notified = true;
    ow_loop_post(shard->loop, &shard->notification, on_notification);
}

static void update_counts(ow_connection_pool_shard *shard, size_t waiting_count,
                          size_t reserved_count) {
    ow_connection_pool *pool = shard->pool;
    size_t before = pool->demand, others = before - get_demand(shard);
    pool->waiting_count = pool->waiting_count - shard->waiting_count + waiting_count;
    shard->waiting_count = waiting_count;
    shard->reserved_count = reserved_count;
    pool->demand = others + get_demand(shard);
    if (before || !pool->demand)
        return;
    OW_LIST_FOR_EACH (link, &pool->shards) {
        ow_connection_pool_shard *other = OW_CONTAINER_OF(link, ow_connection_pool_shard, link);
        if (other != shard && !other->is_closed)
            notify_shard(other);
    }
}

/* Reserves a spare slot or connection of `local` for the shard with the oldest waiter. Returns that
 * shard, or NULL if there is no demand. */
static ow_connection_pool_shard *reserve_for_oldest_waiter(ow_connection_pool_shard *local) {
    ow_connection_pool_shard *oldest = NULL;
    ow_time earliest = OW_NEVER;
    OW_LIST_FOR_EACH (link, &local->pool->shards) {
        ow_connection_pool_shard *shard = OW_CONTAINER_OF(link, ow_connection_pool_shard, link);
        ow_time since = shard->oldest_wait_started_at - (shard == local ? LOCAL_LOOP_BIAS : 0);
        if (get_demand(shard) && since < earliest) {
            oldest = shard;
            earliest = since;
        }
    }
    if (oldest)
        update_counts(oldest, oldest->waiting_count, oldest->reserved_count + 1);
    return oldest;
}

static void reassign_slot(ow_connection_pool_shard *local) {
    ow_connection_pool_shard *shard = reserve_for_oldest_waiter(local);
    if (shard) {
        shard->incoming_slot_count++;
        notify_shard(shard);
    } else {
        local->pool->used_slot_count--;
    }
}

static size_t count_all_leases(const ow_connection_pool *pool) {
    size_t lease_count = 0;
    OW_LIST_FOR_EACH (link, &pool->shards)
        lease_count += OW_CONTAINER_OF(link, ow_connection_pool_shard, link)->lease_count;
    return lease_count;
}

/* A lease that waits only for a connection that is idle on another loop, or that is closing, is
 * within the limit and does not count against `max_queued`. The new lease is already counted. */
static bool has_queue_capacity(const ow_connection_pool *pool) {
    return pool->waiting_count < pool->options.max_queued ||
           count_all_leases(pool) <= pool->options.limit + pool->options.max_queued;
}

static void on_wait_timeout(ow_timer *timer);

static ow_lease *get_first_waiter(const ow_connection_pool_shard *shard) {
    if (ow_list_is_empty(&shard->waiters))
        return NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a circular list has no NULL link */
    return OW_CONTAINER_OF(shard->waiters.next, ow_lease, link);
}

static void update_wait_timer(ow_connection_pool_shard *shard) {
    const ow_lease *first = get_first_waiter(shard);
    shard->oldest_wait_started_at = first ? first->stage_started_at : OW_NEVER;
    ow_time deadline =
        first ? ow_time_after(first->stage_started_at, shard->pool->options.wait_ms) : OW_NEVER;
    ow_timer_start_at(&shard->wait_timer, deadline, on_wait_timeout);
}

/* Consumes one reservation. Dequeues and returns the first waiter, or NULL if there is none. */
static ow_lease *consume_reservation(ow_connection_pool_shard *shard) {
    ow_lease *lease = get_first_waiter(shard);
    if (lease)
        ow_list_remove(&lease->link);
    update_counts(shard, shard->waiting_count - (lease != NULL), shard->reserved_count - 1);
    update_wait_timer(shard);
    return lease;
}

static void lock_pool(ow_connection_pool_shard *shard) {
    pthread_mutex_lock(&shard->pool->lock);
}

static void unlock_pool(ow_connection_pool_shard *shard) {
    pthread_mutex_unlock(&shard->pool->lock);
}

static void free_shard(ow_connection_pool_shard *shard) {
    for (size_t i = 0; i < shard->host_count; i++)
        ow_connector_free(&shard->connectors[i]);
    free(shard);
}

/* Unlocks the pool, and frees `shard` if it is closed and nothing refers to it. */
static void unlock_and_free_if_unused(ow_connection_pool_shard *shard) {
    bool is_unused = shard->is_closed && !shard->connection_count && !shard->reserved_count &&
                     !shard->is_notified;
    if (is_unused)
        ow_list_remove(&shard->link);
    unlock_pool(shard);
    if (!is_unused)
        return;
    ow_connection_pool *pool = shard->pool;
    ow_timer_stop(&shard->wait_timer);
    free_shard(shard);
    ow_connection_pool_unref(pool);
    ow_loop_unref();
}

static void finish_lease(ow_lease *lease) {
    if (lease->connection)
        lease->connection->lease = NULL;
    lease->connection = NULL;
    ow_counter_add(&lease->shard->lease_count, -1);
    lease->shard = NULL;
}

void ow_lease_fail(ow_lease *lease, ow_status status, const char *reason) {
    ow_lease_cancel(lease);
    lease->events->on_failed(lease, status, reason);
}

static void on_wait_timeout(ow_timer *timer) {
    const ow_connection_pool_shard *shard =
        OW_CONTAINER_OF(timer, ow_connection_pool_shard, wait_timer);
    const ow_connection_pool_options *options = &shard->pool->options;
    char error[256];
    (void)snprintf(error, sizeof error,
                   "timed out after %lld ms waiting for a connection (%s.wait_ms=%lld, limit=%zu)",
                   (long long)options->wait_ms, options->section, (long long)options->wait_ms,
                   options->limit);
    ow_lease_fail(get_first_waiter(shard), OW_BUSY, error);
}

OW_COLD static void reject_for_full_queue(ow_lease *lease) {
    const ow_connection_pool_options *options = &lease->shard->pool->options;
    char error[256];
    (void)snprintf(
        error, sizeof error,
        "the connection limit is reached and its queue is full (%s.limit=%zu, queue=%zu)",
        options->section, options->limit, options->max_queued);
    ow_lease_fail(lease, OW_BUSY, error);
}

/* `lease` has a slot. */
static void connect_lease(ow_lease *lease) {
    ow_connection_pool_shard *shard = lease->shard;
    if (ow_pooled_connection_new(lease))
        return;
    lock_pool(shard);
    reassign_slot(shard);
    unlock_pool(shard);
    ow_lease_fail(lease, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
}

static void connect_or_enqueue(ow_lease *lease) {
    ow_connection_pool_shard *shard = lease->shard;
    ow_connection_pool *pool = shard->pool;
    lease->stage_started_at = ow_clock_read();
    lock_pool(shard);
    bool has_slot = pool->used_slot_count < pool->options.limit;
    bool may_wait = !has_slot && has_queue_capacity(pool);
    if (has_slot) {
        pool->used_slot_count++;
    } else if (may_wait) {
        ow_list_push_back(&shard->waiters, &lease->link);
        update_wait_timer(shard);
        update_counts(shard, shard->waiting_count + 1, shard->reserved_count);
    }
    unlock_pool(shard);

    if (has_slot)
        connect_lease(lease);
    else if (!may_wait)
        reject_for_full_queue(lease);
}

bool ow_pool_shard_is_address_removed(ow_connection_pool_shard *shard, const ow_address *address) {
    ow_pool_shard_refresh_hosts(shard);
    return ow_dns_cache_entry_is_address_removed(&shard->connectors[0].host, address);
}

void ow_lease_start(ow_lease *lease, const ow_lease_events *events,
                    ow_connection_pool_shard *shard) {
    *lease = (ow_lease){.events = events, .shard = shard};
    ow_counter_add(&shard->lease_count, 1);
    ow_pool_shard_refresh_hosts(shard); /* follows DNS changes even if no connection is opened */
    for (ow_list *idle; (idle = ow_list_pop_front(&shard->idle));) {
        ow_pooled_connection *connection = OW_CONTAINER_OF(idle, ow_pooled_connection, link);
        if (!ow_pooled_connection_is_invalidated(connection)) {
            ow_pooled_connection_grant(connection, lease);
            return;
        }
        ow_pooled_connection_close(connection);
    }
    connect_or_enqueue(lease);
}

void ow_lease_release(ow_lease *lease, int64_t keep_alive_ms) {
    ow_pooled_connection *connection = lease->connection;
    const ow_connection_pool_options *options = &lease->shard->pool->options;
    ow_time now = ow_clock_now();
    connection->idle_expires_at =
        OW_MIN(ow_time_after(now, keep_alive_ms), ow_time_after(now, options->idle_ms));
    if (options->max_age_ms)
        connection->idle_expires_at = OW_MIN(
            connection->idle_expires_at, ow_time_after(connection->opened_at, options->max_age_ms));
    connection->reused = true;
    finish_lease(lease);
    ow_pooled_connection_release(connection);
}

bool ow_lease_detach_connection(ow_lease *lease, ow_stream *stream, const ow_stream_events *events,
                                ow_address *address) {
    ow_pooled_connection *connection = lease->connection;
    if (!ow_stream_take_over(stream, events, &connection->stream))
        return false;
    *address = connection->address;
    connection->state = OW_POOLED_CLOSING; /* the pool treats it as closed */
    ow_lease_cancel(lease);
    return true;
}

void ow_lease_cancel(ow_lease *lease) {
    ow_connection_pool_shard *shard = lease->shard;
    ow_pooled_connection *connection = lease->connection;
    if (!shard)
        return;
    finish_lease(lease);
    if (connection) {
        ow_pooled_connection_close(connection);
    } else if (ow_list_is_linked(&lease->link)) {
        lock_pool(shard);
        ow_list_remove(&lease->link);
        update_wait_timer(shard);
        update_counts(shard, shard->waiting_count - 1, shard->reserved_count);
        unlock_pool(shard);
    }
}

bool ow_connection_pool_offer(ow_pooled_connection *connection) {
    ow_connection_pool_shard *local = connection->shard;
    if (!atomic_load_explicit(&local->pool->demand, memory_order_relaxed))
        return false;
    lock_pool(local);
    ow_connection_pool_shard *shard = reserve_for_oldest_waiter(local);
    ow_lease *lease = shard == local ? consume_reservation(local) : NULL;
    unlock_pool(local);

    if (lease) {
        ow_pooled_connection_grant(connection, lease);
    } else if (shard) {
        connection->state = OW_POOLED_MIGRATING;
        connection->destination = shard;
        ow_timer_stop(&connection->timer);
        ow_pooled_connection_detach(connection);
    }
    return shard != NULL;
}

void ow_connection_pool_finish_migration(ow_pooled_connection *connection) {
    ow_connection_pool_shard *local = connection->shard, *destination = connection->destination;
    local->connection_count--;
    connection->shard = destination;
    lock_pool(local);
    ow_list_push_back(&destination->incoming, &connection->link);
    notify_shard(destination);
    unlock_and_free_if_unused(local);
}

void ow_connection_pool_release_slot(ow_connection_pool_shard *shard) {
    shard->connection_count--;
    lock_pool(shard);
    reassign_slot(shard);
    unlock_and_free_if_unused(shard);
}

/* Assigns one incoming connection or slot. Called under the lock, which it releases temporarily. */
static void accept_incoming(ow_connection_pool_shard *shard) {
    ow_list *link = ow_list_pop_front(&shard->incoming);
    ow_pooled_connection *connection =
        link ? OW_CONTAINER_OF(link, ow_pooled_connection, link) : NULL;
    if (!connection) {
        shard->incoming_slot_count--;
    } else if (!ow_pooled_connection_attach(connection)) {
        free(connection);
        connection = NULL;
    }
    ow_lease *lease = consume_reservation(shard);
    if (!connection && !lease)
        reassign_slot(shard);
    unlock_pool(shard);

    shard->connection_count += connection != NULL;
    if (connection && lease)
        ow_pooled_connection_grant(connection, lease);
    else if (connection)
        ow_pooled_connection_release(connection);
    else if (lease)
        connect_lease(lease);
    lock_pool(shard);
}

static void offer_idle_connections(ow_connection_pool_shard *shard) {
    while (shard->pool->demand && !ow_list_is_empty(&shard->idle)) {
        ow_pooled_connection *oldest =
            OW_CONTAINER_OF(shard->idle.prev, ow_pooled_connection, link);
        ow_list_remove(&oldest->link);
        ow_pooled_connection_release(oldest);
    }
}

static void on_notification(ow_loop_callback *notification) {
    ow_connection_pool_shard *shard =
        OW_CONTAINER_OF(notification, ow_connection_pool_shard, notification);
    lock_pool(shard);
    while (shard->incoming_slot_count || !ow_list_is_empty(&shard->incoming))
        accept_incoming(shard);
    shard->is_notified = false;
    unlock_pool(shard);

    offer_idle_connections(shard);
    lock_pool(shard);
    unlock_and_free_if_unused(shard);
}

ow_connection_pool *ow_connection_pool_new(const char *host, uint16_t port,
                                           const ow_connection_pool_options *options) {
    size_t size = strlen(host) + 1;
    ow_connection_pool *pool = calloc(1, sizeof *pool + size);
    if (!pool)
        return NULL;
    pool->options = *options;
    pool->ref_count = 1;
    pool->port = port;
    memcpy(pool->host, host, size);
    pthread_mutex_init(&pool->lock, NULL);
    ow_list_init(&pool->shards);
    return pool;
}

void ow_connection_pool_unref(ow_connection_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool last = --pool->ref_count == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last) {
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

ow_resource_usage ow_connection_pool_get_usage(ow_connection_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    size_t lease_count = count_all_leases(pool);
    size_t busy =
        OW_MIN(lease_count - OW_MIN(lease_count, pool->waiting_count), pool->used_slot_count);
    ow_resource_usage usage = {pool->options.limit, pool->used_slot_count, busy,
                               pool->waiting_count};
    pthread_mutex_unlock(&pool->lock);
    return usage;
}

ow_connection_pool_shard *ow_connection_pool_open_shard(ow_connection_pool *pool) {
    size_t host_count = 1 + (size_t)pool->options.fallback_host_count;
    ow_connection_pool_shard *shard = malloc(sizeof *shard + host_count * sizeof(ow_connector));
    if (!shard)
        return NULL;
    *shard = (ow_connection_pool_shard){.pool = pool, .loop = ow_current.loop};
    for (size_t i = 0; i < host_count; i++) {
        ow_connection_pool_host host = i ? pool->options.fallback_hosts[i - 1]
                                         : (ow_connection_pool_host){pool->host, pool->port};
        if (!ow_connector_init(&shard->connectors[shard->host_count++], shard, host)) {
            free_shard(shard);
            return NULL;
        }
    }
    ow_list_init(&shard->idle);
    ow_list_init(&shard->waiters);
    ow_list_init(&shard->incoming);
    ow_loop_ref();
    lock_pool(shard);
    pool->ref_count++;
    ow_list_push_back(&pool->shards, &shard->link);
    unlock_pool(shard);
    return shard;
}

void ow_connection_pool_close_shard(ow_connection_pool_shard *shard) {
    lock_pool(shard);
    shard->is_closed = true;
    unlock_pool(shard);
    ow_pool_shard_prune_idle(shard);
    lock_pool(shard);
    unlock_and_free_if_unused(shard);
}

size_t ow_pool_shard_get_lease_count(const ow_connection_pool_shard *shard) {
    return shard->lease_count;
}
