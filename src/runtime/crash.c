/* The handler for fatal signals. It runs on a stack of its own, since the thread's may be full, and
 * uses no malloc and no lock of the log's, since the crash may have come inside either.
 *
 * Symbolizing a backtrace takes far longer than starting a worker process, so it can be left to a
 * *reporter*: a copy of the process, with only the crashed thread and no socket. */
#include "runtime/crash.h"

#include "async/stack.h"
#include "async/task.h"
#include "base/log/file.h"
#include "runtime/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPORT_TIMEOUT_SECONDS = 10 };

static struct fatal_signal {
    int number;
    const char *name;
    struct sigaction previous;
} fatal_signals[] = {{SIGSEGV, "SIGSEGV"},
                     {SIGBUS, "SIGBUS"},
                     {SIGFPE, "SIGFPE"},
                     {SIGILL, "SIGILL"},
                     {SIGABRT, "SIGABRT"}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t install_count;
static thread_local stack_t previous_stack;
static atomic_bool fast_exit;

void ow_crash_set_fast_exit(bool enabled) {
    fast_exit = enabled;
}

static bool is_stack_overflow(const siginfo_t *info) {
    uintptr_t address = (uintptr_t)info->si_addr;
    uintptr_t bottom = ow_current.task ? (uintptr_t)ow_task_get_stack_bottom(ow_current.task) : 0;
    return info->si_code > 0 && address < bottom && address >= bottom - OW_STACK_GUARD_SIZE;
}

/* A report that hangs must not keep a broken process alive. */
static void start_report_timeout(void) {
    sigset_t only_alarm;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, SIGALRM);
    (void)signal(SIGALRM, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only_alarm, NULL);
    alarm(REPORT_TIMEOUT_SECONDS);
}

static void log_backtrace(uint64_t request_id, const void *context) {
    static ow_backtrace trace;
    ow_backtrace_capture(&trace, context);
    ow_str frames = ow_symbolize_in_child(&trace);
    if (frames.len)
        ow_log_write_for_crash(request_id, "backtrace", &ow_field("frames", frames), 1);
    else
        ow_log_write_for_crash(request_id, "no backtrace",
                               &ow_field("error", "cannot run /proc/self/exe to symbolize it"), 1);
}

/* Worker processes can crash faster than reporters finish. All reporters share standard error, so a
 * lock on it allows only one at a time. */
static bool is_only_reporter(void) {
    return fcntl(STDERR_FILENO, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

/* Uses clone(2), since fork(3) takes malloc's locks. With CLONE_PARENT, this process's parent reaps
 * the reporter. */
static bool start_reporter(uint64_t request_id, const void *context) {
    long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0L, 0L, 0L, 0L);
    if (pid != 0)
        return pid > 0;
    start_report_timeout();
    ow_log_file_close_other_fds();
    if (is_only_reporter())
        log_backtrace(request_id, context);
    else
        ow_log_write_for_crash(
            request_id, "no backtrace",
            &ow_field("error", "the previous crash's backtrace is still being symbolized"), 1);
    return syscall(SYS_exit_group, 0); /* a sanitizer's _exit would look for the other threads */
}

static void report_crash(const char *signal_name, const siginfo_t *info, const void *context) {
    const ow_scope *scope = ow_current.scope;
    uint64_t request_id = scope ? scope->request_id : 0;
    ow_log_field fields[3] = {ow_field("signal", signal_name)};
    size_t count = 1;
    if (scope)
        fields[count++] = ow_field("in", scope->name);
    if (is_stack_overflow(info))
        fields[count++] = ow_field("error", "stack overflow: a task has 256 KiB of stack, so put "
                                            "large buffers in ow_alloc");
    /* Logged before the backtrace, because unwinding a corrupt stack may kill the process. */
    ow_log_write_for_crash(request_id, "crashed", fields, count);
    if (!fast_exit || !start_reporter(request_id, context))
        log_backtrace(request_id, context);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    static atomic_flag reporting = ATOMIC_FLAG_INIT;
    const struct fatal_signal *entry = fatal_signals;
    while (entry->number != number)
        entry++;
    while (atomic_flag_test_and_set(&reporting))
        (void)poll(NULL, 0, 1);
    start_report_timeout();
    ow_log_flush_for_crash();
    report_crash(entry->name, info, context);
    alarm(0);
    atomic_flag_clear(&reporting);

    /* On return the fault recurs, and is delivered to the previous handler. */
    sigaction(number, &entry->previous, NULL);
    if (info->si_code <= 0)
        (void)raise(number);
}

void ow_crash_install_handler(void *signal_stack) {
    ow_backtrace_prepare();
    stack_t stack = {.ss_sp = signal_stack, .ss_size = OW_SIGNAL_STACK_SIZE};
    sigaltstack(signal_stack ? &stack : NULL, &previous_stack);
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; !install_count && i < OW_ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &action, &fatal_signals[i].previous);
    install_count++;
    pthread_mutex_unlock(&lock);
}

void ow_crash_uninstall_handler(void) {
    pthread_mutex_lock(&lock);
    install_count--;
    for (size_t i = 0; !install_count && i < OW_ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &fatal_signals[i].previous, NULL);
    pthread_mutex_unlock(&lock);
    sigaltstack(&previous_stack, NULL);
}
