/* Requests that wait, fail and block, for the diagnostics to report. */
#include <outwait.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static ow_upstream *stock;
static atomic_int signal_count;

static ow_status get_item(ow_request *req) {
    OW_TRY(ow_await(ow_get(stock, "/stock/{}?key={}", ow_param(req, "id"), "upstream-secret")));
    return ow_send_text(req, "in stock");
}

static ow_status look_up(void *) {
    return ow_await(ow_get(stock, "/hang?key={}", "upstream-secret"));
}

static ow_status build_wait_tree(ow_request *req) {
    ow_future *quick = ow_get(stock, "/quick");
    OW_TRY(ow_await(quick));
    ow_future *task = ow_spawn(look_up, &(int){0});
    (void)ow_delay(600000);
    OW_TRY(ow_await(task));
    return ow_send_text(req, "done");
}

static ow_status sleep_for_query_ms(ow_request *req) {
    return ow_sleep(ow_query_int(req, "ms", 0, 0, 600000));
}

static ow_status stream_events(ow_request *req) {
    OW_TRY(ow_start_events(req));
    OW_TRY(sleep_for_query_ms(req));
    return ow_query(req, "fail") ? OW_BAD_REPLY : OW_OK;
}

static ow_status fail_request(ow_request *req) {
    return ow_fail(OW_FAILED, "the password %s is wrong", ow_query(req, "password"));
}

/* Blocks its thread until standard output, which the test makes a socket, is readable. */
static ow_status block_thread(ow_request *) {
    ow_log_info("holding");
    while (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLIN}, 1, -1) < 0)
        continue;
    return OW_OK;
}

static ow_status linger(void *) {
    return ow_await(ow_get(stock, "/job"));
}

static ow_status start_job(ow_request *) {
    return ow_background(linger, &(int){0});
}

static void count_signal(int) {
    signal_count++;
}

static ow_status send_signal_count(ow_request *req) {
    return ow_send_text(req, ow_format("%d", (int)signal_count));
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    (void)signal(SIGUSR1, count_signal);
    stock = ow_app_upstream(app, "stock");
    ow_route(app, "GET /items/{id}", get_item);
    ow_route(app, "GET /tree/{name}", build_wait_tree, .timeout_ms = 60000);
    ow_route(app, "GET /sleep", sleep_for_query_ms);
    ow_route(app, "GET /stream", stream_events);
    ow_route(app, "GET /other-stream", stream_events);
    ow_route(app, "GET /fail/{name}", fail_request);
    ow_route(app, "GET /hold/loop", block_thread);
    ow_route(app, "GET /hold/pool", block_thread, .blocking = true);
    ow_route(app, "GET /job", start_job);
    ow_route(app, "GET /signals", send_signal_count);
    ow_route(app, "GET /odd\"\\é", sleep_for_query_ms);
    return ow_app_run(app);
}
