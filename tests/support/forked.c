/* Child processes for tests. */
#include "support/forked.h"

#include "support/task_check.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

const child_result *run_forked(void (*body)(void)) {
    static child_result result;
    int errors = memfd_create("errors", 0), status = 0;
    assert_true(errors >= 0);
    pid_t child = fork();
    if (child == 0) {
        /* cmocka's handler would continue with the next test. */
        (void)signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(errors, STDERR_FILENO);
        body();
        _exit(take_failure_count() != 0);
    }
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    result = (child_result){.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                            .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};
    assert_true(pread(errors, result.errors, sizeof result.errors - 1, 0) >= 0);
    close(errors);
    return &result;
}

void assert_forked(void (*body)(void)) {
    const child_result *child = run_forked(body);
    if (child->exit_code != 0)
        fail_msg("exit code %d, signal %d:\n%s", child->exit_code, child->signal, child->errors);
}
