/* UTF-8 validation. */
#include "base/check.h"
#include "base/utf8.h"

static void the_bounds_of_every_range_are_valid_unless_truncated(void **) {
    const char *texts[] = {"\x7F",         "\xC2\x80",         "\xDF\xBF",
                           "\xE0\xA0\x80", "\xED\x9F\xBF",     "\xEE\x80\x80",
                           "\xEF\xBF\xBF", "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++) {
        ow_str text = ow_str_of(texts[i]);
        assert_int_equal(ow_utf8_get_sequence_length(text), text.len);
        while (--text.len)
            assert_int_equal(ow_utf8_get_sequence_length(text), 0);
    }
}

static void overlong_forms_surrogates_and_unexpected_bytes_are_invalid(void **) {
    const char *texts[] = {"\x80",         "\xC1\xBF",         "\xE0\x9F\xBF",
                           "\xED\xA0\x80", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80",
                           "\xC2z",        "\xF5\x80\x80\x80", "\xE2\x82z"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++)
        assert_int_equal(ow_utf8_get_sequence_length(ow_str_of(texts[i])), 0);
}

static void a_prefix_never_splits_a_character(void **) {
    const size_t lengths[] = {0, 1, 1, 1, 1, 5, 6, 6};
    for (size_t limit = 0; limit < OW_ARRAY_SIZE(lengths); limit++)
        assert_int_equal(ow_utf8_truncate(OW_STR("a\xF0\x9F\x98\x80z"), limit).len, lengths[limit]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bounds_of_every_range_are_valid_unless_truncated),
        cmocka_unit_test(overlong_forms_surrogates_and_unexpected_bytes_are_invalid),
        cmocka_unit_test(a_prefix_never_splits_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
