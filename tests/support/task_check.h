/* Tests whose body runs on a task. cmocka's assertions longjmp, which must not leave a task's
 * stack, so these checks only count a failure and the test fails once its loop has ended. */
#pragma once

#include "base/check.h"

#include <outwait/task.h>

/* Each prints a failure and continues. Callable from any thread. */
#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
#define CHECK_INT(actual, expected)                                                                \
    check_int((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK_STATUS(actual, expected) check_status(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_OK(actual) check_status(actual, OW_OK, #actual, __FILE__, __LINE__)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, true, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, substring) check_text(actual, substring, false, __FILE__, __LINE__)

void check_true(bool condition, const char *source, const char *file, int line);
void check_int(int64_t actual, int64_t expected, const char *source, const char *file, int line);
void check_status(ow_status actual, ow_status expected, const char *source, const char *file,
                  int line);
void check_text(const char *actual, const char *expected, bool exact, const char *file, int line);

/* Returns the number of failed checks, and resets it. */
int take_failure_count(void);

/* Runs `fn(arg)` under ow_run, and asserts that it returns `expected` and that no check failed. */
#define assert_run(expected, fn, arg, ...) assert_outcome(ow_run(fn, arg, __VA_ARGS__), expected)
void assert_outcome(ow_status actual, ow_status expected);

/* Defines the cmocka test `name`, whose body follows. The variadic argument is a statement that
 * runs `name##_task`, which calls that body. */
#define TEST_IN_TASK(name, ...)                                                                    \
    static void name##_body(void);                                                                 \
    static ow_status name##_task(void *) {                                                         \
        name##_body();                                                                             \
        return OW_OK;                                                                              \
    }                                                                                              \
    static void name(void **) {                                                                    \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static void name##_body(void)

/* The variadic arguments are options of ow_run. */
#define TASK_TEST_WITH(name, expected, ...)                                                        \
    TEST_IN_TASK(name, assert_run(expected, name##_task, NULL, __VA_ARGS__))

/* On virtual time, and the scope must not have been cancelled by the end. */
#define TASK_TEST(name) TASK_TEST_WITH(name, OW_OK, .virtual_time = true)
