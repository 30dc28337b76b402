/* Sending a statement, and handling its results.
 *
 * Each is sent as the unnamed prepared statement. A named one would keep the parameter types of an
 * older schema, and behind a pooler its name could refer to another client's statement. */
#include "drivers/postgres/query.h"

#include "format/hash.h"

static bool apply_info(ow_pg_query *query, const ow_pg_statement_info *info) {
    if (info) {
        query->scan = info->scan;
        query->had_many_rows = info->had_many_rows;
        query->is_inspected = true;
    }
    return query->is_inspected;
}

/* Texts that differ only in their literals share one inspection. */
bool ow_pg_query_look_up(ow_pg_query *query) {
    ow_pg_catalog *catalog = query->catalog;
    if (query->is_inspected || apply_info(query, ow_pg_catalog_find(catalog, query->key)))
        return true;
    query->scan = ow_pg_scan_text(query->text);
    const ow_pg_statement_info *inspected = ow_pg_catalog_find(catalog, query->scan.words_key);
    /* A BEGIN finds out whether the catalog can be read, where an error aborts no transaction. */
    bool needs_inspection = query->scan.is_query || query->scan.effect >= OW_PG_SESSION_STATE ||
                            query->operation->kind == OW_SQL_BEGIN;
    if (!inspected && needs_inspection && !catalog->is_unreadable)
        return false;
    ow_time expires_at = inspected ? inspected->expires_at : OW_NEVER;
    if (inspected) {
        query->scan.effect = OW_MAX(query->scan.effect, inspected->scan.effect);
        query->scan.has_write = inspected->scan.has_write;
    }
    ow_pg_statement_info *added = ow_pg_catalog_add(catalog, query->key, query->scan);
    added->expires_at = OW_MIN(added->expires_at, expires_at);
    return apply_info(query, added);
}

ow_pg_query *ow_pg_query_new(ow_sql_operation *operation, ow_pg_catalog *catalog) {
    ow_pg_query *query = operation->state;
    query->operation = operation;
    query->catalog = catalog;
    query->text =
        operation->serializable ? OW_STR("BEGIN ISOLATION LEVEL SERIALIZABLE") : operation->text;
    query->key = ow_hash(query->text);
    ow_pg_query_look_up(query);
    ow_pg_bind(query);
    return operation->status == OW_OK ? query : NULL;
}

bool ow_pg_query_send(ow_pg_query *query, PGconn *pg) {
    query->needs_retry = false;
    query->is_sent = true;
    query->operation->has_write = query->scan.has_write;
    return PQsendQueryParams(pg, query->text.data, (int)query->operation->value_count, NULL,
                             query->values, query->lengths, query->formats, 0);
}

static bool handle_error(ow_pg_query *query, const PGresult *result, bool interrupted) {
    const char *code = ow_pg_get_error_code(result);
    if (!code)
        return false;
    ow_sql_operation *operation = query->operation;
    /* A cancel request for one statement of a batch can interrupt any other. */
    query->needs_retry = operation->shared && interrupted && ow_cstr_starts_with(code, "57014");
    operation->outcome_unknown |= query->scan.may_commit && !operation->connection;
    ow_pg_report_error(operation, result);

    /* An object that the statement names is missing, and may be about to be created. */
    if (ow_cstr_starts_with(code, "42")) {
        ow_pg_catalog_remove(query->catalog, query->key);
        ow_pg_catalog_remove(query->catalog, query->scan.words_key);
    }
    return true;
}

static void handle_rows(ow_pg_query *query, const PGresult *result) {
    if (query->is_cancelled)
        return;
    ow_pg_add_rows(query, result);
    if (query->operation->status != OW_OK)
        query->is_cancelled = query->operation->outcome_unknown = true;
}

static void count_changes(ow_sql_operation *operation, PGresult *result) {
    const char *tag = PQcmdStatus(result);
    if (ow_cstr_starts_with(tag, "INSERT") || ow_cstr_starts_with(tag, "UPDATE") ||
        ow_cstr_starts_with(tag, "DELETE") || ow_cstr_starts_with(tag, "MERGE"))
        (void)ow_str_to_int(ow_str_of(PQcmdTuples(result)), &operation->changed_row_count);
}

static void record_row_count(const ow_pg_query *query) {
    constexpr size_t MANY_ROWS = 100;
    const ow_sql_operation *operation = query->operation;
    bool has_many_rows = operation->status == OW_OK &&
                         ow_sql_get_row_count(operation) >= MANY_ROWS &&
                         operation->rows.size <= ow_sql_get_soft_limit(operation);
    if (has_many_rows == query->had_many_rows)
        return;
    ow_pg_statement_info *info = ow_pg_catalog_find(query->catalog, query->key);
    if (info)
        info->had_many_rows = has_many_rows;
}

bool ow_pg_query_handle_result(ow_pg_query *query, const PGresult *result, bool interrupted) {
    switch (PQresultStatus(result)) {
    case PGRES_FATAL_ERROR:
        return handle_error(query, result, interrupted);
    case PGRES_PIPELINE_ABORTED: /* an earlier error in its round trip kept it from running */
        query->needs_retry = query->operation->status == OW_OK;
        return true;
    case PGRES_SINGLE_TUPLE:
        handle_rows(query, result);
        return true;
    case PGRES_TUPLES_OK:
    case PGRES_COMMAND_OK:
    case PGRES_EMPTY_QUERY:
        handle_rows(query, result);
        record_row_count(query);
        count_changes(query->operation, (PGresult *)result);
        return true;
    default:
        ow_sql_fail(query->operation, OW_MISUSE, "COPY to or from the client is not supported");
        return false;
    }
}
