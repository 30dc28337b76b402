/* Which session a query goes to, what a session does next, and which queries may run again. */
#include "drivers/postgres/session.h"

#include <stdlib.h>

constexpr int MAX_BATCH_SIZE = 64;
constexpr int BATCH_LINGER_MS = 1; /* the most that a batch waits for the one before it */

static void advance_session(ow_pg_session *session);
static void request_connection(ow_loop_callback *callback);

static ow_pg_query *get_first(ow_list *list) {
    return ow_list_is_empty(list) ? NULL : ow_pg_query_from_link(list->next);
}

static bool has_lease(const ow_pg_session *session) {
    return session->lease.shard != NULL;
}

static void close_batch(ow_pg_session *session) {
    if (session->shard->open_batch == session)
        session->shard->open_batch = NULL;
}

static void finish_query(ow_pg_query *query) {
    ow_sql_operation *operation = query->operation;
    ow_list_remove(&query->link);
    if (operation->kind == OW_SQL_BEGIN && operation->status == OW_OK) {
        operation->connection = query->session;
        query->session->in_transaction = true;
    } else if (operation->kind == OW_SQL_COMMIT || operation->kind == OW_SQL_ROLLBACK) {
        query->session->in_transaction = false;
    }
    ow_sql_operation_complete(operation);
}

static void fail_query(ow_pg_query *query, ow_status status, const char *reason) {
    /* A transaction whose connection has gone is rolled back. */
    if (query->operation->kind != OW_SQL_ROLLBACK)
        ow_sql_fail(query->operation, status, "%.*s", (int)strcspn(reason, "\n"), reason);
    finish_query(query);
}

static void fail_queries(ow_list *queries, ow_status status, const char *reason) {
    for (ow_pg_query *query; (query = get_first(queries));)
        fail_query(query, status, reason);
}

static void reset_query(ow_pg_query *query) {
    ow_sql_operation_reset(query->operation);
    query->is_sent = query->needs_retry = false;
}

/* Closes the connection, unless it has been returned. */
static void destroy_session(ow_pg_session *session) {
    ow_pg_shard *shard = session->shard;
    close_batch(session);
    if (session->is_active_batch) {
        shard->active_batch_count--;
        if (shard->open_batch && !has_lease(shard->open_batch)) /* stop lingering */
            ow_loop_queue_flush(&shard->open_batch->callback, request_connection);
    }
    ow_timer_stop(&session->timer);
    ow_loop_callback_cancel(&session->callback);
    ow_lease_cancel(&session->lease);
    free(session);
}

static void on_linger_ended(ow_timer *timer) {
    ow_loop_queue_flush(&OW_CONTAINER_OF(timer, ow_pg_session, timer)->callback,
                        request_connection);
}

/* While one batch is active the next accumulates, or a busy loop would send many small batches. */
static bool linger_if_batch_active(ow_pg_session *session) {
    if (session->shard->open_batch != session || !session->shard->active_batch_count)
        return false;
    if (ow_timer_get_deadline(&session->timer) == OW_NEVER)
        ow_timer_start_after(&session->timer, BATCH_LINGER_MS, on_linger_ended);
    return true;
}

static void on_wait_timeout(ow_timer *timer) {
    ow_pg_session *session = OW_CONTAINER_OF(timer, ow_pg_session, timer);
    for (ow_pg_query *query; (query = get_first(&session->waiting)); finish_query(query))
        ow_sql_fail(query->operation, OW_BUSY,
                    "this request has set session state, so its statements share one connection, "
                    "which its own transaction or cursor has held for database.%s.wait_ms=%lld",
                    session->shard->database_name, (long long)session->shard->wait_ms);
}

/* Whoever holds the transaction or the cursor may be waiting for one of these queries. */
static void start_wait_timeout(ow_pg_session *session) {
    bool is_held = session->in_transaction || (session->connection && session->connection->paused);
    if (is_held && !ow_list_is_empty(&session->waiting) &&
        ow_timer_get_deadline(&session->timer) == OW_NEVER)
        ow_timer_start_after(&session->timer, session->shard->wait_ms, on_wait_timeout);
}

void ow_pg_session_on_paused(ow_pg_session *session) {
    start_wait_timeout(session);
}

static ow_pg_session *create_session(ow_pg_shard *shard) {
    ow_pg_session *session = malloc(sizeof *session);
    if (!session)
        return NULL;
    *session = (ow_pg_session){.shard = shard};
    ow_list_init(&session->queries);
    ow_list_init(&session->waiting);
    return session;
}

/* The statements of a batch share a transaction, and so would share any state. */
static ow_pg_session *choose_session(ow_pg_shard *shard, const ow_pg_query *query) {
    const ow_sql_operation *operation = query->operation;
    ow_pg_session *session =
        operation->connection ? operation->connection : ow_sql_get_pinned(operation);
    if (session)
        return session;
    if (!operation->shared || query->scan.effect != OW_PG_NO_STATE)
        return create_session(shard);
    if (!shard->open_batch && (shard->open_batch = create_session(shard)))
        shard->open_batch->is_batch = true;
    return shard->open_batch;
}

/* Pins the session if the query sets session state. False after failing the query's operation. */
static bool pin_if_needed(ow_pg_session *session, const ow_pg_query *query) {
    ow_sql_operation *operation = query->operation;
    if (operation->connection && operation->kind == OW_SQL_STATEMENT && !session->is_pinned &&
        ow_sql_get_pinned(operation))
        ow_sql_fail(operation, OW_MISUSE,
                    "since its transaction began, this request has set session state on another "
                    "connection: set it before ow_sql_begin, or in the transaction");
    else if (query->scan.effect >= OW_PG_SESSION_STATE && !session->is_pinned)
        session->is_pinned = ow_sql_pin(query->operation, session);
    return query->operation->status == OW_OK;
}

void ow_pg_dispatch(ow_pg_shard *shard, ow_pg_query *query) {
    ow_pg_session *session = query->session = choose_session(shard, query);
    if (!session) {
        ow_sql_fail(query->operation, OW_NO_MEMORY, "%s", ow_status_message(OW_NO_MEMORY));
        ow_sql_operation_complete(query->operation);
        return;
    }
    if (session->is_batch && ++session->batch_size == MAX_BATCH_SIZE)
        close_batch(session);
    bool must_wait = session->is_pinned && !query->operation->connection;
    ow_list_push_back(must_wait ? &session->waiting : &session->queries, &query->link);
    if (!pin_if_needed(session, query))
        finish_query(query);
    advance_session(session);
}

/* What an inspection has found may send a query to another session. */
static void apply_inspections(ow_pg_session *session) {
    for (ow_list *link = session->queries.next; link != &session->queries;) {
        ow_pg_query *query = ow_pg_query_from_link(link);
        link = link->next;
        if (query->is_inspected || !ow_pg_query_look_up(query) ||
            query->scan.effect == OW_PG_NO_STATE)
            continue;
        const ow_pg_session *pinned = ow_sql_get_pinned(query->operation);
        if (session->is_batch || (pinned && pinned != session && !query->operation->connection)) {
            ow_list_remove(&query->link);
            ow_pg_dispatch(session->shard, query);
        } else if (!pin_if_needed(session, query)) {
            finish_query(query);
        }
    }
}

static bool needs_reset(const ow_pg_session *session) {
    return !session->is_pinned && !session->in_transaction && session->state != OW_PG_STATE_NONE &&
           !session->is_tainted;
}

static void start_round_trip(ow_loop_callback *callback) {
    ow_pg_session *session = OW_CONTAINER_OF(callback, ow_pg_session, callback);
    close_batch(session);
    apply_inspections(session);
    if (!ow_list_is_empty(&session->queries)) {
        ow_pg_round_trip_send(session);
    } else if (needs_reset(session)) { /* now, since others may be waiting for its locks */
        session->state = OW_PG_STATE_NONE;
        ow_pg_round_trip_send(session);
    } else {
        advance_session(session);
    }
}

static void take_waiting_query(ow_pg_session *session) {
    if (!session->in_transaction && ow_list_is_empty(&session->queries) &&
        !ow_list_is_empty(&session->waiting)) {
        ow_list_push_back(&session->queries, ow_list_pop_front(&session->waiting));
        ow_timer_stop(&session->timer);
    }
    start_wait_timeout(session);
}

static void fail_if_lost(ow_pg_session *session) {
    static const char lost_state[] =
        "the connection that held this request's session state was lost";
    if (session->in_transaction && !session->connection)
        fail_queries(&session->queries, OW_DISCONNECTED, "the transaction's connection was lost");
    if (session->state == OW_PG_STATE_LOST) {
        fail_queries(&session->queries, OW_DISCONNECTED, lost_state);
        fail_queries(&session->waiting, OW_DISCONNECTED, lost_state);
    }
}

/* Schedules the session's next step. May free `session`. */
static void advance_session(ow_pg_session *session) {
    fail_if_lost(session);
    if (session->trip.is_active) {
        start_wait_timeout(session);
        return;
    }
    take_waiting_query(session);
    bool has_queries = !ow_list_is_empty(&session->queries);
    if (session->connection && (has_queries || needs_reset(session))) {
        ow_loop_queue_flush(&session->callback, start_round_trip);
    } else if (has_queries) {
        if (!has_lease(session) && !linger_if_batch_active(session))
            ow_loop_queue_flush(&session->callback, request_connection);
    } else if (session->in_transaction || (session->is_pinned && session->connection)) {
        ow_loop_callback_cancel(&session->callback);
    } else if (session->is_pinned) {
        ow_loop_callback_cancel(&session->callback);
        ow_lease_cancel(&session->lease);
    } else {
        if (session->connection && !session->is_tainted)
            ow_lease_release(&session->lease, OW_NO_TIMEOUT);
        destroy_session(session);
    }
}

/* Closes the connection. The queries that are left get a new one, with no wait in the queue. */
static void replace_connection(ow_pg_session *session) {
    session->connection = NULL;
    session->holds_backend = false;
    if (session->state == OW_PG_STATE_SET)
        session->state = OW_PG_STATE_LOST;
    fail_if_lost(session);
    if (ow_list_is_empty(&session->queries))
        ow_lease_cancel(&session->lease);
    else
        ow_lease_reconnect(&session->lease);
    advance_session(session);
}

/* Only a query that cannot have changed anything; the statement's text is no proof of that. */
static bool may_retry(const ow_pg_query *query) {
    const ow_sql_operation *operation = query->operation;
    return operation->status == OW_OK && !operation->connection && !query->is_cancelled &&
           !query->has_streamed &&
           (!query->is_sent || operation->kind == OW_SQL_BEGIN || ow_pg_query_is_read_only(query));
}

/* A new connection is replaced only if a cancel request may have caused its loss. */
void ow_pg_session_on_lost(ow_pg_session *session, const char *reason) {
    bool may_reconnect = ow_lease_is_reused(&session->lease) || session->trip.is_interrupted;
    ow_pg_round_trip_end(session);
    for (ow_list *link = session->queries.next; link != &session->queries;) {
        ow_pg_query *query = ow_pg_query_from_link(link);
        link = link->next;
        if (query->needs_retry && !query->is_cancelled)
            reset_query(query);
        if (may_reconnect && may_retry(query)) {
            reset_query(query);
            continue;
        }
        if (query->operation->status == OW_OK)
            query->operation->outcome_unknown = query->is_sent;
        fail_query(query, OW_DISCONNECTED, reason);
    }
    replace_connection(session);
}

/* A statement must leave a transaction as open or as closed as it found it. */
static void check_transaction(const ow_pg_session *session, ow_sql_operation *operation) {
    bool is_open = PQtransactionStatus(session->connection->pg) != PQTRANS_IDLE;
    if (operation->kind == OW_SQL_STATEMENT && is_open != session->in_transaction &&
        !session->holds_backend)
        ow_sql_fail(operation, OW_MISUSE,
                    "use ow_sql_begin and ow_sql_commit to begin and end a transaction");
}

static void complete_query(ow_pg_session *session, ow_pg_query *query) {
    if (query->needs_retry && query->is_cancelled) {
        fail_query(query, OW_CANCELLED, ow_status_message(OW_CANCELLED));
    } else if (query->needs_retry) {
        reset_query(query);
    } else if (query->is_sent) {
        check_transaction(session, query->operation);
        finish_query(query);
    } else if (query->operation->status != OW_OK) { /* its inspection failed */
        finish_query(query);
    }
}

/* The server has been demoted, and rejected the write. A new connection may reach the primary. */
static bool retry_on_new_primary(ow_pg_session *session) {
    ow_pg_query *query = get_first(&session->queries);
    ow_lease_invalidate_pool(&session->lease);
    query->needs_retry = ow_lease_is_reused(&session->lease) &&
                         session->state == OW_PG_STATE_NONE && !query->operation->connection &&
                         !query->scan.may_commit;
    return query->needs_retry;
}

/* Between round trips. A commit that was cancelled before it was sent leaves its transaction open,
 * and after one that failed, a pooler has reassigned the backend. */
static bool has_unexpected_transaction_status(const ow_pg_session *session) {
    bool is_open = PQtransactionStatus(session->connection->pg) != PQTRANS_IDLE;
    return !session->in_transaction && is_open != session->holds_backend;
}

void ow_pg_session_on_synced(ow_pg_session *session) {
    bool is_retried = session->trip.found_read_only_server && retry_on_new_primary(session);
    ow_pg_round_trip_end(session);
    for (ow_list *link = session->queries.next; link != &session->queries;) {
        ow_pg_query *query = ow_pg_query_from_link(link);
        link = link->next;
        complete_query(session, query);
    }
    if (is_retried || has_unexpected_transaction_status(session))
        replace_connection(session);
    else
        advance_session(session);
}

static void on_granted(ow_lease *lease, ow_stream *) {
    ow_pg_session *session = OW_CONTAINER_OF(lease, ow_pg_session, lease);
    session->connection = ow_lease_get_transport_state(lease);
    advance_session(session);
}

static void on_lease_failed(ow_lease *lease, ow_status status, const char *reason) {
    ow_pg_session *session = OW_CONTAINER_OF(lease, ow_pg_session, lease);
    close_batch(session);
    fail_queries(&session->queries, status, reason);
    fail_queries(&session->waiting, status, reason);
    advance_session(session);
}

static void on_data(ow_lease *lease, ow_str) {
    ow_pg_round_trip_take_results(OW_CONTAINER_OF(lease, ow_pg_session, lease));
}

static void on_ended(ow_lease *lease, ow_status, const char *reason) {
    ow_pg_session *session = OW_CONTAINER_OF(lease, ow_pg_session, lease);
    ow_pg_session_on_lost(session,
                          session->trip.has_error ? ow_status_message(OW_DISCONNECTED) : reason);
}

static void request_connection(ow_loop_callback *callback) {
    static const ow_lease_events events = {.on_granted = on_granted,
                                           .on_failed = on_lease_failed,
                                           .on_data = on_data,
                                           .on_ended = on_ended};
    ow_pg_session *session = OW_CONTAINER_OF(callback, ow_pg_session, callback);
    ow_timer_stop(&session->timer);
    session->is_active_batch = session->is_batch;
    session->shard->active_batch_count += session->is_batch;
    ow_lease_start(&session->lease, &events, session->shard->pool_shard);
}

static void take_results(ow_loop_callback *callback) {
    ow_pg_round_trip_take_results(OW_CONTAINER_OF(callback, ow_pg_session, callback));
}

void ow_pg_session_resume(ow_pg_query *query, bool is_needed) {
    ow_pg_session *session = query->session;
    query->is_cancelled |= !is_needed;
    if (!is_needed)
        ow_pg_round_trip_abort(session);
    ow_pg_connection_set_paused(session->connection, false);
    ow_loop_queue_internal(&session->callback, take_results);
}

bool ow_pg_session_cancel(ow_pg_query *query) {
    ow_pg_session *session = query->session;
    query->is_cancelled = true;
    if (query->is_sent) {
        ow_pg_round_trip_abort(session);
        return true;
    }
    fail_query(query, OW_CANCELLED, ow_status_message(OW_CANCELLED));
    if (session->trip.is_inspection && ow_list_is_empty(&session->queries))
        ow_pg_round_trip_abort(session);
    if (session->connection && !session->trip.is_active &&
        has_unexpected_transaction_status(session))
        replace_connection(session);
    else
        advance_session(session);
    return false;
}

void ow_pg_session_unpin(void *self) {
    ow_pg_session *session = self;
    session->is_pinned = false;
    advance_session(session);
}
