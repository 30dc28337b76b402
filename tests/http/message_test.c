/* The header values that HTTP/1 and HTTP/2 parse alike. */
#include "base/check.h"
#include "http/message.h"

enum { FALLBACK = 7 };

static uint64_t get_content_length(const char *name, const char *value) {
    ow_entry header = {ow_str_of(name), ow_str_of(value)};
    return ow_headers_get_content_length((ow_entries){.items = &header, .count = 1}, FALLBACK);
}

static void content_length_is_one_number_that_is_not_negative(void **) {
    assert_int_equal(get_content_length("content-length", "0"), 0);
    assert_int_equal(get_content_length("Content-Length", "9223372036854775807"), INT64_MAX);
    assert_int_equal(get_content_length("Age", "1"), FALLBACK);
    const char *const invalid[] = {"", "-1", "1, 1", "0x10", "9223372036854775808"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(invalid); i++)
        assert_int_equal(get_content_length("Content-Length", invalid[i]), FALLBACK);
}

static void only_100_continue_is_a_supported_expectation(void **) {
    assert_int_equal(ow_expectation_parse(OW_STR("")), OW_EXPECT_NOTHING);
    assert_int_equal(ow_expectation_parse(OW_STR("100-Continue")), OW_EXPECT_CONTINUE);
    assert_int_equal(ow_expectation_parse(OW_STR(", 100-continue")), OW_EXPECT_CONTINUE);
    assert_int_equal(ow_expectation_parse(OW_STR("100-continue, other")), OW_EXPECT_UNSUPPORTED);
    assert_int_equal(ow_expectation_parse(OW_STR("other, 100-continue")), OW_EXPECT_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(content_length_is_one_number_that_is_not_negative),
        cmocka_unit_test(only_100_continue_is_a_supported_expectation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
