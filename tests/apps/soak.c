/* Sends a client's token through the services that the query names, and returns their echoes. */
#include <outwait.h>

#include <string.h>

static ow_upstream *http1, *https, *http2;
static ow_database *db;
static ow_redis_server *cache;

static const char *repeat_token(ow_request *req, const char *token) {
    size_t size = strlen(token), repeat_count = (size_t)ow_query_int(req, "times", 1, 1, 10000);
    char *text = ow_alloc(size * repeat_count + 1, 1);
    if (!text)
        return NULL;
    for (size_t i = 0; i < repeat_count; i++)
        memcpy(text + i * size, token, size + 1);
    return text;
}

static ow_status echo_via_http(ow_request *req, ow_upstream *upstream, const char **text) {
    ow_future *call = ow_call(upstream, "/", .method = "PUT", .json = ow_json_string(*text),
                              .headers = ow_headers("Fault", ow_query(req, "fault")));
    OW_TRY(ow_await(call));
    *text = ow_json_to_string(ow_result_json(call));
    return OW_OK;
}

static ow_status echo_via_sql(ow_request *req, const char *mode, const char **text) {
    bool transaction = !strcmp(mode, "transaction");
    ow_database *connection = transaction ? ow_sql_begin(db) : db;
    ow_future *row = ow_sql_run(connection,
                                ow_statement("SELECT $1::text FROM pg_sleep($2::int / 1000.0)",
                                             *text, ow_query_int(req, "sleep_ms", 0, 0, 60000)),
                                .shared = !strcmp(mode, "shared"));
    OW_TRY(ow_await(row));
    if (transaction)
        OW_TRY(ow_await(ow_sql_commit(connection)));
    *text = ow_json_to_string(ow_json_at(ow_result_row(row), 0));
    return OW_OK;
}

static ow_status echo_via_redis(const char **text) {
    ow_future *echo = ow_redis(cache, "ECHO", *text);
    OW_TRY(ow_await(echo));
    *text = ow_json_to_string(ow_result_redis(echo));
    return OW_OK;
}

typedef struct round_trip {
    ow_request *req;
    const char *via, *text;
} round_trip;

static ow_status copy_text(void *arg) {
    round_trip *t = arg;
    t->text = ow_format("%s", t->text);
    return OW_OK;
}

static ow_status run_round_trip(void *arg) {
    round_trip *t = arg;
    if (!strcmp(t->via, "http1"))
        return echo_via_http(t->req, http1, &t->text);
    if (!strcmp(t->via, "https"))
        return echo_via_http(t->req, https, &t->text);
    if (!strcmp(t->via, "http2"))
        return echo_via_http(t->req, http2, &t->text);
    if (!strcmp(t->via, "redis"))
        return echo_via_redis(&t->text);
    if (!strcmp(t->via, "pool"))
        return ow_await_into(ow_blocking(copy_text, t), t);
    if (!strcmp(t->via, "echo"))
        return OW_OK;
    return echo_via_sql(t->req, t->via, &t->text);
}

/* Runs one round trip for each `via` concurrently, and concatenates the results into `*joined`. */
static ow_status run_round_trips(ow_request *req, const char *token, const char **joined) {
    ow_entries query = ow_all_query(req);
    round_trip t = {.req = req, .text = repeat_token(req, token)};
    ow_future **round_trips = (ow_future **)ow_alloc(query.count, sizeof(ow_future *));
    if (!round_trips || !t.text)
        return OW_NO_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < query.count; i++) {
        t.via = query.items[i].value.data;
        if (!strcmp(query.items[i].name.data, "via"))
            round_trips[count++] = ow_spawn(run_round_trip, &t);
    }
    *joined = "";
    for (size_t i = 0; i < count; i++) {
        OW_TRY(ow_await_into(round_trips[i], &t));
        *joined = ow_format("%s%s", *joined, t.text);
    }
    return OW_OK;
}

static ow_status set_deadline(ow_request *req, void *) {
    if (ow_query(req, "timeout_ms"))
        ow_set_timeout(req, ow_query_int(req, "timeout_ms", 0, 0, INT32_MAX));
    return OW_OK;
}

static ow_status send_echoes(ow_request *req) {
    const char *text;
    OW_TRY(
        run_round_trips(req, ow_body(req).len ? ow_body(req).data : ow_param(req, "token"), &text));
    return ow_send_text(req, text);
}

static ow_status stream_events(ow_request *req) {
    const char *token = ow_param(req, "token"), *text;
    OW_TRY(ow_start_events(req));
    OW_TRY(ow_subscribe(req, token));
    OW_TRY(run_round_trips(req, token, &text));
    OW_TRY(ow_publish(token, text));
    return ow_await_close(req);
}

static ow_status serve_websocket(ow_request *req) {
    OW_TRY(ow_start_websocket(req));
    OW_WHILE (true) {
        ow_websocket_message message;
        const char *text;
        OW_TRY(ow_read_message(req, &message));
        OW_TRY(run_round_trips(req, message.data.data, &text));
        OW_TRY(ow_write(req, text));
    }
}

static ow_status write_until_closed(ow_request *req) {
    const char *text = repeat_token(req, ow_param(req, "token"));
    OW_TRY(ow_start_stream(req));
    OW_WHILE (true)
        OW_TRY(ow_write(req, text));
}

int main(int argc, char **argv) {
    static const ow_filter deadline = {.action_before = set_deadline};
    ow_app *app = ow_app_new(argc, argv);
    ow_app_postgres(app);
    http1 = ow_app_upstream(app, "http1");
    https = ow_app_upstream(app, "https");
    http2 = ow_app_upstream(app, "http2");
    db = ow_app_database(app, "main");
    cache = ow_app_redis(app, "cache");
    ow_use(app, &deadline);
    ow_route(app, "/answer/{token}", send_echoes);
    ow_route(app, "GET /events/{token}", stream_events);
    ow_route(app, "GET /ws/{token}", serve_websocket);
    ow_route(app, "GET /flood/{token}", write_until_closed);
    return ow_app_run(app);
}
