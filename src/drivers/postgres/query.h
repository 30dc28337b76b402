/* One statement in flight on a connection: what is sent for it, and what its results mean. */
#pragma once

#include "drivers/postgres/catalog.h"
#include "sql/driver.h"

/* An operation's `state`. */
typedef struct ow_pg_query {
    ow_list link;
    ow_sql_operation *operation;
    struct ow_pg_session *session;
    ow_pg_catalog *catalog;
    ow_str text;
    const char **values;
    int *lengths, *formats;
    uint64_t key; /* in the catalog */
    ow_pg_scan scan;
    bool is_inspected, had_many_rows;
    bool is_sent;
    bool needs_retry;  /* the server did not run it, or made sure that it changed nothing */
    bool is_cancelled; /* also set after a client-side failure */
    bool has_streamed; /* rows have been delivered, so it cannot start again */
} ow_pg_query;

/* Makes the operation's query, or fails the operation and returns NULL. */
ow_pg_query *ow_pg_query_new(ow_sql_operation *operation, ow_pg_catalog *catalog);

/* Applies the catalog's current entry for `query`, and returns `is_inspected`. */
bool ow_pg_query_look_up(ow_pg_query *query);

/* Whether the query runs in a read-only transaction. Only then may it run twice. */
static inline bool ow_pg_query_is_read_only(const ow_pg_query *query) {
    return query->operation->shared || query->operation->is_streaming;
}

/* Adds `query` to libpq's output. False if the connection is unusable. */
bool ow_pg_query_send(ow_pg_query *query, PGconn *pg);

/* Handles one result of `query`. `interrupted` is whether a cancel request was sent in this round
 * trip. False if the connection is unusable. */
bool ow_pg_query_handle_result(ow_pg_query *query, const PGresult *result, bool interrupted);

/* errors.c */

/* The SQLSTATE of an error that leaves the connection usable; otherwise NULL. */
const char *ow_pg_get_error_code(const PGresult *result);

/* Fails the operation with an error that has a code. */
void ow_pg_report_error(ow_sql_operation *operation, const PGresult *result);

/* For PQsetNoticeReceiver. */
void ow_pg_log_notice(void *, const PGresult *notice);

/* values.c */

/* Fills the query's `values`, `lengths` and `formats`, or fails its operation. */
void ow_pg_bind(ow_pg_query *query);
void ow_pg_add_rows(const ow_pg_query *query, const PGresult *result);
