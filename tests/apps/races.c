/* Every kind of waiting, for test_races.py. A request's work takes `work` ms, its deadline is
 * `limit` ms after it starts, and the response body is its `id`. The program exits with a failure
 * if a request got two responses or was never released. */
#include <outwait.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_MS = 60000, FOREIGN_THREAD_COUNT = 4 };

static atomic_int unreleased_count, fault_count;
static ow_semaphore *permits;

typedef struct {
    int response_count, result_hook_count;
} request_counters;

static int64_t get_query_ms(ow_request *req, const char *name) {
    return ow_query_int(req, name, 0, 0, TIMEOUT_MS);
}

static void release_request(void *arg) {
    const request_counters *counters = arg;
    fault_count += counters->response_count > 1 || counters->result_hook_count > 1;
    unreleased_count--;
}

/* `limit` counts from now, so that the deadline races the work and not the admission queue. */
static ow_status admit_request(ow_request *req, void *) {
    request_counters *counters = ow_alloc(1, sizeof *counters);
    ow_set_item(req, "tally", counters);
    unreleased_count++;
    OW_TRY(ow_defer(release_request, counters));
    ow_set_timeout(req, TIMEOUT_MS - ow_time_left_ms() + get_query_ms(req, "limit"));
    return OW_OK;
}

static ow_status add_id_header(ow_request *req, void *) {
    request_counters *counters = ow_item(req, "tally");
    if (counters)
        counters->result_hook_count++;
    return ow_add_header(req, "X-Id", ow_query(req, "id"));
}

static ow_status send_id(ow_request *req, const char *id) {
    ((request_counters *)ow_item(req, "tally"))->response_count++;
    return ow_send_text(req, id);
}

static ow_status complete_pair(ow_request *req) {
    return send_id(req, ow_pair_text(req, "id"));
}

/* What a foreign thread does at `deadline`: call `sync_function` on the pair, or if that is NULL,
 * resolve the promise. */
typedef struct {
    int64_t deadline;
    char *id; /* malloc'd, so that a payload with no owner shows as a leak */
    ow_promise promise;
    ow_pair_handle pair;
    ow_status (*sync_function)(ow_request *req, void *id);
} thread_command;

static int command_pipe[2];

static void *run_commands(void *) {
    for (thread_command next; read(command_pipe[0], &next, sizeof next) == sizeof next;) {
        int64_t remaining_ms = next.deadline - ow_now_ms();
        if (remaining_ms > 0)
            usleep((useconds_t)remaining_ms * 1000);
        ow_status status = next.sync_function ? ow_pair_sync(next.pair, next.sync_function, next.id)
                                              : ow_promise_resolve(next.promise, next.id, free);
        fault_count += status != OW_OK && status != OW_TOO_LATE;
        if (next.sync_function || status != OW_OK)
            free(next.id);
    }
    return NULL;
}

static ow_status send_command(ow_request *req, thread_command command) {
    command.deadline = ow_now_ms() + get_query_ms(req, "work");
    command.id = strdup(ow_query(req, "id"));
    if (write(command_pipe[1], &command, sizeof command) == sizeof command)
        return OW_OK;
    free(command.id);
    return OW_FAILED;
}

static ow_status decrement_pair(ow_request *req, void *id) {
    ow_pair_set_text(req, "id", id);
    return ow_pair_decrement(req, 1);
}

static ow_status finish_pair(ow_request *req, void *id) {
    ow_pair_set_text(req, "id", id);
    return ow_pair_finish(req);
}

static ow_status sync_twice(ow_request *req) {
    thread_command command = {.pair = ow_pair_handle_of(req), .sync_function = decrement_pair};
    ow_pair_increment(req, 2);
    OW_TRY(send_command(req, command));
    return send_command(req, command);
}

static ow_status finish_or_elapse(ow_request *req) {
    ow_pair_set_text(req, "id", ow_query(req, "id"));
    ow_pair_track(req, "delay", ow_delay(get_query_ms(req, "work")));
    return send_command(
        req, (thread_command){.pair = ow_pair_handle_of(req), .sync_function = finish_pair});
}

static ow_status await_promise(ow_request *req) {
    thread_command command = {0};
    ow_future *future = ow_promise_new(&command.promise, "errand");
    OW_TRY(send_command(req, command));
    OW_TRY(ow_await(future));
    return send_id(req, ow_result_data(future));
}

static ow_status hold_a_permit(ow_request *req) {
    OW_TRY(ow_acquire(permits));
    OW_TRY(ow_sleep(get_query_ms(req, "work")));
    return send_id(req, ow_query(req, "id"));
}

static const char *work_on_the_pool(ow_request *req) {
    usleep((useconds_t)get_query_ms(req, "work") * 1000);
    return ow_format("%s", ow_query(req, "id"));
}

static ow_status run_blocking_action(ow_request *req) {
    return ow_send_text(req, work_on_the_pool(req));
}

typedef struct {
    ow_request *req;
    const char *id;
} job_state;

static ow_status run_job(void *arg) {
    job_state *self = arg;
    self->id = work_on_the_pool(self->req);
    return OW_OK;
}

static ow_status end_job(ow_future *future, void *req) {
    job_state done;
    OW_TRY(ow_end_into(future, &done));
    return decrement_pair(req, (void *)done.id);
}

static ow_status begin_job(ow_request *req) {
    ow_begin(ow_blocking(run_job, &((job_state){req})), end_job, req);
    return ow_pair_increment(req, 1);
}

static int run_server(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    permits = ow_semaphore_new(8);
    ow_controller *races = ow_controller_new(app, "/race", .timeout_ms = TIMEOUT_MS);
    ow_use(races, &((ow_filter){.authorize = admit_request, .result_before = add_id_header}));
    ow_route_pair(races, "/sync", sync_twice, complete_pair);
    ow_route_pair(races, "/finish", finish_or_elapse, complete_pair);
    ow_route_pair(races, "/job", begin_job, complete_pair);
    ow_route(races, "/promise", await_promise);
    ow_route(races, "/permit", hold_a_permit);
    ow_route(races, "/block", run_blocking_action, .blocking = true);
    return ow_app_run(app);
}

int main(int argc, char **argv) {
    pthread_t threads[FOREIGN_THREAD_COUNT];
    if (pipe(command_pipe) != 0)
        return EXIT_FAILURE;
    for (int i = 0; i < FOREIGN_THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, run_commands, NULL);
    int status = run_server(argc, argv);
    close(command_pipe[1]);
    for (int i = 0; i < FOREIGN_THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    return unreleased_count || fault_count ? EXIT_FAILURE : status;
}
