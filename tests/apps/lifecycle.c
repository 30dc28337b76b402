/* Work that waits until a test opens its gate, and logs its start and its final status. */
#include <outwait.h>

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *gate_directory, *hook_mode;

/* A gate opens when a file of its name exists, which a test can arrange with no connection. */
static ow_status wait_at_gate(const char *gate) {
    const char *path = ow_format("%s/%s", gate_directory, gate);
    ow_log_info("waiting", ow_field("gate", gate));
    ow_status status = ow_cancelled();
    while (status == OW_OK && access(path, F_OK) != 0)
        status = ow_sleep(5);
    ow_log_info("ended", ow_field("gate", gate), ow_field("status", ow_status_name(status)));
    return status;
}

static ow_status respond_after_gate(ow_request *req) {
    if (ow_query(req, "timeout_ms"))
        ow_set_timeout(req, ow_query_int(req, "timeout_ms", 0, OW_NO_TIMEOUT, INT32_MAX));
    OW_TRY(ow_sleep(ow_query_int(req, "ms", 0, 0, INT32_MAX)));
    OW_TRY(wait_at_gate(ow_param(req, "gate")));
    return ow_send_text(req, "passed");
}

static ow_status job(void *gate) {
    return wait_at_gate(*(const char **)gate);
}

static ow_status start_job(ow_request *req) {
    const char *gate = ow_param(req, "gate");
    OW_TRY(ow_background(job, &gate));
    return ow_send_status(req, 202);
}

static ow_status send_thread_id(ow_request *req) {
    static thread_local char marker;
    return ow_send_text(req, ow_format("%p", (void *)&marker));
}

static atomic_int last_signal;

static void record_signal(int number) {
    last_signal = number;
}

static ow_status send_last_signal(ow_request *req) {
    return ow_send_text(req, ow_format("%d", (int)last_signal));
}

static ow_status catch_signals(ow_request *req) {
    (void)signal(SIGUSR1, record_signal);
    (void)signal(SIGUSR2, record_signal);
    return ow_send_status(req, 204);
}

static void log_cleanup(void *name) {
    ow_log_info("cleaned up", ow_field("hook", (const char *)name));
}

static ow_status run_first_hook(void *name) {
    OW_TRY(ow_defer(log_cleanup, name));
    OW_TRY(ow_sleep(1));
    ow_log_info("hook ran", ow_field("hook", (const char *)name));
    if (!strcmp(hook_mode, "fail"))
        return ow_fail(OW_FAILED, "the ledger is locked");
    return strcmp(hook_mode, "wait") == 0 ? wait_at_gate("hook") : OW_OK;
}

static ow_status run_second_hook(void *name) {
    static const char *const gate = "standing";
    ow_log_info("hook ran", ow_field("hook", (const char *)name));
    return ow_background(job, &gate, .until_stop = true);
}

/* 101 is the earliest constructor priority that a program may use. */
[[gnu::constructor(101)]] static void change_directory(void) {
    const char *directory = getenv("DESCEND");
    if (directory && chdir(directory) != 0)
        _exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    static char first[] = "first", second[] = "second";
    ow_app *app = ow_app_new(argc, argv);
    gate_directory =
        ow_app_setting(app, "test.gates", NULL, "Directory in which a file opens a gate");
    hook_mode = ow_app_setting(app, "test.hook", "pass", "What the first hook does");
    ow_app_on_start(app, run_first_hook, first);
    ow_app_on_start(app, strcmp(hook_mode, "missing") == 0 ? NULL : run_second_hook, second);
    ow_route(app, "/gate/{gate}", respond_after_gate);
    ow_route(app, "/brief/{gate}", respond_after_gate, .timeout_ms = 300);
    ow_route(app, "/endless/{gate}", respond_after_gate, .timeout_ms = OW_NO_TIMEOUT);
    ow_route(app, "POST /job/{gate}", start_job);
    ow_route(app, "GET /thread", send_thread_id);
    ow_route(app, "GET /signal", send_last_signal);
    ow_route(app, "POST /signal", catch_signals);
    return ow_app_run(app);
}
