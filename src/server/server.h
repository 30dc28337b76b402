/* The server: a listener on the first loop, which distributes connections to all the loops. */
#pragma once

#include "base/config/config.h"
#include "net/address.h"
#include "server/admission.h"

#include <stdatomic.h>

typedef struct ow_server_options {
    ow_address address;
    size_t max_connections, max_head;
    int64_t read_timeout_ms, write_timeout_ms, idle_timeout_ms, queue_ms;
    uint32_t max_streams;
    bool http2;
} ow_server_options;

/* The server's per-loop state. */
typedef struct ow_server_loop {
    alignas(64) atomic_size_t connection_count; /* including those posted to the loop */
    const struct ow_server *server;
    ow_loop *loop;
    ow_list connections, h2_connections;
    uint64_t next_request_id;
    ow_admission admission;
} ow_server_loop;

typedef struct ow_server {
    ow_server_options options;
    const ow_service *service;
    struct ow_server_tls *tls; /* NULL for plain HTTP */
    ow_server_loop *loops;
    size_t loop_count;
    atomic_bool is_shutting_down; /* true on shutdown, but not on reload: readiness fails */
    _Atomic int64_t drain_idle_timeout_ms; /* in a drain, how long an idle connection may stay */

    /* Used only by the first loop. */
    int listener;
    int spare_fd; /* closed briefly, to reject a connection when descriptors are exhausted */
    ow_watch watch;
    ow_timer accept_backoff_timer;
    size_t next_loop;
    ow_time last_warning_at;
} ow_server;

/* Reads the settings. Adds validation errors to `config`. */
void ow_server_init(ow_server *server, ow_config *config, const ow_service *service);

/* Reads the setting `name`, which says where to listen: loopback by default. */
void ow_server_read_host(ow_config *config, const char *name, uint16_t port, ow_address *address);

/* Takes ownership of `listener`. Call before the loops run. False for lack of memory. */
bool ow_server_listen(ow_server *server, int listener, ow_loop *const *loops, size_t count);
void ow_server_free(ow_server *server);

/* On the first loop. */
bool ow_server_accept(ow_server *server);
void ow_server_stop_accepting(ow_server *server);

/* On each loop, once it is stopping: closes the connections that stay idle for
 * `drain_idle_timeout_ms` or, with `force`, all of them now. The others close after their
 * response. */
void ow_server_drain(ow_server *server, bool force);
