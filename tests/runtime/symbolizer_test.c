/* Frames keep their function, file and line, whichever compiler wrote the DWARF. */
#include "base/check.h"
#include "runtime/symbolizer.h"

#include <signal.h>
#include <stdio.h>

static ow_backtrace trace;
static volatile int inner_line, outer_line;

static void capture_backtrace(int, siginfo_t *, void *context) {
    ow_backtrace_capture(&trace, context);
}

[[gnu::always_inline]] static inline void raise_inner(void) {
    inner_line = raise(SIGUSR1) + __LINE__;
}

[[gnu::noinline]] static void raise_outer(void) {
    outer_line = __LINE__ + 1;
    raise_inner();
}

static void assert_names_frames(ow_str (*symbolize)(ow_backtrace *)) {
    struct sigaction action = {.sa_sigaction = capture_backtrace, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    ow_backtrace_prepare();
    raise_outer();
    char expected[256];
    int length = snprintf(
        expected, sizeof expected,
        " < raise_inner (runtime/symbolizer_test.c:%d) < raise_outer (runtime/symbolizer_test.c:%d) < ",
        inner_line, outer_line);
    ow_str text = symbolize(&trace);
    if (!memmem(text.data, text.len, expected, (size_t)length))
        fail_msg("expected \"%s\" in \"%.*s\"", expected, OW_STR_ARGS(text));
}

static void inlined_frames_are_named_in_process(void **) {
    assert_names_frames(ow_symbolize);
}

static void inlined_frames_are_named_in_a_child(void **) {
    assert_names_frames(ow_symbolize_in_child);
}

static void an_unmapped_address_is_listed(void **) {
    trace = (ow_backtrace){.count = 2, .frames = {0, 1}};
    assert_true(ow_str_equal(ow_symbolize(&trace), OW_STR("? < ?")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_frames_are_named_in_process),
        cmocka_unit_test(inlined_frames_are_named_in_a_child),
        cmocka_unit_test(an_unmapped_address_is_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
