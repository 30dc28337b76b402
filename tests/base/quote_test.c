/* Quoting and escaping. */
#include "base/check.h"
#include "base/quote.h"

#include <stdlib.h>

static void quotes_controls_and_del_are_escaped(void **) {
    ow_buf buf = {0};
    ow_buf_add_quoted(&buf, OW_STR("\"\\/\b\f\n\r\t\0\x1b\x7f"));
    assert_buf(&buf, "\"\\\"\\\\/\\b\\f\\n\\r\\t\\u0000\\u001b\\u007f\"");
    ow_buf_add_quoted(&buf, (ow_str){NULL, 0});
    assert_buf(&buf, "\"\"");
}

static void valid_utf8_is_kept_and_each_invalid_byte_is_replaced(void **) {
    ow_buf buf = {0};
    ow_buf_add_quoted(&buf, OW_STR("é😀\xFFx\xE2\x82"));
    assert_buf(&buf, "\"é😀\uFFFDx\uFFFD\uFFFD\"");
}

/* Escaping one byte at a time bypasses the word-at-a-time scan, so it is the reference. */
static void check_byte_in_plain_text(char byte, size_t offset, size_t length) {
    char *text = memset(malloc(length), 'x', length);
    text[offset] = byte;
    ow_buf expected = {0}, actual = {0};
    ow_buf_add_char(&expected, '"');
    for (size_t i = 0; i < length; i++)
        ow_buf_add_escaped(&expected, (ow_str){text + i, 1});
    ow_buf_add(&expected, OW_STR("\"\0"));
    ow_buf_add_quoted(&actual, (ow_str){text, length});
    assert_buf(&actual, expected.data);
    ow_buf_free(&expected);
    free(text);
}

static void every_byte_is_found_at_every_offset(void **) {
    for (int byte = 0; byte < 256; byte++)
        for (size_t length = 1; length <= 25; length++)
            for (size_t offset = 0; offset < length; offset++)
                check_byte_in_plain_text((char)byte, offset, length);
}

static void a_large_plain_string_reserves_no_excess_capacity(void **) {
    size_t size = 10 << 20;
    char *text = memset(malloc(size), 'x', size);
    ow_buf buf = {0};
    ow_buf_add_quoted(&buf, (ow_str){text, size});
    assert_int_equal(buf.len, size + 2);
    assert_in_range(buf.cap, size, 2 * size); /* a block is a power of two */
    ow_buf_free(&buf);
    free(text);
}

static void escaped_text_cannot_break_or_reorder_a_line(void **) {
    ow_buf buf = {0};
    ow_buf_add_escaped(&buf, OW_STR("\xC2\x85\xC2\x9B\u2028\u2029\xE2\x80\xAE\xE2\x80\xACé"));
    assert_buf(&buf, "\\u0085\\u009b\\u2028\\u2029\\u202e\\u202cé");
}

static void printable_text_keeps_its_quotes_and_backslashes(void **) {
    ow_buf buf = {0};
    ow_buf_add_printable(&buf, OW_STR("\"a\\b\"\n\""));
    assert_buf(&buf, "\"a\\b\"\\n\"");
    assert_true(ow_str_is_printable(OW_STR("\"é\\")));
    assert_false(ow_str_is_printable(OW_STR("\"\u2028")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_controls_and_del_are_escaped),
        cmocka_unit_test(valid_utf8_is_kept_and_each_invalid_byte_is_replaced),
        cmocka_unit_test(every_byte_is_found_at_every_offset),
        cmocka_unit_test(a_large_plain_string_reserves_no_excess_capacity),
        cmocka_unit_test(escaped_text_cannot_break_or_reorder_a_line),
        cmocka_unit_test(printable_text_keeps_its_quotes_and_backslashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
