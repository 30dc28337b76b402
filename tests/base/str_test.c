/* Pointer-and-length strings. */
#include "base/check.h"

static void integers_are_read_to_both_limits(void **) {
    int64_t number = 0;
    assert_true(ow_str_to_int(OW_STR("9223372036854775807"), &number) && number == INT64_MAX);
    assert_true(ow_str_to_int(OW_STR("-9223372036854775808"), &number) && number == INT64_MIN);
    assert_true(ow_str_to_int(OW_STR("+010"), &number) && number == 10);
}

static void anything_else_is_not_an_integer(void **) {
    const char *texts[] = {"",
                           "-",
                           "+",
                           "--1",
                           " 1",
                           "1 ",
                           "1x",
                           "0x1",
                           "1.0",
                           "\xff",
                           "9223372036854775808",
                           "-9223372036854775809"};
    int64_t number = 7;
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++)
        assert_false(ow_str_to_int(ow_str_of(texts[i]), &number));
    assert_int_equal(number, 7);
}

static void cut_distinguishes_an_empty_last_field_from_none(void **) {
    ow_str rest = OW_STR("a,");
    assert_true(ow_str_equal(ow_str_cut(&rest, ','), OW_STR("a")));
    assert_non_null(rest.data);
    assert_int_equal(ow_str_cut(&rest, ',').len, 0);
    assert_null(rest.data);
}

static void trim_removes_leading_and_trailing_spaces_and_tabs(void **) {
    assert_true(ow_str_equal(ow_str_trim(OW_STR(" \ta b\n\t ")), OW_STR("a b\n")));
    assert_int_equal(ow_str_trim(OW_STR(" \t")).len, 0);
}

static void only_ascii_letters_have_case(void **) {
    assert_true(ow_str_equal_nocase(OW_STR("AZ-az"), OW_STR("az-AZ")));
    assert_false(ow_str_equal_nocase(OW_STR("@["), OW_STR("`{")));
    assert_false(ow_str_equal_nocase(OW_STR("\xC9"), OW_STR("\xE9")));
}

static void comparison_continues_past_nul(void **) {
    assert_false(ow_str_equal(OW_STR("a\0b"), OW_STR("a\0c")));
    assert_true(ow_str_equal((ow_str){NULL, 0}, OW_STR("")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_read_to_both_limits),
        cmocka_unit_test(anything_else_is_not_an_integer),
        cmocka_unit_test(cut_distinguishes_an_empty_last_field_from_none),
        cmocka_unit_test(trim_removes_leading_and_trailing_spaces_and_tabs),
        cmocka_unit_test(only_ascii_letters_have_case),
        cmocka_unit_test(comparison_continues_past_nul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
