/* One libpq connection on a loop, as the connection pool's transport. It is in pipeline mode and
 * never blocks.
 *
 * Its lease gets `on_data`, with no bytes, when results may be available, and `on_ended` when the
 * connection is lost. The pool's `context` is an ow_pg_target. */
#pragma once

#include "async/thread_pool.h"
#include "drivers/postgres/target.h"
#include "net/pool/transport.h"

typedef struct ow_pg_connection {
    PGconn *pg;
    /* The server's default encoding or date style, which a reset restores, is not UTF-8 or ISO. */
    bool needs_formats;

    /* Watches a duplicate descriptor, since libpq closes and replaces its own without notice. */
    ow_watch watch; /* its `fd` is -1 while there is none */
    ow_loop_callback close_callback;
    bool is_open, paused, write_blocked, is_detaching;

    /* While connecting. During a step, `pg` and `poll_status` belong to its thread. */
    const ow_pg_target *target;
    size_t host_index;
    ow_address address;
    ow_timer timer;
    ow_work_item step;
    PostgresPollingStatusType poll_status;
    int start_error;
    bool accepted, close_pending;
} ow_pg_connection;

extern const ow_transport ow_pg_transport;

/* Sends what libpq has buffered, now or when the socket is writable. False if the connection is
 * lost. */
bool ow_pg_connection_flush(ow_pg_connection *connection);

/* The total bytes received from the server; 0 if the socket is not TCP. */
uint64_t ow_pg_connection_get_received_bytes(const ow_pg_connection *connection);

/* While it is paused nothing is read, so the server waits. */
void ow_pg_connection_set_paused(ow_pg_connection *connection, bool paused);

/* Whether a call since errno was cleared ran out of memory. libpq does not report a send that fails
 * for that reason, or a Sync whose result it cannot allocate, and would wait indefinitely. */
bool ow_pg_is_out_of_memory(void);
