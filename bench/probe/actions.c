/* The probe's pairs, its blocking action, and its model. */
#include "probe.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static void sleep_thread(int64_t ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static ow_status wait_async(ow_request *req) {
    ow_pair_track(req, "wait", ow_delay(ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS)));
    return OW_OK;
}

static ow_status wait_completed(ow_request *req) {
    return ow_send_text(req, "done");
}

typedef struct {
    ow_pair_handle pair;
    int64_t ms;
} thread_job;

static ow_status count_down(ow_request *req, void *text) {
    ow_pair_set_text(req, "result", text);
    return ow_pair_decrement(req, 1);
}

static void *run_thread_job(void *arg) {
    thread_job job = *(thread_job *)arg;
    free(arg);
    sleep_thread(job.ms);
    ow_pair_sync(job.pair, count_down, "done"); /* refused if the request has timed out */
    return NULL;
}

static ow_status foreign_async(ow_request *req) {
    int64_t ms = ow_query_int(req, "ms", 0, 0, PROBE_MAX_MS);
    OW_TRY(ow_cancelled());
    thread_job *given = malloc(sizeof *given);
    if (!given)
        return OW_NO_MEMORY;
    *given = (thread_job){ow_pair_handle_of(req), ms};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread_job, given) != 0) {
        free(given);
        return ow_fail(OW_BUSY, "no thread could be started");
    }
    pthread_detach(thread);
    return ow_pair_increment(req, 1);
}

static ow_status foreign_completed(ow_request *req) {
    return ow_send_text(req, ow_pair_text(req, "result"));
}

static ow_status block(ow_request *req) {
    int64_t ms = ow_query_int(req, "ms", 1000, 0, PROBE_MAX_MS);
    OW_TRY(ow_cancelled());
    sleep_thread(ms);
    return ow_send_text(req, "done");
}

typedef struct {
    const char *name;
    int age;
    bool member;
} person;

static const ow_model person_model =
    OW_MODEL(person, OW_BIND(person, name, .required = true, .max_length = 40),
             OW_BIND(person, age, .range = {0, 150}), OW_BIND(person, member));

static ow_status bind_person(ow_request *req) {
    const person *bound = ow_model_of(req);
    ow_json *json = ow_json_object();
    ow_json_set(json, "name", ow_json_string(bound->name));
    ow_json_set(json, "age", ow_json_int(bound->age));
    ow_json_set(json, "member", ow_json_bool(bound->member));
    return ow_send_json(req, json);
}

void probe_action_routes(ow_app *app) {
    ow_route_pair(app, "GET /wait-pair", wait_async, wait_completed);
    ow_route_pair(app, "GET /foreign", foreign_async, foreign_completed);
    ow_route(app, "GET /block", block, .blocking = true);
    ow_route(app, "POST /bind", bind_person, .model = &person_model,
             .filters = ow_filters(&ow_handle_error));
}
