/* One operation of every kind under one deadline, consumed in each style. */
#include <outwait.h>

enum { WEB, SOAP, SQLITE, POSTGRES, REDIS, DISK, KIND_COUNT };

static ow_upstream *web, *people;
static ow_database *local, *remote;
static ow_redis_server *cache;
static const char *directory;

static ow_future **start_operations(void) {
    ow_future **operations = ow_alloc(KIND_COUNT, sizeof(ow_future *));
    if (!operations)
        return NULL;
    ow_json *person =
        ow_json_set(ow_json_object(), "#namespace", ow_json_string("urn:people:data"));
    ow_json_set(person, "Boss", ow_json_string("soap"));
    operations[WEB] = ow_get(web, "/hello/web");
    operations[SOAP] = ow_soap(people, "Echo", ow_json_set(ow_json_object(), "person", person),
                               .ns = "urn:people", .path = "/11", .read_only = true);
    operations[SQLITE] = ow_sql(local, "SELECT $1 AS word", "sqlite");
    operations[POSTGRES] = ow_sql(remote, "SELECT $1 AS word", "postgres");
    operations[REDIS] = ow_redis(cache, "ECHO", "redis");
    operations[DISK] = ow_disk_read(directory, "word", 100);
    return operations;
}

static ow_status send_results(ow_request *req, ow_future **operations) {
    ow_json *words = ow_json_array();
    ow_json_push(words, ow_json_int(ow_result_code(operations[WEB])));
    ow_json_push(words,
                 ow_json_get(ow_json_get(ow_result_json(operations[SOAP]), "EchoResult"), "Boss"));
    ow_json_push(words, ow_json_get(ow_result_row(operations[SQLITE]), "word"));
    ow_json_push(words, ow_json_get(ow_result_row(operations[POSTGRES]), "word"));
    ow_json_push(words, ow_result_redis(operations[REDIS]));
    ow_json_push(words, ow_json_str(ow_result_bytes(operations[DISK])));
    return ow_send_json(req, words);
}

static ow_status await_operations(ow_request *req) {
    ow_future **operations = start_operations();
    if (!operations)
        return OW_NO_MEMORY;
    OW_TRY(ow_await_all(operations[WEB], operations[SOAP], operations[SQLITE], operations[POSTGRES],
                        operations[REDIS], operations[DISK]));
    return send_results(req, operations);
}

static ow_status on_settled(ow_future *future, void *req) {
    OW_TRY(ow_end(future));
    return ow_pair_decrement(req, 1);
}

static ow_status start_pair(ow_request *req) {
    char style = *ow_param(req, "style");
    ow_future **operations = start_operations();
    ow_event *completed = ow_event_new();
    ow_event_subscribe(completed, on_settled, req);
    ow_pair_increment(req, style == 't' ? 0 : KIND_COUNT);
    for (size_t i = 0; operations && i < KIND_COUNT; i++) {
        if (style == 'b')
            ow_begin(operations[i], on_settled, req);
        else if (style == 'e')
            ow_event_start(completed, operations[i]);
        else
            ow_pair_track(req, ow_format("%zu", i), operations[i]);
    }
    return ow_pair_set_data(req, "all", (void *)operations);
}

static ow_status complete_pair(ow_request *req) {
    ow_future **operations = (ow_future **)ow_pair_data(req, "all");
    return operations ? send_results(req, operations) : OW_MISUSE;
}

static ow_status echo_word(ow_request *req) {
    ow_future *reply = ow_redis(cache, "ECHO", ow_param(req, "word"));
    OW_TRY(ow_await(reply));
    return ow_send_json(req, ow_result_redis(reply));
}

static ow_status start_after_deadline(void *) {
    ow_status sleep_status = ow_sleep(60000);
    return start_operations() ? sleep_status : OW_NO_MEMORY;
}

static ow_status exceed_deadline(ow_request *) {
    return ow_within(1, start_after_deadline, NULL);
}

static bool stop_requested; /* for one loop only */

static ow_status echo_once(void *) {
    return ow_await(ow_redis(cache, "ECHO", "busy"));
}

/* Starts each command in the loop iteration that receives the previous reply, so the pipeline is
 * never idle. */
static ow_status run_busy_loop(ow_request *req) {
    while (!stop_requested)
        OW_TRY(ow_within(OW_NO_TIMEOUT, echo_once, NULL));
    return ow_send_text(req, "rested");
}

static ow_status stop_busy_loop(ow_request *req) {
    stop_requested = true;
    return ow_send_text(req, "resting");
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_app_sqlite(app);
    ow_app_postgres(app);
    web = ow_app_upstream(app, "web");
    people = ow_app_upstream(app, "people");
    local = ow_app_database(app, "local");
    remote = ow_app_database(app, "remote");
    cache = ow_app_redis(app, "cache");
    directory = ow_app_setting(app, "app.folder", NULL, "Where the file is");
    ow_route(app, "GET /await", await_operations);
    ow_route_pair(app, "GET /pair/{style}", start_pair, complete_pair);
    ow_route(app, "GET /echo/{word}", echo_word);
    ow_route(app, "GET /late", exceed_deadline);
    ow_route(app, "GET /busy", run_busy_loop);
    ow_route(app, "GET /rest", stop_busy_loop);
    return ow_app_run(app);
}
