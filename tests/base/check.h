/* cmocka with the headers that it needs first, and string assertions. */
#pragma once

#include "base/buf.h"

#include <setjmp.h>

#include <cmocka.h>

#define assert_contains(text, substring)                                                           \
    do {                                                                                           \
        if (!strstr(text, substring))                                                              \
            fail_msg("\"%s\" is not in \"%s\"", substring, text);                                  \
    } while (0)

/* Also frees the buffer, for the next case. */
#define assert_buf(buf, expected)                                                                  \
    do {                                                                                           \
        ow_buf_add_char(buf, '\0');                                                                \
        assert_false((buf)->failed);                                                               \
        assert_string_equal((buf)->data, expected);                                                \
        ow_buf_free(buf);                                                                          \
    } while (0)

/* A test that runs between its file's `set_up` and `tear_down`. */
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
