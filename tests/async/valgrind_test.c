/* Task stacks must be registered with Valgrind. This program re-executes itself under Valgrind. */
#include "support/forked.h"
#include "support/task_check.h"

#include <errno.h>
#include <unistd.h>

/* Valgrind before 3.20 cannot parse clang's debug information. */
#if defined(__clang__) || OW_ASAN || OW_TSAN || !__has_include(<valgrind/valgrind.h>)
enum { SUPPORTED = false };
#else
enum { SUPPORTED = true };
#endif

enum { NOT_INSTALLED = 127 };

static ow_status sleep_one_ms(void *) {
    return ow_sleep(1);
}

static ow_status switch_among_tasks(void *) {
    return ow_await_all(ow_spawn(sleep_one_ms, &(int){0}), ow_spawn(sleep_one_ms, &(int){0}));
}

static void run_under_valgrind(void) {
    execlp("valgrind", "valgrind", "--error-exitcode=9", "--leak-check=full",
           program_invocation_name, "inside", (char *)NULL);
    _exit(NOT_INSTALLED);
}

static void valgrind_follows_the_switches_and_finds_no_error(void **) {
    const child_result *child = SUPPORTED ? run_forked(run_under_valgrind) : NULL;
    if (!child || child->exit_code == NOT_INSTALLED) {
        skip();
        return;
    }
    assert_contains(child->errors, "ERROR SUMMARY: 0 errors");
    assert_null(strstr(child->errors, "switching stacks"));
    assert_int_equal(child->exit_code, 0);
}

int main(int argc, char **) {
    if (argc > 1)
        return ow_run(switch_among_tasks, NULL, .virtual_time = true) != OW_OK;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valgrind_follows_the_switches_and_finds_no_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
