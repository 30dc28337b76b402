/* Backtraces, stack samples and crash reports, which read a processor's registers. It needs no
 * library, so that it cross-compiles: this file symbolizes frames instead of libdw. */
#include "async/task.h"
#include "runtime/crash.h"
#include "runtime/stack_sample.h"
#include "runtime/symbolizer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

/* No loop runs here, and so no task. */
thread_local struct ow_current ow_current;
const char *ow_task_get_stack_bottom(const ow_task *) {
    return NULL;
}

static ow_thread spinning_thread;
static atomic_bool spinning;
static volatile int *volatile null_pointer;

static void expect_true(bool condition, const char *description, ow_str text) {
    if (condition)
        return;
    (void)fprintf(stderr, "expected %s in: %.*s\n", description, OW_STR_ARGS(text));
    exit(EXIT_FAILURE);
}

static void expect_substring(ow_str text, const char *substring) {
    expect_true(memmem(text.data, text.len, substring, strlen(substring)), substring, text);
}

static void *spin(void *) {
    spinning_thread = ow_thread_self();
    for (spinning = true; spinning;)
        continue;
    return NULL;
}

static void a_running_threads_stack_is_sampled(void) {
    static ow_stack_sample sample;
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    while (!spinning)
        continue;
    ow_thread_sample_stack(spinning_thread, &sample);
    spinning = false;
    pthread_join(thread, NULL);
    expect_substring(ow_symbolize_in_child(&sample.trace), "spin ");
}

[[gnu::noinline]] static void write_to_null(void) {
    *null_pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference): the crash under test */
}

[[gnu::noinline]] static void a_crash_is_reported(bool fast_exit) {
    static char signal_stack[OW_SIGNAL_STACK_SIZE];
    int log_fds[2], wait_status = 0;
    expect_true(pipe(log_fds) == 0, "a pipe", OW_STR(""));
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(log_fds[1], STDERR_FILENO);
        ow_crash_install_handler(signal_stack);
        ow_crash_set_fast_exit(fast_exit);
        write_to_null();
        _exit(EXIT_SUCCESS);
    }
    close(log_fds[1]);
    char text[8192];
    ow_str report = {text, 0};
    for (ssize_t count;
         (count = read(log_fds[0], text + report.len, sizeof text - report.len)) > 0;)
        report.len += (size_t)count;
    waitpid(child, &wait_status, 0);
    expect_true(WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGSEGV, "death by SIGSEGV",
                report);
    expect_substring(report, "crashed signal=SIGSEGV");
    expect_substring(report, "frames=\"write_to_null a_crash_is_reported ");
}

ow_str ow_symbolize_in_child(ow_backtrace *trace) {
    ow_buf text = OW_BUF_FROM_ARRAY(trace->text);
    for (size_t i = 0; i < trace->count; i++) {
        /* The unwinder expects a return address, and subtracts 1. */
        void *function = _Unwind_FindEnclosingFunction((char *)trace->frames[i] + 1);
        ow_buf_add(&text, function == spin                  ? OW_STR("spin ")
                          : function == write_to_null       ? OW_STR("write_to_null ")
                          : function == a_crash_is_reported ? OW_STR("a_crash_is_reported ")
                                                            : OW_STR("? "));
    }
    return ow_buf_as_str(&text);
}

int main(void) {
    a_crash_is_reported(false);
    a_crash_is_reported(true);
    ow_backtrace_prepare();
    a_running_threads_stack_is_sampled();
    return 0;
}
