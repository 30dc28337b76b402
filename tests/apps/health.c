/* Crashes, stalls, readiness checks and the client's address, on request. */
#define _GNU_SOURCE
#include <errno.h>
#include <outwait.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static atomic_int store_state; /* 0 works, 1 fails, 2 hangs */

[[gnu::noinline, gnu::no_sanitize("undefined")]] static void go_wrong(int number) {
    static volatile int *volatile null_pointer;
    if (number == SIGSEGV)
        *null_pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference): the crash under test */
    else if (number == SIGABRT)
        abort();
    else
        (void)raise(number);
    store_state = 0;
}

static ow_status crash(ow_request *req) {
    ow_log_info("about to crash");
    go_wrong((int)ow_query_int(req, "signal", SIGSEGV, 1, 64));
    return ow_send_text(req, "survived");
}

/* The symbolizer is this program started again, so it inherits the variable and hangs here. */
static void hang_if_requested(int, char **, char **environment) {
    for (; *environment; environment++)
        if (strcmp(*environment, "VITALS_HANG=1") == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
            pause();
}

[[gnu::used, gnu::section(".preinit_array")]] static typeof(hang_if_requested) *hook =
    hang_if_requested;

static ow_status crash_with_hung_symbolizer(ow_request *) {
    setenv("VITALS_HANG", "1", 1);
    abort();
}

/* glibc aborts inside the second free, with the arena's lock held. */
static ow_status crash_in_free(ow_request *) {
    char *volatile block = malloc(4096), *volatile neighbor = malloc(4096);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc): the crash under test */
    free(neighbor);
    return OW_OK;
}

static void crash_in_cleanup(void *) {
    go_wrong(SIGSEGV);
    store_state = 0;
}

static ow_status crash_later(ow_request *) {
    return ow_defer(crash_in_cleanup, NULL);
}

static int64_t read_clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool wait_for_recv_timeout(int ms) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        return false;
    struct timeval limit = {ms / 1000, ms % 1000 * 1000L};
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    bool timed_out = recv(pair[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN;
    close(pair[0]);
    close(pair[1]);
    return timed_out;
}

static bool spin_cpu(int ms) {
    int64_t end = read_clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
    while (read_clock_ms(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return true;
}

static ow_status hold_the_loop(ow_request *req) {
    const char *mode = ow_param(req, "how");
    int ms = (int)ow_query_int(req, "ms", 0, 0, 10000);
    ow_log_info("holding");
    int64_t start = read_clock_ms(CLOCK_MONOTONIC);
    bool completed = !strcmp(mode, "sleep")  ? usleep((useconds_t)ms * 1000) == 0
                     : !strcmp(mode, "poll") ? poll(NULL, 0, ms) == 0
                     : !strcmp(mode, "recv") ? wait_for_recv_timeout(ms)
                                             : spin_cpu(ms);
    completed = completed && read_clock_ms(CLOCK_MONOTONIC) - start >= ms - 10;
    return ow_send_text(req, completed ? "whole" : "cut short");
}

static ow_status send_process_id(ow_request *req) {
    return ow_send_text(req, ow_format("%d", getpid()));
}

static ow_status describe_client(ow_request *req) {
    return ow_send_text(req, ow_format("%s %s://%s", ow_client_address(req),
                                       ow_is_secure(req) ? "https" : "http", ow_host(req)));
}

static ow_status set_store_state(ow_request *req) {
    store_state = (int)ow_query_int(req, "state", 0, 0, 2);
    return OW_OK;
}

static ow_status check_store(void *) {
    OW_TRY(ow_sleep(store_state == 2 ? 60000 : 1));
    return store_state ? ow_fail(OW_FAILED, "the disk is full") : OW_OK;
}

static ow_status reject_unknown_client(ow_request *req, void *) {
    return ow_header(req, "X-Stranger") ? ow_reject(req, 401, "who is it?") : OW_OK;
}

int main(int argc, char **argv) {
    ow_app *app = ow_app_new(argc, argv);
    ow_use(app, &(ow_filter){.authorize = reject_unknown_client});
    ow_app_ready_check(app, "store", check_store, NULL);
    ow_route(app, "GET /crash/task", crash);
    ow_route(app, "GET /crash/pool", crash, .blocking = true);
    ow_route(app, "GET /crash/loop", crash_later);
    ow_route(app, "GET /crash/free", crash_in_free);
    ow_route(app, "GET /crash/stuck", crash_with_hung_symbolizer);
    ow_route(app, "GET /hold/{how}", hold_the_loop);
    ow_route(app, "GET /client", describe_client);
    ow_route(app, "GET /store", set_store_state);
    ow_route(app, "/pid", send_process_id);
    ow_route(app, "GET /{anything}", send_process_id);
    return ow_app_run(app);
}
