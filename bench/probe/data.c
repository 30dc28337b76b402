/* The probe's database routes, the same on both engines. */
#include "probe.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WORLD_ROWS = 10000 };

static ow_database *db;

static bool shares(ow_request *req) {
    return ow_query_int(req, "shared", 0, 0, 1);
}

/* A generator for each loop, since rand() takes a lock. */
static int64_t get_random_id(void) {
    static thread_local unsigned seed = 1;
    return 1 + rand_r(&seed) % WORLD_ROWS;
}

static ow_status world(ow_request *req) {
    int64_t id = ow_query_int(req, "id", get_random_id(), INT32_MIN, INT32_MAX);
    ow_future *found = ow_sql_run(
        db,
        ow_statement("SELECT id, randomnumber AS \"randomNumber\" FROM world WHERE id = $1", id),
        .shared = shares(req));
    OW_TRY(ow_await(found));
    ow_json *row = ow_result_row(found);
    return row ? ow_send_json(req, row) : OW_NOT_FOUND;
}

static ow_status worlds(ow_request *req) {
    ow_future *found = ow_sql(
        db, "SELECT id, randomnumber AS \"randomNumber\" FROM world WHERE id <= $1 ORDER BY id",
        ow_query_int(req, "n", 1, 0, WORLD_ROWS));
    OW_TRY(ow_await(found));
    return ow_send_json(req, ow_result_rows(found));
}

typedef struct {
    const char *message;
    ow_json *row;
} fortune;

static int compare_by_message(const void *a, const void *b) {
    return strcmp(((const fortune *)a)->message, ((const fortune *)b)->message);
}

static ow_json *sort_by_message(const ow_json *rows) {
    size_t count = ow_json_count(rows);
    fortune *all = ow_alloc(count, sizeof *all);
    if (!all)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        ow_json *row = ow_json_at(rows, i);
        const char *message = ow_json_to_str(ow_json_get(row, "message")).data;
        all[i] = (fortune){message ? message : "", row};
    }
    qsort(all, count, sizeof *all, compare_by_message);
    ow_json *sorted = ow_json_array();
    for (size_t i = 0; i < count; i++)
        ow_json_push(sorted, all[i].row);
    return sorted;
}

static ow_status fortunes(ow_request *req) {
    ow_future *found =
        ow_sql_run(db, ow_statement("SELECT id, message FROM fortune"), .shared = shares(req));
    OW_TRY(ow_await(found));
    ow_json *added = ow_json_set(ow_json_object(), "id", ow_json_int(0));
    ow_json_set(added, "message", ow_json_string("Additional fortune added at request time."));
    ow_json *rows = sort_by_message(ow_json_push(ow_result_rows(found), added));
    return ow_view(req, "fortunes", ow_json_set(ow_json_object(), "fortunes", rows));
}

static ow_status sql_sleep(ow_request *req) {
    double seconds = (double)ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS) / 1000;
    OW_TRY(ow_await(ow_sql(db, "SELECT pg_sleep($1)", seconds)));
    return ow_send_text(req, "done");
}

/* On first use, so that the database need not be up at start. */
static ow_status create_notes(void) {
    static atomic_bool created;
    if (created)
        return OW_OK;
    const char *create = "CREATE TABLE IF NOT EXISTS note (text TEXT NOT NULL)";
    ow_future *first = ow_sql(db, create);
    OW_TRY(ow_await_settled(first));
    /* On PostgreSQL, of two that create it at once, one fails. */
    OW_TRY(ow_await(ow_result_sql_error(first) ? ow_sql(db, create) : first));
    created = true;
    return OW_OK;
}

static ow_status add_note(ow_request *req) {
    OW_TRY(create_notes());
    OW_TRY(ow_await(ow_sql(db, "INSERT INTO note (text) VALUES ($1)", ow_body(req))));
    return ow_send_status(req, 201);
}

static ow_status list_notes(ow_request *req) {
    OW_TRY(create_notes());
    ow_future *found = ow_sql(db, "SELECT text FROM note");
    OW_TRY(ow_await(found));
    ow_json *rows = ow_result_rows(found), *texts = ow_json_array();
    for (size_t i = 0; i < ow_json_count(rows); i++)
        ow_json_push(texts, ow_json_get(ow_json_at(rows, i), "text"));
    return ow_send_json(req, texts);
}

void probe_data_routes(ow_app *app) {
    const char *url = getenv("DATABASE_URL");
    if (!url)
        return;
#ifdef WITH_SQLITE
    ow_app_sqlite(app);
#endif
#ifdef WITH_POSTGRES
    ow_app_postgres(app);
#endif
    ow_app_default(app, "database.main.url", url);
    db = ow_app_database(app, "main");
    ow_route(app, "GET /db", world);
    ow_route(app, "GET /rows", worlds);
    ow_route(app, "GET /fortunes", fortunes);
    ow_route(app, "GET /sql-sleep", sql_sleep);
    ow_route(app, "POST /notes", add_note);
    ow_route(app, "GET /notes", list_notes);
}
