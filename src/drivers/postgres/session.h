/* A lease on a connection, and the queries that use it: one statement, one stream, one transaction,
 * one batch of shared reads, or all those of a request that has set session state and so is
 * *pinned* to it. It frees itself when they have completed.
 *
 * session.c decides which queries run next, and round_trip.c runs them. A connection goes back to
 * the pool only with no round trip, cancel request or transaction in progress. */
#pragma once

#include "drivers/postgres/cancel.h"
#include "drivers/postgres/connection.h"
#include "drivers/postgres/query.h"

/* One loop's state for a database. */
typedef struct ow_pg_shard {
    ow_connection_pool_shard *pool_shard;
    const char *database_name;
    int64_t wait_ms;
    /* The batch that shared reads join, until it is sent; or NULL. */
    struct ow_pg_session *open_batch;
    size_t active_batch_count; /* batches that have requested a connection, and not ended */
    ow_pg_catalog catalog;
} ow_pg_shard;

/* What the server holds for a session, beyond any transaction. */
typedef enum ow_pg_session_state : uint8_t {
    OW_PG_STATE_NONE,
    OW_PG_STATE_SET,
    OW_PG_STATE_LOST, /* with its connection, so later statements fail */
} ow_pg_session_state;

/* What is sent before one Sync: the driver's own commands, queries, and more commands. */
typedef struct ow_pg_round_trip {
    bool is_active;
    bool is_synced;      /* all results have come, and only a cancel request keeps it active */
    bool is_interrupted; /* a cancel request has been sent */
    bool has_error;
    bool found_read_only_server;
    uint8_t commands_before, commands_after; /* whose results are still to come */
    ow_list *current;                        /* the query whose results come next, or the list */
    bool is_inspection; /* the last command inspects `inspected`, and no query is sent */
    ow_pg_scan inspected;
    uint64_t max_received; /* limit on received bytes if single-row mode is off; otherwise 0 */
    ow_pg_cancel *cancel;
    ow_timer cancel_timer, abort_timer;
} ow_pg_round_trip;

typedef struct ow_pg_session {
    ow_lease lease;
    ow_pg_shard *shard;
    ow_pg_connection *connection; /* NULL without a connection */
    ow_list queries;              /* those of this round trip, or of the next */
    ow_list waiting;              /* of a pinned session: those that follow, one at a time */
    ow_timer timer; /* bounds a batch's wait for more reads, or the wait of `waiting` */
    ow_loop_callback callback;
    ow_pg_round_trip trip;
    ow_pg_session_state state;
    uint8_t batch_size;
    bool is_batch, is_active_batch, is_pinned, in_transaction;
    bool holds_backend; /* by an open transaction of the driver's own: see round_trip.c */
    bool is_tainted;    /* no reset clears its state, so its connection is not reused */
} ow_pg_session;

static inline ow_pg_query *ow_pg_query_from_link(ow_list *link) {
    return OW_CONTAINER_OF(link, ow_pg_query, link);
}

/* session.c */

/* Queues `query` on the session that must run it. It is sent at the end of the loop iteration, or
 * once the session is ready. */
void ow_pg_dispatch(ow_pg_shard *shard, ow_pg_query *query);

/* As the driver's `resume`, `cancel` and `unpin`. */
void ow_pg_session_resume(ow_pg_query *query, bool is_needed);
bool ow_pg_session_cancel(ow_pg_query *query);
void ow_pg_session_unpin(void *self);

/* How a round trip ends. Each may free the session. */
void ow_pg_session_on_synced(ow_pg_session *session);
void ow_pg_session_on_lost(ow_pg_session *session, const char *reason);

/* A stream has delivered a batch, and keeps the connection until it is resumed. */
void ow_pg_session_on_paused(ow_pg_session *session);

/* round_trip.c. Each of these may end the round trip. */

/* Sends the queries; or the inspection of one, if it needs that; or, with none, only the reset. */
void ow_pg_round_trip_send(ow_pg_session *session);
void ow_pg_round_trip_take_results(ow_pg_session *session);

/* Cancels what the server runs unless it ends soon, and drops the connection if that fails. */
void ow_pg_round_trip_abort(ow_pg_session *session);

/* Stops the round trip's timers and abandons its cancel request. */
void ow_pg_round_trip_end(ow_pg_session *session);
