/* Both sides of the exec. Each must act before `main`: the supervisor's `main` may change the state
 * that a worker should start with, and a worker's `main` may start children, which must not inherit
 * the channel. */
#include "supervisor/launch.h"

#include "base/common.h"
#include "supervisor/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHANNEL_VARIABLE "OW_WORKER_CHANNEL"

static struct {
    char **arguments;
    char **environment; /* index 0 is reserved for CHANNEL_VARIABLE */
    char *directory;
} initial_state;

static int worker_channel = -1;

/* One allocation, starting with `reserved_count` NULL entries. NULL for lack of memory. */
static char **copy_strings(char **strings, size_t reserved_count, bool (*omit)(const char *)) {
    size_t slot_count = reserved_count + 1, bytes = 0;
    for (char **entry = strings; *entry; entry++, slot_count++)
        bytes += strlen(*entry) + 1;
    char **copy = calloc(1, slot_count * sizeof *copy + bytes);
    if (!copy)
        return NULL;
    char *text = (char *)(copy + slot_count);
    for (char **next = copy + reserved_count; *strings; strings++) {
        if (omit && omit(*strings))
            continue;
        *next++ = text;
        text = stpcpy(text, *strings) + 1;
    }
    return copy;
}

const char *ow_launch_get_path(void) {
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

int ow_launch_get_channel(void) {
    return worker_channel;
}

static void ignore_signal(int) {}

static void init_worker_process(int channel, const char *name) {
    static const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    worker_channel = channel;
    (void)fcntl(channel, F_SETFD, FD_CLOEXEC);
    (void)unsetenv(CHANNEL_VARIABLE);
    (void)prctl(PR_SET_NAME, name); /* fexecve may have named us after a descriptor */

    /* The supervisor handles the first three, and the others are ignored until the program uses
     * them. This needs a handler, since children would inherit SIG_IGN. */
    struct sigaction action = {.sa_handler = ignore_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < OW_ARRAY_SIZE(signal_numbers); i++)
        (void)sigaction(signal_numbers[i], &action, NULL);
    sigset_t empty_set;
    sigemptyset(&empty_set);
    pthread_sigmask(SIG_SETMASK, &empty_set, NULL);
}

static void init_before_main(int, char **argv) {
    const char *channel = secure_getenv(CHANNEL_VARIABLE);
    if (channel) {
        init_worker_process((int)strtol(channel, NULL, 10), program_invocation_short_name);
        return;
    }
    initial_state.arguments = copy_strings(argv, 0, NULL);
    initial_state.environment = copy_strings(environ, 1, ow_systemd_owns_variable);
    initial_state.directory = getcwd(NULL, 0);
}

OW_BEFORE_MAIN(init_before_main);

/* Returns only if it fails. Makes only calls that are safe after fork. */
static void exec_worker(int executable_fd, int channel, pid_t supervisor) {
    /* Had the supervisor died before the first call, no signal would come. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != supervisor ||
        fcntl(channel, F_SETFD, 0) != 0)
        return;
    /* A process may be started in a directory that it has no permission to enter. */
    if (initial_state.directory && chdir(initial_state.directory) != 0 && errno != EACCES &&
        errno != ENOENT)
        return;
    if (executable_fd >= 0)
        fexecve(executable_fd, initial_state.arguments, initial_state.environment);
    else
        execve(ow_launch_get_path(), initial_state.arguments, initial_state.environment);
}

/* The child's signals stay blocked until it has handlers of its own. */
static pid_t fork_and_exec(int executable_fd, int channel, int error_fd) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pid_t supervisor = getpid(), child = fork();
    if (child == 0) {
        exec_worker(executable_fd, channel, supervisor);
        _exit(write(error_fd, &errno, sizeof errno) < 0 ? 126 : 127);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return child;
}

pid_t ow_launch_worker(int executable_fd, int channel) {
    int error_pipe[2]; /* closed by a successful exec */
    errno = ENOMEM;
    if (!initial_state.arguments || !initial_state.environment || pipe2(error_pipe, O_CLOEXEC) != 0)
        return -1;
    static char variable[sizeof CHANNEL_VARIABLE "=2147483647"];
    (void)snprintf(variable, sizeof variable, CHANNEL_VARIABLE "=%u", (unsigned)channel);
    initial_state.environment[0] = variable;

    pid_t child = fork_and_exec(executable_fd, channel, error_pipe[1]);
    int error = errno;
    close(error_pipe[1]);
    if (TEMP_FAILURE_RETRY(read(error_pipe[0], &error, sizeof error)) > 0) {
        (void)waitpid(child, NULL, 0);
        child = -1;
    }
    close(error_pipe[0]);
    errno = error;
    return child;
}
