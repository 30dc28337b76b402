/* One round trip: what is sent before a Sync, and the results that come back.
 *
 * Unless it continues a transaction or a request's session state, it starts with DISCARD ALL. That
 * commits by itself, so the statement after it runs as if it were alone. A pooler keeps all that
 * precedes a Sync on one backend, so no statement sees another request's state there either.
 *
 * A pooler in transaction mode reassigns the backend between transactions. So behind one, a session
 * with state ends each round trip by opening an empty transaction, and starts the next by ending
 * it.
 *
 * Queries are done only at the Sync, since that is where a statement outside a transaction
 * commits. */
#include "drivers/postgres/session.h"

#include <errno.h>
#include <outwait/log.h>

constexpr int CANCEL_DELAY_MS = 10;    /* a short query ends sooner than a cancel request would */
constexpr int CANCEL_RETRY_MS = 200;   /* a cancel request between two statements is ignored */
constexpr int ABORT_TIMEOUT_MS = 2000; /* for a round trip that nobody waits for */

void ow_pg_round_trip_end(ow_pg_session *session) {
    ow_pg_round_trip *trip = &session->trip;
    if (trip->cancel)
        ow_pg_cancel_abandon(trip->cancel);
    ow_timer_stop(&trip->cancel_timer);
    ow_timer_stop(&trip->abort_timer);
    *trip = (ow_pg_round_trip){};
    ow_loop_callback_cancel(&session->callback);
}

/* libpq's message starts with any earlier error of the round trip, which may quote a value. */
static void report_lost(ow_pg_session *session) {
    const char *message = session->trip.has_error ? "" : PQerrorMessage(session->connection->pg);
    ow_pg_session_on_lost(session, *message ? message : ow_status_message(OW_DISCONNECTED));
}

static void report_no_memory(ow_pg_session *session) {
    ow_pg_session_on_lost(session, ow_status_message(OW_NO_MEMORY));
}

static void send_cancel_request(ow_timer *timer);

static void on_cancel_ended(void *self, bool is_delivered) {
    ow_pg_session *session = self;
    session->trip.cancel = NULL;
    if (!is_delivered)
        ow_pg_session_on_lost(session, "a cancel request failed");
    else if (session->trip.is_synced)
        ow_pg_session_on_synced(session);
    else
        ow_timer_start_after(&session->trip.cancel_timer, CANCEL_RETRY_MS, send_cancel_request);
}

static void send_cancel_request(ow_timer *timer) {
    ow_pg_session *session = OW_CONTAINER_OF(timer, ow_pg_session, trip.cancel_timer);
    session->trip.is_interrupted = true;
    session->trip.cancel = ow_pg_cancel_start(session->connection->pg, on_cancel_ended, session);
    if (!session->trip.cancel)
        ow_timer_start_after(timer, CANCEL_RETRY_MS, send_cancel_request);
}

static void on_abort_timeout(ow_timer *timer) {
    ow_pg_session_on_lost(OW_CONTAINER_OF(timer, ow_pg_session, trip.abort_timer),
                          "the server did not end a cancelled statement within 2000 ms");
}

void ow_pg_round_trip_abort(ow_pg_session *session) {
    ow_pg_round_trip *trip = &session->trip;
    if (ow_timer_get_deadline(&trip->abort_timer) != OW_NEVER)
        return;
    ow_timer_start_after(&trip->cancel_timer, CANCEL_DELAY_MS, send_cancel_request);
    ow_timer_start_after(&trip->abort_timer, ABORT_TIMEOUT_MS, on_abort_timeout);
}

static bool send_command(const ow_pg_session *session, const char *text) {
    return PQsendQueryParams(session->connection->pg, text, 0, NULL, NULL, NULL, NULL, 0);
}

static bool send_before(ow_pg_session *session, const char *text) {
    session->trip.commands_before++;
    return send_command(session, text);
}

static bool send_after(ow_pg_session *session, const char *text) {
    session->trip.commands_after++;
    return send_command(session, text);
}

/* The transaction around the settings leaves the statement after them to start its own. */
static bool send_reset(ow_pg_session *session) {
    return send_before(session, "DISCARD ALL") &&
           (!session->connection->needs_formats ||
            (send_before(session, "BEGIN") && send_before(session, "SET client_encoding = UTF8") &&
             send_before(session, "SET DateStyle = ISO") && send_before(session, "COMMIT")));
}

static bool send_preamble(ow_pg_session *session) {
    return session->in_transaction ||
           ((!session->holds_backend || send_before(session, "ROLLBACK")) &&
            (session->state == OW_PG_STATE_SET || send_reset(session)));
}

static void record_effect(ow_pg_session *session, ow_pg_effect effect) {
    if (effect < OW_PG_SESSION_STATE)
        return;
    session->state = OW_PG_STATE_SET;
    session->holds_backend |= !session->shard->catalog.is_direct;
    session->is_tainted |= effect == OW_PG_BACKEND_STATE;
}

/* Single-row mode keeps libpq from buffering a result of any size before `result_limit` is checked.
 * But it doubles the cost per row, so an unbatched statement whose last result had many rows gets
 * the next result in one piece, and the socket's byte count enforces the limit. bytea is sent as
 * twice its size. */
static void choose_row_mode(ow_pg_session *session, const ow_pg_query *query) {
    if (!query->had_many_rows || query->operation->is_streaming ||
        query->link.next != &session->queries)
        return;
    uint64_t received = ow_pg_connection_get_received_bytes(session->connection);
    if (received)
        session->trip.max_received =
            received + 2 * ow_sql_get_result_limit(query->operation) + UINT16_MAX;
}

static bool send_queries(ow_pg_session *session) {
    ow_pg_query *first = ow_pg_query_from_link(session->queries.next);
    ow_sql_operation_kind kind = first->operation->kind;
    record_effect(session, first->scan.effect);
    bool is_wrapped =
        session->holds_backend && kind == OW_SQL_STATEMENT && !session->in_transaction;
    if ((is_wrapped && !send_before(session, "BEGIN")) ||
        (ow_pg_query_is_read_only(first) &&
         !send_before(session, "SET transaction_read_only = on")))
        return false;
    OW_LIST_FOR_EACH (link, &session->queries)
        if (!ow_pg_query_send(ow_pg_query_from_link(link), session->connection->pg))
            return false;
    session->trip.current = &first->link;
    choose_row_mode(session, first);
    if (kind == OW_SQL_ROLLBACK)
        ow_timer_start_after(&session->trip.abort_timer, ABORT_TIMEOUT_MS, on_abort_timeout);
    if (is_wrapped)
        return send_after(session, "COMMIT") && send_after(session, "BEGIN");
    bool ends_transaction = kind == OW_SQL_COMMIT || kind == OW_SQL_ROLLBACK;
    return !session->holds_backend || !ends_transaction || send_after(session, "BEGIN");
}

static bool send_inspection(ow_pg_session *session, const ow_pg_query *query) {
    if (session->holds_backend && !session->in_transaction && !send_before(session, "BEGIN"))
        return false;
    session->trip.is_inspection = true;
    session->trip.inspected = query->scan;
    session->trip.commands_before++;
    return PQsendQueryParams(session->connection->pg, ow_pg_inspection_query, 1, NULL,
                             &query->text.data, NULL, NULL, 0);
}

static ow_pg_query *find_uninspected(ow_pg_session *session) {
    OW_LIST_FOR_EACH (link, &session->queries)
        if (!ow_pg_query_from_link(link)->is_inspected)
            return ow_pg_query_from_link(link);
    return NULL;
}

static bool send_content(ow_pg_session *session) {
    const ow_pg_query *query = find_uninspected(session);
    if (query)
        return send_inspection(session, query);
    if (!ow_list_is_empty(&session->queries))
        return send_queries(session);
    session->holds_backend = false;
    ow_timer_start_after(&session->trip.abort_timer, ABORT_TIMEOUT_MS, on_abort_timeout);
    return true;
}

static void prepare_for_query(ow_pg_session *session) {
    const ow_pg_round_trip *trip = &session->trip;
    if (!trip->commands_before && trip->current != &session->queries && !trip->max_received)
        PQsetSingleRowMode(session->connection->pg);
}

void ow_pg_round_trip_send(ow_pg_session *session) {
    session->trip.is_active = true;
    session->trip.current = &session->queries;
    errno = 0;
    bool is_sent = send_preamble(session) && send_content(session) &&
                   PQpipelineSync(session->connection->pg) &&
                   ow_pg_connection_flush(session->connection);
    if (ow_pg_is_out_of_memory())
        report_no_memory(session);
    else if (!is_sent)
        report_lost(session);
    else
        prepare_for_query(session);
}

static void handle_inspection_error(ow_pg_session *session, const PGresult *result,
                                    const char *code) {
    /* No privilege, or a PostgreSQL-compatible server that lacks a feature. A failure under a role
     * that one request has set does not apply to other requests. */
    if (!session->in_transaction && session->state == OW_PG_STATE_NONE &&
        strstr("42501 42601 42703 42704 42883 0A000", code)) {
        session->shard->catalog.is_unreadable = true;
        ow_log_warn("cannot read the PostgreSQL catalog: arrays stay text, and session state that "
                    "a function sets lasts for one statement",
                    ow_field("database", session->shard->database_name), ow_field("code", code));
        return;
    }
    OW_LIST_FOR_EACH (link, &session->queries)
        if (ow_pg_query_from_link(link)->scan.words_key == session->trip.inspected.words_key)
            ow_pg_report_error(ow_pg_query_from_link(link)->operation, result);
}

/* These three return false if the connection is unusable. */

static bool handle_result_before(ow_pg_session *session, const PGresult *result) {
    ow_pg_round_trip *trip = &session->trip;
    bool is_inspection = trip->is_inspection && trip->commands_before == 1;
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return !is_inspection || PQresultStatus(result) != PGRES_TUPLES_OK ||
               ow_pg_catalog_add_inspection(&session->shard->catalog, trip->inspected, result,
                                            session->connection->pg);
    const char *code = ow_pg_get_error_code(result);
    if (!code)
        return false;
    if (trip->is_interrupted && ow_cstr_starts_with(code, "57014")) /* the reset may not have run */
        return is_inspection || session->state == OW_PG_STATE_NONE;
    if (is_inspection) {
        handle_inspection_error(session, result, code);
        return true;
    }
    OW_LIST_FOR_EACH (link, &session->queries) {
        ow_pg_query *query = ow_pg_query_from_link(link);
        query->is_sent = false;
        ow_pg_report_error(query->operation, result);
    }
    return false;
}

static bool handle_query_result(ow_pg_session *session, ow_pg_query *query,
                                const PGresult *result) {
    bool is_usable = ow_pg_query_handle_result(query, result, session->trip.is_interrupted);
    session->trip.found_read_only_server |=
        ow_cstr_starts_with(query->operation->code, "25006") && !ow_pg_query_is_read_only(query);
    if (query->is_cancelled)
        ow_pg_round_trip_abort(session);
    return is_usable;
}

/* An error here, or at the Sync, is that of the last statement's commit. */
static bool handle_result_after(ow_pg_session *session, const PGresult *result) {
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return true;
    return session->trip.is_inspection || ow_list_is_empty(&session->queries)
               ? ow_pg_get_error_code(result) != NULL
               : handle_query_result(session, ow_pg_query_from_link(session->queries.prev), result);
}

static bool end_command(ow_pg_session *session) {
    ow_pg_round_trip *trip = &session->trip;
    if (trip->commands_before)
        trip->commands_before--;
    else if (trip->current != &session->queries)
        trip->current = trip->current->next;
    else if (trip->commands_after)
        trip->commands_after--;
    else
        return PQtransactionStatus(session->connection->pg) == PQTRANS_ACTIVE;
    prepare_for_query(session);
    return true;
}

static void handle_sync(ow_pg_session *session) {
    for (PGnotify *ignored; (ignored = PQnotifies(session->connection->pg));)
        PQfreemem(ignored);
    session->trip.is_synced = true;
    ow_timer_stop(&session->trip.cancel_timer);
    if (!session->trip.cancel)
        ow_pg_session_on_synced(session);
}

static bool pause_if_full(ow_pg_session *session, ow_pg_query *query) {
    if (query->is_cancelled || !ow_sql_is_batch_full(query->operation))
        return false;
    ow_pg_connection_set_paused(session->connection, true);
    query->has_streamed = query->operation->has_more = true;
    ow_sql_operation_complete(query->operation);
    ow_pg_session_on_paused(session);
    return true;
}

/* False if no more results are to be taken now, in which case the session may be gone. */
static bool take_result(ow_pg_session *session) {
    ow_pg_round_trip *trip = &session->trip;
    PGresult *result = PQgetResult(session->connection->pg);
    ExecStatusType status = PQresultStatus(result);
    bool is_usable = true;
    if (!result)
        is_usable = end_command(session);
    else if (trip->commands_before)
        is_usable = handle_result_before(session, result);
    else if (trip->current != &session->queries)
        is_usable = handle_query_result(session, ow_pg_query_from_link(trip->current), result);
    else
        is_usable = handle_result_after(session, result);
    trip->has_error |= is_usable && result && status == PGRES_FATAL_ERROR;
    PQclear(result);
    if (!is_usable)
        report_lost(session);
    else if (status == PGRES_PIPELINE_SYNC)
        handle_sync(session);
    else
        return status != PGRES_SINGLE_TUPLE ||
               !pause_if_full(session, ow_pg_query_from_link(trip->current));
    return false;
}

static bool has_result(ow_pg_session *session) {
    const ow_pg_round_trip *trip = &session->trip;
    bool is_expected = trip->is_active && !trip->is_synced;
    errno = 0;
    if (!PQisBusy(session->connection->pg))
        return is_expected;
    if (is_expected && ow_pg_is_out_of_memory()) {
        report_no_memory(session);
    } else if (trip->max_received &&
               ow_pg_connection_get_received_bytes(session->connection) > trip->max_received) {
        ow_pg_query *query = ow_pg_query_from_link(session->queries.next);
        ow_sql_fail_too_large(query->operation);
        query->operation->outcome_unknown = true;
        report_lost(session);
    }
    return false;
}

void ow_pg_round_trip_take_results(ow_pg_session *session) {
    while (has_result(session) && take_result(session)) {
    }
}
