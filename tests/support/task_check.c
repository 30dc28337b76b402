/* Checks that are safe on a task's stack and on other threads. */
#include "support/task_check.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_int failure_count;

OW_PRINTF(3, 4) static void count_failure(const char *file, int line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    failure_count++;
}

void check_true(bool condition, const char *source, const char *file, int line) {
    if (!condition)
        count_failure(file, line, "%s is false", source);
}

void check_int(int64_t actual, int64_t expected, const char *source, const char *file, int line) {
    if (actual != expected)
        count_failure(file, line, "%s is %lld, not %lld", source, (long long)actual,
                      (long long)expected);
}

void check_status(ow_status actual, ow_status expected, const char *source, const char *file,
                  int line) {
    if (actual != expected)
        count_failure(file, line, "%s is %s, not %s", source, ow_status_name(actual),
                      ow_status_name(expected));
}

void check_text(const char *actual, const char *expected, bool exact, const char *file, int line) {
    if (!actual || (exact ? strcmp(actual, expected) != 0 : !strstr(actual, expected)))
        count_failure(file, line, "\"%s\" %s \"%s\"", actual ? actual : "(null)",
                      exact ? "is not" : "lacks", expected);
}

int take_failure_count(void) {
    return atomic_exchange(&failure_count, 0);
}

void assert_outcome(ow_status actual, ow_status expected) {
    assert_int_equal(take_failure_count(), 0);
    assert_string_equal(ow_status_name(actual), ow_status_name(expected));
}
