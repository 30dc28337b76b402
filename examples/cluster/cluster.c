/* Notes, served by any number of instances behind haproxy.cfg. None keeps anything of its own: the
 * session is in a cookie, the notes are in PostgreSQL, and the rate limit is in Redis. */
#include <outwait.h>

static ow_database *db;

/* Instances may start together, so an advisory lock serializes them. */
static ow_status create_table(void *) {
    ow_database *change = ow_sql_begin(db);
    ow_sql(change, "SELECT pg_advisory_xact_lock(1)");
    ow_sql(change, "CREATE TABLE IF NOT EXISTS notes "
                   "(id bigserial PRIMARY KEY, author text NOT NULL, body text NOT NULL)");
    return ow_await(ow_sql_commit(change));
}

static ow_status check_database(void *) {
    return ow_await(ow_sql(db, "SELECT 1"));
}

/* It accepts any name. A real service checks a password here. */
static ow_status sign_in(ow_request *req) {
    return ow_sign_in(req, ow_param(req, "name"));
}

static ow_status add_note(ow_request *req) {
    const char *text = ow_form(req, "text");
    if (!text)
        return ow_reject(req, 400, "a note needs the form field \"text\"");
    ow_future *added = ow_sql(db, "INSERT INTO notes (author, body) VALUES ($1, $2) RETURNING id",
                              ow_user(req), text);
    OW_TRY(ow_await(added));
    return ow_send_json(req, ow_result_row(added), .status = 201);
}

static ow_status list_notes(ow_request *req) {
    ow_future *notes = ow_sql(
        db, "SELECT id, body FROM notes WHERE author = $1 ORDER BY id DESC LIMIT 20", ow_user(req));
    OW_TRY(ow_await(notes));
    return ow_send_json(req, ow_result_rows(notes));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_default(app, "server.trusted_proxies", "127.0.0.1");
    ow_app_default(app, "server.shutdown_delay_ms", "2s"); /* for HAProxy to notice */
    ow_app_postgres(app);
    db = ow_app_database(app, "notes");
    ow_redis_server *limits = ow_app_redis(app, "limits");
    ow_app_on_start(app, create_table, NULL);
    ow_app_ready_check(app, "database", check_database, NULL);

    ow_route(app, "POST /sign-in/{name}", sign_in,
             .filters = ow_filters(ow_rate_limit(limits, .name = "sign-in", .requests = 5,
                                                 .timeout_ms = 2000, .fail_closed = true)));

    ow_controller *notes = ow_controller_new(app, "/notes");
    ow_use(notes, ow_require_sign_in(app, "/sign-in"));
    ow_use(notes, ow_rate_limit(limits, .name = "notes", .requests = 6000, .key = ow_user));
    ow_route(notes, "GET /", list_notes);
    ow_route(notes, "POST /", add_note);
    return ow_app_run(app);
}
