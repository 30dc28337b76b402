/* Internals of the connection pool: pool.c counts slots, connection.c manages connections, and
 * connect.c opens them.
 *
 * A slot is the right to have one connection. Each connection holds a slot from before its DNS
 * lookup until its socket is closed, so the server never sees more connections than `limit`. */
#pragma once

#include "net/pool/transport.h"

#include <stdatomic.h>

struct ow_connection_pool {
    ow_connection_pool_options options;
    atomic_size_t demand;           /* waiting leases with no reservation; written under `lock` */
    _Atomic ow_time invalidated_at; /* connections opened before this time are not reused */

    pthread_mutex_t lock;
    size_t used_slot_count, waiting_count;
    size_t ref_count; /* the creator and the shards */
    ow_list shards;

    uint16_t port;
    char host[];
};

/* One host of a shard, and the connections that wait for its addresses. */
typedef struct ow_connector {
    ow_dns_cache_entry host;
    ow_connection_pool_shard *shard;
    ow_list pending_connects;
    ow_loop_callback connect_callback;
    ow_timer timer;
    ow_time paused_until; /* `pending_connects` wait until then, or until the next DNS result */
} ow_connector;

struct ow_connection_pool_shard {
    ow_connection_pool *pool;
    ow_loop *loop;

    ow_counter lease_count;

    /* Accessed only by `loop`. */
    ow_list idle; /* most recently used first */
    ow_list waiters;
    size_t connection_count;
    ow_timer wait_timer;
    ow_time preferred_at; /* when `preferred_host` last changed */
    uint8_t preferred_host, host_count;

    /* Under the pool's lock. */
    ow_list link;
    size_t waiting_count;
    ow_time oldest_wait_started_at;
    size_t reserved_count;      /* slots and connections in transit to this shard, or arrived */
    size_t incoming_slot_count; /* slots that have arrived */
    ow_list incoming;           /* connections that have arrived */
    ow_loop_callback notification;
    bool is_notified, is_closed;

    ow_connector connectors[]; /* by host index; accessed only by `loop` */
};

typedef enum ow_pooled_connection_state : uint8_t {
    OW_POOLED_CONNECT_PENDING,
    OW_POOLED_CONNECTING,
    OW_POOLED_LEASED,
    OW_POOLED_IDLE,
    OW_POOLED_MIGRATING, /* to another loop */
    OW_POOLED_CLOSING,
} ow_pooled_connection_state;

typedef struct ow_pooled_connection {
    ow_stream stream; /* unused if there is a transport */
    const ow_transport *transport;
    ow_list link;
    ow_timer timer;
    ow_connection_pool_shard *shard;
    ow_connection_pool_shard *destination; /* while migrating */
    ow_lease *lease;
    ow_time opened_at, idle_expires_at;
    ow_address address;
    uint32_t attempt_count; /* among its host's addresses */
    uint8_t host_index, failed_host_count;
    ow_pooled_connection_state state;
    bool reused;
    uint64_t transport_state[];
} ow_pooled_connection;

static inline ow_dns_cache_entry *
ow_pooled_connection_get_host(const ow_pooled_connection *connection) {
    return &connection->shard->connectors[connection->host_index].host;
}

static inline bool ow_pooled_connection_is_invalidated(const ow_pooled_connection *connection) {
    return connection->opened_at <= connection->shard->pool->invalidated_at;
}

static inline bool ow_pooled_connection_is_connecting(const ow_pooled_connection *connection) {
    return connection->transport ? connection->transport->is_connecting(connection->transport_state)
                                 : connection->stream.state == OW_STREAM_CONNECTING;
}

/* pool.c */

/* Gives an idle connection to the oldest waiting lease. False if no lease is waiting. */
bool ow_connection_pool_offer(ow_pooled_connection *connection);
/* Call when a migrating connection has detached from its loop. */
void ow_connection_pool_finish_migration(ow_pooled_connection *connection);
/* Releases the slot of a destroyed connection. May free `shard`. */
void ow_connection_pool_release_slot(ow_connection_pool_shard *shard);

/* connection.c */

extern const ow_stream_events ow_pooled_connection_events;
/* Creates a connection for `lease`, which has a slot. On false the caller keeps the slot. */
bool ow_pooled_connection_new(ow_lease *lease);
void ow_pooled_connection_grant(ow_pooled_connection *connection, ow_lease *lease);
/* Gives an unused connection to a waiting lease, adds it to the idle list, or closes it. */
void ow_pooled_connection_release(ow_pooled_connection *connection);
/* Closes the socket. If the connection has a lease, it then reconnects. */
void ow_pooled_connection_close(ow_pooled_connection *connection);
/* As ow_stream_detach and ow_stream_attach, for an idle connection. */
void ow_pooled_connection_detach(ow_pooled_connection *connection);
bool ow_pooled_connection_attach(ow_pooled_connection *connection);
/* Closes the idle connections that cannot be reused. */
void ow_pool_shard_prune_idle(ow_connection_pool_shard *shard);

/* connect.c */

/* Queues a connection that has a lease and no socket. */
void ow_pool_connect(ow_pooled_connection *connection);
void ow_pool_on_connected(ow_pooled_connection *connection);
void ow_pool_on_connect_failed(ow_pooled_connection *connection, ow_status status,
                               const char *reason);
/* The attempt was abandoned, so later ones start with another address or host. */
void ow_pool_on_connect_cancelled(const ow_pooled_connection *connection);
/* Looks up each host whose addresses are stale. */
void ow_pool_shard_refresh_hosts(ow_connection_pool_shard *shard);
/* False if out of memory. Call ow_connector_free either way. */
bool ow_connector_init(ow_connector *connector, ow_connection_pool_shard *shard,
                       ow_connection_pool_host host);
void ow_connector_free(ow_connector *connector);
