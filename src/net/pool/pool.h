/* A pool of connections to one host, or to the first available of several, with one limit for the
 * whole process.
 *
 * Each loop has its own shard, and reusing a connection that is idle there takes no lock. A caller
 * holds a lease, which waits, connects and then has exclusive use of a connection. The pool is
 * independent of the protocol. */
#pragma once

#include "net/dns/cache_entry.h"
#include "net/stream.h"
#include "net/tls/client_context.h"

typedef struct ow_connection_pool ow_connection_pool;
typedef struct ow_connection_pool_shard ow_connection_pool_shard;
typedef struct ow_lease ow_lease;
typedef struct ow_transport ow_transport;

typedef struct ow_connection_pool_host {
    const char *name;
    uint16_t port;
} ow_connection_pool_host;

typedef struct ow_connection_pool_options {
    size_t limit;        /* connections */
    size_t max_queued;   /* leases that wait for a connection */
    int64_t wait_ms;     /* timeout of a queued lease */
    const char *section; /* of the settings that have these names, for error messages */
    int64_t idle_ms;
    int64_t max_age_ms; /* an older connection is not used again; 0 for no limit */
    /* Tried in order when the pool's own host gives no connection. They must outlive the pool. */
    const ow_connection_pool_host *fallback_hosts;
    uint8_t fallback_host_count;
    bool has_alternatives; /* another host could serve, so every connect attempt has a timeout */
    const ow_dns_options *dns;
    ow_tls_client_context *tls_context; /* NULL for no TLS */
    ow_tls_client_options tls_options;
    const ow_transport *transport; /* NULL for streams; see transport.h */
    void *context;                 /* for the transport */
} ow_connection_pool_options;

/* Any thread. `host` is copied. The pool is freed after ow_connection_pool_unref, once its shards
 * have been freed. */
ow_connection_pool *ow_connection_pool_new(const char *host, uint16_t port,
                                           const ow_connection_pool_options *options);
void ow_connection_pool_unref(ow_connection_pool *pool);

/* Any thread. */
ow_resource_usage ow_connection_pool_get_usage(ow_connection_pool *pool);

/* Creates this loop's shard, or returns NULL. No lease may start on a closed shard. */
ow_connection_pool_shard *ow_connection_pool_open_shard(ow_connection_pool *pool);
void ow_connection_pool_close_shard(ow_connection_pool_shard *shard);
size_t ow_pool_shard_get_lease_count(const ow_connection_pool_shard *shard);

typedef struct ow_lease_events {
    /* `stream` may be written. May be called synchronously from ow_lease_start. */
    void (*on_granted)(ow_lease *lease, ow_stream *stream);
    /* No connection is available, and the lease has ended. `reason` is valid during the call. */
    void (*on_failed)(ow_lease *lease, ow_status status, const char *reason);
    /* As in ow_stream_events. After `on_ended`, the holder must end or reconnect the lease. */
    void (*on_data)(ow_lease *lease, ow_str bytes);
    void (*on_ended)(ow_lease *lease, ow_status status, const char *reason);
    ow_mutable_span (*get_read_buffer)(ow_lease *lease, ow_mutable_span default_buffer);
} ow_lease_events;

struct ow_lease {
    const ow_lease_events *events;
    ow_connection_pool_shard *shard; /* NULL once the lease has ended */
    struct ow_pooled_connection *connection;
    ow_list link;             /* in the shard's `waiters` */
    ow_time stage_started_at; /* when its latest stage began: queued, connecting or granted */
};

void ow_lease_start(ow_lease *lease, const ow_lease_events *events,
                    ow_connection_pool_shard *shard);

/* The stream, or NULL until the lease is granted. */
ow_stream *ow_lease_get_stream(const ow_lease *lease);

/* Whether the granted connection has been used before, so that its peer may have just closed it. */
bool ow_lease_is_reused(const ow_lease *lease);

/* Replaces the granted connection with a new one, keeping its slot. */
void ow_lease_reconnect(ow_lease *lease);

/* Reports that the granted connection's server is no longer the right one, as after a failover.
 * That connection is not used again, nor is any other that is open now. */
void ow_lease_invalidate_pool(ow_lease *lease);

/* Ends the lease and keeps its connection for up to `keep_alive_ms`, or the pool's `idle_ms` if
 * that is shorter. The stream must have no I/O in progress. */
void ow_lease_release(ow_lease *lease, int64_t keep_alive_ms);

/* Ends a granted lease by moving its connection out of the pool and its limit, into `stream`; see
 * ow_stream_take_over. On false, for lack of memory, the lease must be cancelled. */
bool ow_lease_detach_connection(ow_lease *lease, ow_stream *stream, const ow_stream_events *events,
                                ow_address *address);

/* For a detached connection: whether the host no longer resolves to `address`. Also refreshes stale
 * DNS entries. */
bool ow_pool_shard_is_address_removed(ow_connection_pool_shard *shard, const ow_address *address);

/* Cancels the lease, and calls its `on_failed`. */
void ow_lease_fail(ow_lease *lease, ow_status status, const char *reason);

/* Ends the lease at any stage, and closes its connection. A no-op if the lease has ended. */
void ow_lease_cancel(ow_lease *lease);
