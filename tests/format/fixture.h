/* Shared fixtures for the format tests: a scope, comparisons, and repeatable random input. */
#pragma once

#include "async/scope.h"
#include "base/buf.h"

#include <outwait/task.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Defines a test whose body runs on a task, and must leave its scope with `expected_status`. */
#define SCOPED_TEST(name, expected_status)                                                         \
    static void name##_body(void);                                                                 \
    static ow_status name##_task(void *) {                                                         \
        name##_body();                                                                             \
        return ow_cancelled();                                                                     \
    }                                                                                              \
    static void name(void **) {                                                                    \
        assert_int_equal(ow_run(name##_task, NULL), expected_status);                              \
    }                                                                                              \
    static void name##_body(void)

/* Also checks for the NUL that follows every string returned. */
#define assert_str(actual, expected)                                                               \
    do {                                                                                           \
        ow_str actual_str = (actual), expected_str = (expected);                                   \
        assert_non_null(actual_str.data);                                                          \
        assert_string_equal(actual_str.data, expected_str.data);                                   \
        assert_int_equal(actual_str.len, expected_str.len);                                        \
        assert_memory_equal(actual_str.data, expected_str.data, actual_str.len + 1);               \
    } while (0)

#define assert_json(value, literal) assert_str(ow_json_write(value), OW_STR(literal))

static inline ow_arena *get_arena(void) {
    return ow_current.scope->arena;
}

/* The pairs as `<name|value>...`, which one comparison can check. */
static inline ow_str format_pairs(ow_entries pairs) {
    ow_buf out = {0};
    for (size_t i = 0; i < pairs.count; i++) {
        ow_entry pair = pairs.items[i];
        assert_int_equal(pair.name.data[pair.name.len], 0);
        assert_int_equal(pair.value.data[pair.value.len], 0);
        ow_buf_add_char(&out, '<');
        ow_buf_add(&out, pair.name);
        ow_buf_add_char(&out, '|');
        ow_buf_add(&out, pair.value);
        ow_buf_add_char(&out, '>');
    }
    return ow_buf_finish(&out, get_arena());
}

static inline ow_str repeat_text(const char *text, size_t count) {
    ow_buf out = {0};
    while (count--)
        ow_buf_add(&out, ow_str_of(text));
    return ow_buf_finish(&out, get_arena());
}

/* The same sequence on every run. */
static inline uint64_t next_random_bits(void) {
    static uint64_t state = 2026;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static inline size_t next_random_below(size_t bound) {
    return (size_t)(next_random_bits() >> 16) % bound;
}
