/* A pooled connection, from its grant until it closes. An idle connection is still read, so that a
 * close by the peer is detected before the connection is reused. */
#include "net/pool/internal.h"

#include <stdlib.h>

bool ow_pooled_connection_new(ow_lease *lease) {
    const ow_transport *transport = lease->shard->pool->options.transport;
    ow_pooled_connection *connection =
        calloc(1, sizeof *connection + (transport ? transport->state_size : 0));
    if (!connection)
        return false;
    connection->transport = transport;
    connection->shard = lease->shard;
    connection->shard->connection_count++;
    connection->lease = lease;
    lease->connection = connection;
    lease->stage_started_at = ow_clock_now();
    ow_pool_connect(connection);
    return true;
}

static void destroy_connection(ow_pooled_connection *connection) {
    ow_connection_pool_shard *shard = connection->shard;
    free(connection);
    ow_connection_pool_release_slot(shard);
}

void ow_pooled_connection_close(ow_pooled_connection *connection) {
    ow_pooled_connection_state state = connection->state;
    connection->state = OW_POOLED_CLOSING;
    ow_list_remove(&connection->link);
    ow_timer_stop(&connection->timer);
    /* Otherwise calls with short deadlines would all time out on the same unresponsive address. */
    if (state == OW_POOLED_CONNECTING)
        ow_pool_on_connect_cancelled(connection);
    if (state == OW_POOLED_CONNECT_PENDING)
        destroy_connection(connection);
    else if (state != OW_POOLED_CLOSING && connection->transport)
        connection->transport->close(connection->transport_state);
    else if (state != OW_POOLED_CLOSING)
        ow_stream_close(&connection->stream);
}

void ow_pooled_connection_detach(ow_pooled_connection *connection) {
    if (connection->transport)
        connection->transport->detach(connection->transport_state);
    else
        ow_stream_detach(&connection->stream);
}

bool ow_pooled_connection_attach(ow_pooled_connection *connection) {
    return connection->transport ? connection->transport->attach(connection->transport_state)
                                 : ow_stream_attach(&connection->stream);
}

static void on_idle_timeout(ow_timer *timer) {
    ow_pooled_connection_close(OW_CONTAINER_OF(timer, ow_pooled_connection, timer));
}

void ow_pooled_connection_grant(ow_pooled_connection *connection, ow_lease *lease) {
    connection->state = OW_POOLED_LEASED;
    connection->lease = lease;
    connection->stream.has_sent = false;
    lease->connection = connection;
    lease->stage_started_at = ow_clock_now();
    ow_timer_start_at(&connection->timer, OW_NEVER, on_idle_timeout);
    lease->events->on_granted(lease, connection->transport ? NULL : &connection->stream);
}

static bool should_close(const ow_pooled_connection *connection) {
    const ow_connection_pool_shard *shard = connection->shard;
    return shard->is_closed ||
           (!connection->transport && ow_stream_has_pending_input(&connection->stream)) ||
           connection->idle_expires_at <= ow_clock_now() ||
           ow_pooled_connection_is_invalidated(connection) ||
           ow_dns_cache_entry_is_address_removed(ow_pooled_connection_get_host(connection),
                                                 &connection->address);
}

void ow_pooled_connection_release(ow_pooled_connection *connection) {
    connection->state = OW_POOLED_IDLE;
    if (should_close(connection)) {
        ow_pooled_connection_close(connection);
    } else if (!ow_connection_pool_offer(connection)) {
        ow_list_push_front(&connection->shard->idle, &connection->link);
        ow_timer_start_at(&connection->timer, connection->idle_expires_at, on_idle_timeout);
    }
}

void ow_pool_shard_prune_idle(ow_connection_pool_shard *shard) {
    for (ow_list *link = shard->idle.next, *next; link != &shard->idle; link = next) {
        next = link->next;
        if (should_close(OW_CONTAINER_OF(link, ow_pooled_connection, link)))
            ow_pooled_connection_close(OW_CONTAINER_OF(link, ow_pooled_connection, link));
    }
}

ow_stream *ow_lease_get_stream(const ow_lease *lease) {
    ow_pooled_connection *connection = lease->connection;
    return connection && connection->state == OW_POOLED_LEASED ? &connection->stream : NULL;
}

bool ow_lease_is_reused(const ow_lease *lease) {
    return lease->connection->reused;
}

void ow_lease_reconnect(ow_lease *lease) {
    lease->connection->reused = false;
    lease->connection->attempt_count = lease->connection->failed_host_count = 0;
    ow_pooled_connection_close(lease->connection);
}

void ow_lease_invalidate_pool(ow_lease *lease) {
    /* A server that keeps failing must not make every failure reopen every connection. */
    constexpr ow_time MIN_INTERVAL = 500 * OW_MS;
    ow_connection_pool *pool = lease->shard->pool;
    ow_time now = ow_clock_read();
    if (!ow_pooled_connection_is_invalidated(lease->connection) &&
        now - pool->invalidated_at >= MIN_INTERVAL)
        pool->invalidated_at = now;
    lease->connection->opened_at = 0;
    ow_dns_cache_entry_expire_early(ow_pooled_connection_get_host(lease->connection));
}

static void on_opened(ow_stream *stream) {
    ow_pool_on_connected((ow_pooled_connection *)stream);
}

static ow_mutable_span get_read_buffer(ow_stream *stream, ow_mutable_span default_buffer) {
    ow_lease *lease = ((ow_pooled_connection *)stream)->lease;
    return lease && lease->events->get_read_buffer
               ? lease->events->get_read_buffer(lease, default_buffer)
               : default_buffer;
}

static void on_data(ow_stream *stream, ow_str bytes) {
    ow_pooled_connection *connection = (ow_pooled_connection *)stream;
    if (connection->lease)
        connection->lease->events->on_data(connection->lease, bytes);
    else
        ow_pooled_connection_close(connection); /* unsolicited data: it is desynchronized */
}

static void on_ended(ow_stream *stream, ow_status status, const char *reason) {
    ow_pooled_connection *connection = (ow_pooled_connection *)stream;
    if (connection->state == OW_POOLED_CONNECTING)
        ow_pool_on_connect_failed(connection, status, reason);
    else if (connection->lease)
        connection->lease->events->on_ended(connection->lease, status, reason);
    else
        ow_pooled_connection_close(connection);
}

static void on_closed(ow_stream *stream) {
    ow_pooled_connection *connection = (ow_pooled_connection *)stream;
    if (connection->state == OW_POOLED_MIGRATING)
        ow_connection_pool_finish_migration(connection);
    else if (connection->lease)
        ow_pool_connect(connection);
    else
        destroy_connection(connection);
}

const ow_stream_events ow_pooled_connection_events = {.on_opened = on_opened,
                                                      .get_read_buffer = get_read_buffer,
                                                      .on_data = on_data,
                                                      .on_ended = on_ended,
                                                      .on_closed = on_closed};

static ow_pooled_connection *get_connection(void *transport_state) {
    return OW_CONTAINER_OF(transport_state, ow_pooled_connection, transport_state);
}

void ow_transport_notify_opened(void *transport_state) {
    on_opened(&get_connection(transport_state)->stream);
}

void ow_transport_notify_ended(void *transport_state, ow_status status, const char *reason) {
    on_ended(&get_connection(transport_state)->stream, status, reason);
}

void ow_transport_notify_closed(void *transport_state) {
    on_closed(&get_connection(transport_state)->stream);
}

void *ow_lease_get_transport_state(const ow_lease *lease) {
    return ow_lease_get_stream(lease) ? lease->connection->transport_state : NULL;
}

size_t ow_transport_get_host_index(void *transport_state) {
    return get_connection(transport_state)->host_index;
}

ow_lease *ow_transport_get_lease(void *transport_state) {
    return get_connection(transport_state)->lease;
}
