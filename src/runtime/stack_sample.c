/* The target thread captures its own backtrace in a signal handler. The signal is timed so that no
 * system call fails with EINTR.
 *
 * A running thread receives it from a timer on its own CPU clock, which the kernel handles on
 * return to user mode. A sleeping thread receives it only in a system call that can be resumed:
 * SA_RESTART does that for some, and for timed waits the handler itself waits for the remaining
 * time. */
#include "runtime/stack_sample.h"

#include "async/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define SAMPLE_SIGNAL (SIGRTMIN + 4)
enum { SAMPLE_TIMEOUT_MS = 500, SAMPLE_IN_PROGRESS = -1, SAMPLE_DONE = -2 };

/* A line of /proc/PID/syscall. */
typedef struct {
    uintptr_t number, arguments[6], stack, address;
} system_call;

/* The thread to sample; or 0, SAMPLE_IN_PROGRESS or SAMPLE_DONE. */
static _Atomic pid_t target_thread;
/* The program counter of the timed wait that the target thread was found in, or 0. */
static _Atomic uintptr_t timed_wait_address;
static ow_stack_sample *_Atomic requested_sample;

ow_thread ow_thread_self(void) {
    ow_thread self = {.id = gettid()};
    pthread_getcpuclockid(pthread_self(), &self.cpu_clock);
    return self;
}

int64_t ow_thread_get_cpu_ms(ow_thread thread) {
    struct timespec used = {0};
    clock_gettime(thread.cpu_clock, &used);
    return used.tv_sec * 1000 + used.tv_nsec / OW_MS;
}

static bool read_system_call(ow_thread thread, system_call *call) {
    char path[64], line[256] = "";
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread.id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    (void)!read(fd, line, sizeof line - 1);
    close(fd);
    char *rest = line;
    call->number = strtoul(rest, &rest, 10);
    for (size_t i = 0; i < OW_ARRAY_SIZE(call->arguments); i++)
        call->arguments[i] = strtoul(rest, &rest, 16);
    call->stack = strtoul(rest, &rest, 16);
    call->address = strtoul(rest, &rest, 16);
    return call->address != 0; /* outside a call, the line is shorter */
}

bool ow_thread_is_in_syscall(ow_thread thread) {
    return read_system_call(thread, &(system_call){0});
}

/* System calls whose deadline the kernel keeps for restart_syscall(2), until the handler
 * returns. */
static bool is_timed_wait(const system_call *call) {
#ifdef SYS_poll
    if (call->number == SYS_poll)
        return true;
#endif
    return call->number == SYS_nanosleep || call->number == SYS_futex ||
           call->number == SYS_restart_syscall ||
           (call->number == SYS_clock_nanosleep && !(call->arguments[1] & TIMER_ABSTIME));
}

/* System calls that SA_RESTART restarts, and that cannot have partly completed: see signal(7). */
static bool is_restartable(const system_call *call) {
    if (call->number == SYS_read ||
        (call->number == SYS_recvfrom && !(call->arguments[3] & MSG_WAITALL))) {
        struct timeval limit = {0};
        (void)getsockopt((int)call->arguments[0], SOL_SOCKET, SO_RCVTIMEO, &limit,
                         &(socklen_t){sizeof limit});
        return !limit.tv_sec && !limit.tv_usec;
    }
    return call->number == SYS_wait4 || call->number == SYS_waitid || call->number == SYS_flock;
}

static void finish_timed_wait(ucontext_t *context) {
#if defined(__x86_64__)
    greg_t *result = &context->uc_mcontext.gregs[REG_RAX];
#else
    long long *result = (long long *)&context->uc_mcontext.regs[0];
#endif
    if (*result != -EINTR)
        return;
    long outcome = syscall(SYS_restart_syscall);
    *result = outcome < 0 ? -errno : outcome;
}

static void on_signal(int, siginfo_t *, void *context) {
    int saved_errno = errno;
    bool in_timed_wait = ow_get_interrupted_pc(context) == timed_wait_address;
    pid_t self = gettid();
    if (atomic_compare_exchange_strong(&target_thread, &self, SAMPLE_IN_PROGRESS)) {
        ow_stack_sample *sample = requested_sample;
        ow_backtrace_capture(&sample->trace, context);
        sample->request_id = ow_current.scope ? ow_current.scope->request_id : 0;
        target_thread = SAMPLE_DONE;
    }
    if (in_timed_wait)
        finish_timed_wait(context);
    errno = saved_errno;
}

static void await_sample(ow_thread thread) {
    for (int waited = 0; target_thread != SAMPLE_DONE; waited++) {
        pid_t expected = thread.id;
        if (waited >= SAMPLE_TIMEOUT_MS &&
            atomic_compare_exchange_strong(&target_thread, &expected, 0))
            return;
        (void)poll(NULL, 0, 1);
    }
}

static void sample_running_thread(ow_thread thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = thread.id;
    timer_t timer;
    if (timer_create(thread.cpu_clock, &event, &timer))
        return;
    target_thread = thread.id;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = OW_MS}, NULL);
    await_sample(thread);
    timer_delete(timer);
}

static void sample_sleeping_thread(ow_thread thread, const system_call *call) {
    timed_wait_address = is_timed_wait(call) ? call->address : 0;
    target_thread = thread.id;
    tgkill(getpid(), thread.id, SAMPLE_SIGNAL);
    await_sample(thread);
}

void ow_thread_sample_stack(ow_thread thread, ow_stack_sample *sample) {
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaction(SAMPLE_SIGNAL, &action, NULL);
    *sample = (ow_stack_sample){0};
    requested_sample = sample;
    system_call call;
    if (!read_system_call(thread, &call))
        sample_running_thread(thread);
    else if (is_timed_wait(&call) || is_restartable(&call))
        sample_sleeping_thread(thread, &call);
    else
        sample->trace.frames[sample->trace.count++] = call.address;
}
