/* One route for each main code path. Each response is deterministic and includes all of the route's
 * input, so that lost data is detected. */
#include "support/echo.h"

#include <outwait.h>
#include <outwait/redis.h>
#include <outwait/sql.h>

#include <stdlib.h>

static ow_upstream *service;
static const char *directory;

static ow_status send_plaintext(ow_request *req) {
    return ow_send_text(req, "Hello, World!");
}

static ow_status echo_request(ow_request *req) {
    ow_add_header(req, "Echo", ow_query(req, "echo"));
    return ow_send_bytes(req, ow_body(req));
}

static ow_status echo_json(ow_request *req) {
    return ow_send_json(req, ow_json_set(ow_json_object(), "got", ow_body_json(req)));
}

static ow_status fan_out(ow_request *req) {
    const char *url = ow_query(req, "url");
    ow_future *get_call = url ? ow_fetch(url, .redirects = 1) : ow_get(service, "/item/{}", 1);
    ow_future *put_call =
        ow_call(service, "/echo", .method = "PUT", .json = ow_json_string("sent"));
    OW_TRY(ow_await_all(get_call, put_call));
    ow_json *both = ow_json_array();
    ow_json_push(both, ow_result_json(get_call));
    ow_json_push(both, ow_result_json(put_call));
    return ow_send_json(req, both);
}

static ow_status pipe_response(ow_request *req) {
    return ow_pipe(req, ow_call(service, "/item/1", .stream = true), .pass = {"Kind"});
}

static ow_status call_soap(ow_request *req) {
    ow_future *call = ow_soap(service, "Get", ow_json_set(ow_json_object(), "id", ow_json_int(7)),
                              .path = "/soap");
    OW_TRY(ow_await(call));
    return ow_send_json(req, ow_result_json(call));
}

static ow_status start_pair(ow_request *req) {
    ow_pair_set_text(req, "text", "words");
    ow_pair_track(req, "pause", ow_delay(0));
    return OW_OK;
}

static ow_status complete_pair(ow_request *req) {
    return ow_send_text(req, ow_pair_text(req, "text"));
}

typedef struct {
    const char *name;
    int age;
} person;

static const ow_model person_model = OW_MODEL(person, OW_BIND(person, name, .required = true),
                                              OW_BIND(person, age, .range = {0, 150}));

static ow_status add_row(ow_request *req, void *text) {
    OW_TRY(ow_sleep(0));
    ow_json_set(ow_view_data(req), text, ow_json_string(ow_format("<%s>", (char *)text)));
    return OW_OK;
}

static ow_status on_load(ow_request *req) {
    OW_TRY(ow_page_task(req, add_row, "first", .parallel = true));
    return ow_page_task(req, add_row, "second", .parallel = true);
}

static ow_status on_postback(ow_request *req) {
    return ow_page_fill(req, "name", ow_format("Dear %s", ((person *)ow_model_of(req))->name));
}

static ow_status select_rows(ow_request *, ow_json *rows) {
    for (int i = 0; i < 3; i++)
        ow_json_push(rows, ow_json_int(i));
    return OW_OK;
}

static const ow_page page = {.view = "page",
                             .form = &person_model,
                             .load = on_load,
                             .postback = on_postback,
                             .repeaters = ow_repeaters({"rows", select_rows})};

static ow_status sign_in(ow_request *req) {
    ow_sign_in(req, "ada");
    return ow_session_set(req, "cart", ow_json_string("tea"));
}

static ow_status send_session(ow_request *req) {
    ow_json *output = ow_json_array();
    ow_json_push(output, ow_json_string(ow_user(req)));
    ow_json_push(output, ow_session_get(req, "cart"));
    ow_session_set(req, "seen", ow_json_bool(true));
    return ow_send_json(req, output);
}

static ow_status save_upload(ow_request *req) {
    const char *name = ow_form(req, "name");
    OW_TRY(ow_upload_save(ow_uploaded(req, "file"), directory, name));
    ow_future *saved = ow_disk_read(directory, name, 1 << 20);
    OW_TRY(ow_await(saved));
    return ow_send_bytes(req, ow_result_bytes(saved));
}

static ow_status store_body(ow_request *req) {
    OW_TRY(ow_await(ow_disk_write(directory, "stored", ow_body(req))));
    return ow_send_file(req, directory, "stored");
}

static ow_status stream_events(ow_request *req) {
    OW_TRY(ow_start_events(req));
    OW_TRY(ow_write(req, "joined", .event = "hello"));
    OW_TRY(ow_subscribe(req, "news"));
    OW_TRY(ow_publish("news", "two\nlines", .id = "1"));
    return ow_await_close(req);
}

static ow_status echo_websocket(ow_request *req) {
    OW_TRY(ow_start_websocket(req, .protocol = "echo"));
    for (ow_websocket_message message;;) {
        OW_TRY(ow_read_message(req, &message));
        OW_TRY(ow_write(req, message.data, .binary = message.binary));
    }
}

static ow_database *db;

static ow_status read_rows(ow_request *req) {
    ow_future *found = ow_sql_run(
        db, ow_statement("SELECT n, name FROM item WHERE n <= $1 ORDER BY n", 2), .shared = true);
    OW_TRY(ow_await(found));
    return ow_send_json(req, ow_result_rows(found));
}

static ow_status update_row(ow_request *req) {
    ow_database *tx = ow_sql_begin(db);
    (void)ow_sql(tx, "UPDATE item SET name = $1 WHERE n = 3", ow_body(req));
    OW_TRY(ow_await(ow_sql_commit(tx)));
    ow_future *found = ow_sql(db, "SELECT name FROM item WHERE n = 3");
    OW_TRY(ow_await(found));
    return ow_send_json(req, ow_result_rows(found));
}

static ow_status write_row(ow_json *row, void *req) {
    return ow_write(req, ow_json_write(row));
}

static ow_status stream_rows(ow_request *req) {
    OW_TRY(ow_start_stream(req));
    return ow_sql_each(ow_sql_cursor(db, "SELECT n FROM item ORDER BY n"), write_row, req);
}

static void add_database(ow_app *app) {
#ifdef WITH_SQLITE
    ow_app_sqlite(app);
#endif
#ifdef WITH_POSTGRES
    ow_app_postgres(app);
#endif
    db = ow_app_database(app, "main");
    ow_route(app, "GET /sql/read", read_rows);
    ow_route(app, "POST /sql/write", update_row);
    ow_route(app, "GET /sql/stream", stream_rows);
}

#ifdef WITH_REDIS
static ow_status call_redis(ow_request *req) {
    ow_future *both = ow_redis_multi(ow_state(req), ow_redis_command("SET", "key", "value"),
                                     ow_redis_command("MGET", "key", "absent"));
    ow_future *one = ow_redis(ow_state(req), "ECHO", "words");
    OW_TRY(ow_await_all(both, one));
    return ow_send_json(req, ow_json_push(ow_result_redis(both), ow_result_redis(one)));
}
#endif

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    directory = ow_app_setting(app, "test.folder", NULL, "Where files are served from and saved");
    ow_app_default(app, "upstream.service.url", "http://127.0.0.1:9");
    service = ow_app_upstream(app, "service");
    ow_app_views(app, .folder = directory);
    ow_app_sessions(app);
    ow_route(app, "GET /plaintext", send_plaintext);
    ow_route(app, "POST /echo", echo_request);
    ow_route(app, "POST /gzip", echo_json, .filters = ow_filters(&ow_gzip));
    ow_route(app, "POST /json", echo_json);
    ow_route(app, "GET /fan-out", fan_out);
    ow_route(app, "GET /pipe", pipe_response);
    ow_route(app, "GET /soap", call_soap);
    ow_route_pair(app, "GET /pair", start_pair, complete_pair);
    ow_route(app, "POST /blocking", echo_json, .blocking = true);
    ow_route_page(app, "/page", &page);
    ow_route(app, "POST /sign-in", sign_in);
    ow_route(app, "GET /session", send_session);
    ow_route(app, "POST /upload", save_upload);
    ow_route(app, "POST /store", store_body);
    ow_static(app, "/static", .folder = directory);
    ow_route(app, "POST /stream", echo_body, .stream_body = true);
    ow_route(app, "GET /events", stream_events);
    ow_route(app, "GET /ws", echo_websocket);
    if (getenv("OUTWAIT_DATABASE_MAIN_URL"))
        add_database(app);
#ifdef WITH_REDIS
    if (getenv("OUTWAIT_REDIS_MAIN_URL"))
        ow_route(app, "GET /redis", call_redis, .state = ow_app_redis(app, "main"));
#endif
    return ow_app_run(app);
}
