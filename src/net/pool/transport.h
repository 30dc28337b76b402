/* For a connection pool whose connections belong to another library, such as libpq, and are not
 * streams.
 *
 * The pool still counts, queues, resolves and migrates the connections. It gives each a
 * `transport_state` of `state_size` zeroed bytes. A lease is granted with a NULL stream, and the
 * pool never calls its `on_data`. */
#pragma once

#include "net/pool/pool.h"

struct ow_transport {
    size_t state_size;
    /* Starts connecting; ow_transport_notify_opened or ow_transport_notify_ended follows, never
     * synchronously. */
    void (*open)(void *transport_state, const ow_address *address, void *context);
    /* Whether the peer has yet to accept the socket, so that another address is worth a try. */
    bool (*is_connecting)(const void *transport_state);
    /* As ow_stream_close, ow_stream_detach and ow_stream_attach. ow_transport_notify_closed follows
     * the first two. */
    void (*close)(void *transport_state);
    void (*detach)(void *transport_state);
    bool (*attach)(void *transport_state);
};

/* As `on_opened`, `on_ended` and `on_closed` of a stream. `reason` is valid during the call. */
void ow_transport_notify_opened(void *transport_state);
void ow_transport_notify_ended(void *transport_state, ow_status status, const char *reason);
void ow_transport_notify_closed(void *transport_state);

/* The connection's `transport_state`, or NULL until the lease is granted. */
void *ow_lease_get_transport_state(const ow_lease *lease);

/* The connection's host: 0 for the pool's own host, and from 1 for its fallback hosts. */
size_t ow_transport_get_host_index(void *transport_state);

/* The lease that holds the connection, or NULL. */
ow_lease *ow_transport_get_lease(void *transport_state);
