/* Blocking actions and thread pool jobs. block_at_gate blocks its thread until a file with the
 * gate's name exists. */
#include <outwait.h>

#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

static const char *gate_directory;
static atomic_int run_count;

static void block_at_gate(const char *gate) {
    const char *path = ow_format("%s/%s", gate_directory, gate);
    ow_log_info("waiting", ow_field("gate", gate));
    while (access(path, F_OK) != 0)
        usleep(2000);
}

static void log_release(void *gate) {
    ow_log_info("released", ow_field("gate", (const char *)gate));
}

static void apply_timeout(ow_request *req, const char *name) {
    if (ow_query(req, name))
        ow_set_timeout(req, ow_query_int(req, name, 0, OW_NO_TIMEOUT, INT32_MAX));
}

static ow_status before_action(ow_request *req, void *) {
    const char *tag = ow_query(req, "tag");
    if (tag) {
        OW_TRY(ow_defer(log_release, (void *)tag));
        ow_log_info("arrived", ow_field("gate", tag));
    }
    apply_timeout(req, "timeout_ms");
    ow_set_item(req, "user", "ada");
    return ow_add_header(req, "X-Before", "filter");
}

static ow_status after_action(ow_request *req, void *) {
    const char *note = ow_item(req, "note");
    return note ? ow_add_header(req, "X-After", note) : OW_OK;
}

static ow_status block_until_gate_opens(ow_request *req) {
    apply_timeout(req, "inner_ms");
    block_at_gate(ow_param(req, "gate"));
    ow_log_info("ended", ow_field("gate", ow_param(req, "gate")),
                ow_field("status", ow_status_name(ow_cancelled())), ow_field("body", ow_body(req)));
    return ow_send_text(req, ow_time_left_ms() == OW_NO_TIMEOUT ? "endless" : "passed");
}

static ow_status count_run(ow_request *req) {
    apply_timeout(req, "inner_ms");
    return ow_send_text(req, ow_format("%d", ++run_count));
}

static ow_json *describe_request(ow_request *req) {
    ow_json *json = ow_json_object();
    ow_json_set(json, "name", ow_json_string(ow_param(req, "name")));
    ow_json_set(json, "n", ow_json_int(ow_query_int(req, "n", 0, 0, 9)));
    ow_json_set(json, "cookie", ow_json_string(ow_cookie(req, "c")));
    ow_json_set(json, "body", ow_body_json(req));
    return json;
}

static ow_status send_full_response(ow_request *req) {
    OW_TRY(ow_add_header(req, "X-User", ow_item(req, "user")));
    ow_set_item(req, "note", ow_format("from %s", "the pool"));
    return ow_send_json(req, describe_request(req), .status = 201);
}

static ow_status reject_request(ow_request *req) {
    OW_TRY(ow_add_header(req, "X-Why", "sold"));
    return ow_reject(req, 410, "item %d is gone", 7);
}

static ow_status fail_after_send(ow_request *req) {
    OW_TRY(ow_send_text(req, "half"));
    return ow_fail(OW_FAILED, "the disk is full");
}

static ow_status await_on_the_pool(ow_request *) {
    return ow_sleep(1);
}

static ow_status send_file(ow_request *req) {
    return ow_send_file(req, gate_directory, ow_param(req, "name"));
}

typedef struct {
    ow_request *req;
    ow_json *json;
} job_state;

static ow_status read_request(void *arg) {
    job_state *self = arg;
    self->json = describe_request(self->req);
    return OW_OK;
}

/* The event loop reads the request concurrently with the job. */
static ow_status read_in_a_job(ow_request *req) {
    job_state job = {req};
    ow_future *read_job = ow_blocking(read_request, &job);
    (void)ow_all_cookies(req);
    (void)ow_body_json(req);
    OW_TRY(ow_await_into(read_job, &job));
    return ow_send_json(req, job.json);
}

static ow_status send_response(void *arg) {
    return ow_send_text(((job_state *)arg)->req, "from a job");
}

static ow_status respond_in_a_job(ow_request *req) {
    return ow_await(ow_blocking(send_response, &((job_state){req})));
}

static ow_status block_and_check_deadline(void *) {
    block_at_gate("job");
    return ow_time_left_ms() == OW_NO_TIMEOUT ? OW_OK : OW_FAILED;
}

static ow_status clear_deadline_during_job(ow_request *req) {
    ow_future *job = ow_blocking(block_and_check_deadline, &((job_state){req}));
    ow_set_timeout(req, OW_NO_TIMEOUT);
    ow_log_info("lifted");
    return ow_await(job);
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    gate_directory =
        ow_app_setting(app, "test.gates", NULL, "Directory in which a file opens a gate");
    ow_use(app, &((ow_filter){.action_before = before_action, .action_after = after_action}));
    ow_route(app, "/gate/{gate}", block_until_gate_opens, .blocking = true);
    ow_route(app, "/count", count_run, .blocking = true);
    ow_route(app, "/full/{name}", send_full_response, .blocking = true);
    ow_route(app, "/reject", reject_request, .blocking = true);
    ow_route(app, "/fail", fail_after_send, .blocking = true);
    ow_route(app, "/await", await_on_the_pool, .blocking = true);
    ow_route(app, "/blocking-file/{name}", send_file, .blocking = true);
    ow_route(app, "/file/{name}", send_file);
    ow_route(app, "/job/read/{name}", read_in_a_job);
    ow_route(app, "/job/answer", respond_in_a_job);
    ow_route(app, "/job/lift", clear_deadline_during_job);
    return ow_app_run(app);
}
