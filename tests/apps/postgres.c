/* Runs the SQL in the query, and reports every result field of its future. */
#include <outwait.h>
#include <outwait/sql.h>

#include <stdlib.h>
#include <string.h>

static ow_database *db;

static ow_status report_statement(ow_request *req, ow_future *statement) {
    ow_timeout(statement, ow_query_int(req, "timeout_ms", -1, 0, INT32_MAX));
    OW_TRY(ow_await_settled(statement));
    ow_json *out = ow_json_object();
    ow_json_set(out, "status", ow_json_string(ow_status_name(ow_result_status(statement))));
    ow_json_set(out, "error", ow_json_string(ow_result_error(statement)));
    ow_json_set(out, "code", ow_json_string(ow_result_sql_code(statement)));
    ow_json_set(out, "message", ow_json_string(ow_result_sql_message(statement)));
    ow_json_set(out, "unknown", ow_json_bool(ow_result_outcome_unknown(statement)));
    ow_json_set(out, "changed", ow_json_int(ow_result_changed(statement)));
    ow_json_set(out, "rows", ow_result_rows(statement));
    return ow_send_json(req, out);
}

static ow_status run_statement(ow_request *req) {
    const char *text = ow_query(req, "sql"), *value = ow_query(req, "value");
    if (ow_body(req).len)
        return report_statement(req, ow_sql(db, text, ow_sql_bytes(ow_body(req))));
    return report_statement(req, value ? ow_sql(db, text, value) : ow_sql(db, text));
}

/* Responds with the row count, or fails with the statement's status. */
static ow_status count_rows(ow_request *req) {
    const char *text = ow_query(req, "sql"), *value = ow_query(req, "value");
    ow_future *statement = value ? ow_sql(db, text, value) : ow_sql(db, text);
    OW_TRY(ow_await(statement));
    return ow_send_text(req, ow_format("%zu", ow_json_count(ow_result_rows(statement))));
}

static ow_status run_transaction(ow_request *req) {
    ow_database *tx = ow_sql_begin(db, .serializable = ow_query(req, "serializable") != NULL);
    ow_entries query = ow_all_query(req);
    for (size_t i = 0; i < query.count; i++)
        if (strcmp(query.items[i].name.data, "sql") == 0)
            (void)ow_sql(tx, query.items[i].value.data);
    return report_statement(req, ow_sql_commit(tx));
}

/* Starts every `sql` parameter, and every `timed` one with a 100 ms timeout, in one loop
 * iteration. Responds with the first value of each, or its status. */
static ow_status run_shared_reads(ow_request *req) {
    ow_entries query = ow_all_query(req);
    ow_future **reads = (ow_future **)ow_alloc(query.count, sizeof(ow_future *));
    if (!reads)
        return OW_NO_MEMORY;
    for (size_t i = 0; i < query.count; i++) {
        reads[i] = ow_sql_run(db, ow_statement(query.items[i].value.data), .shared = true);
        ow_timeout(reads[i], strcmp(query.items[i].name.data, "timed") == 0 ? 100 : OW_NO_TIMEOUT);
    }
    OW_TRY(ow_await_settled_of(reads, query.count));
    ow_json *out = ow_json_array();
    for (size_t i = 0; i < query.count; i++) {
        ow_status status = ow_result_status(reads[i]);
        ow_json_push(out, status == OW_OK ? ow_json_at(ow_result_row(reads[i]), 0)
                                          : ow_json_string(ow_status_name(status)));
    }
    return ow_send_json(req, out);
}

typedef struct {
    const char *text;
    ow_future *statement;
} child_step;

static ow_status run_child_step(void *arg) {
    child_step *step = arg;
    step->statement = ow_sql(db, step->text);
    return ow_await_settled(step->statement);
}

static ow_future *start_step(const char *kind, const char *text, ow_database **transaction) {
    if (strcmp(kind, "begin") == 0)
        return ow_sql_begun(*transaction = ow_sql_begin(db));
    if (strcmp(kind, "end") == 0)
        return strcmp(text, "commit") == 0 ? ow_sql_commit(*transaction)
                                           : ow_sql_rollback(*transaction);
    if (strcmp(kind, "cancel_commit") == 0) {
        ow_future *commit = ow_sql_commit(*transaction);
        ow_cancel(commit);
        return commit;
    }
    if (strcmp(kind, "child") == 0) {
        child_step step = {text};
        return ow_await_into(ow_spawn(run_child_step, &step), &step) == OW_OK ? step.statement
                                                                              : NULL;
    }
    if (strcmp(kind, "sleep") == 0)
        return ow_delay(strtol(text, NULL, 10));
    return ow_sql_run(strcmp(kind, "tx") == 0 ? *transaction : db, ow_statement(text),
                      .shared = strcmp(kind, "shared") == 0);
}

/* Runs the steps that the query lists, awaiting each but those named `start`. Responds with the
 * first value of each, or its error. */
static ow_status run_steps(ow_request *req) {
    ow_entries steps = ow_all_query(req);
    ow_database *transaction = NULL;
    ow_json *out = ow_json_array();
    for (size_t i = 0; i < steps.count; i++) {
        const char *kind = steps.items[i].name.data;
        ow_future *step = start_step(kind, steps.items[i].value.data, &transaction);
        if (strcmp(kind, "start") == 0)
            continue;
        OW_TRY(ow_await_settled(step));
        if (strcmp(kind, "sleep") != 0)
            ow_json_push(out, ow_result_status(step) == OW_OK
                                  ? ow_json_at(ow_result_row(step), 0)
                                  : ow_json_string(ow_result_error(step)));
    }
    return ow_send_json(req, out);
}

typedef struct row_counter {
    int64_t row_count, max_rows;
} row_counter;

static ow_status count_row(ow_json *row, void *arg) {
    row_counter *counter = arg;
    int64_t n = 0;
    if (!ow_json_to_int(ow_json_at(row, 0), &n) || n != ++counter->row_count)
        return OW_BAD_REPLY;
    return n == counter->max_rows ? OW_NOT_FOUND : OW_OK;
}

static ow_status stream_rows(ow_request *req) {
    row_counter counter = {.max_rows = ow_query_int(req, "max_rows", 0, 0, INT32_MAX)};
    OW_TRY(ow_sql_each(ow_sql_cursor(db, ow_query(req, "sql")), count_row, &counter));
    return ow_send_text(req, ow_format("%lld", (long long)counter.row_count));
}

static ow_status send_plaintext(ow_request *req) {
    return ow_send_text(req, "Hello, World!");
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_postgres(app);
    db = ow_app_database(app, "main");
    ow_route(app, "/run", run_statement);
    ow_route(app, "GET /count", count_rows);
    ow_route(app, "GET /transaction", run_transaction);
    ow_route(app, "GET /shared", run_shared_reads);
    ow_route(app, "GET /steps", run_steps);
    ow_route(app, "GET /stream", stream_rows);
    ow_route(app, "GET /plaintext", send_plaintext);
    return ow_app_run(app);
}
