/* Numbers to and from C's types. */
#include "format/fixture.h"

#include <outwait/json.h>

#include <math.h>

SCOPED_TEST(an_integer_is_read_exactly_however_it_is_written, OW_OK) {
    const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"-0", 0},
        {"3.0", 3},
        {"3e2", 300},
        {"-1200E-2", -12},
        {"0.00125e+5", 125},
        {"0e99999999999999999999", 0},
        {"0.0e-99999999999999999999", 0},
        {"1e00000000000000000000002", 100},
        {"9007199254740993.000", 9007199254740993},
        {"100000000000000000000000e-22", 10},
        {"9.223372036854775807e18", INT64_MAX},
        {"-9223372036854775808", INT64_MIN},
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++) {
        int64_t value = 7;
        assert_true(ow_json_to_int(ow_json_number(cases[i].text), &value));
        assert_int_equal(value, cases[i].value);
    }
}

SCOPED_TEST(a_fraction_or_an_overflow_is_no_integer, OW_OK) {
    const char *texts[] = {"3.5",  "1e-1",   "1.00000000000000000000001", "9223372036854775808",
                           "1e19", "1e-999", "-9223372036854775809",      "1e99999999999999999999"};
    int64_t value = 7;
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++)
        assert_false(ow_json_to_int(ow_json_number(texts[i]), &value));
    assert_false(ow_json_to_int(ow_json_string("1"), &value));
    assert_false(ow_json_to_int(NULL, &value));
    assert_int_equal(value, 7);
}

SCOPED_TEST(a_double_is_the_nearest_unless_that_is_infinite, OW_OK) {
    double value = 0;
    assert_true(ow_json_to_double(ow_json_number("-1e-999"), &value) && value == 0);
    assert_true(ow_json_to_double(ow_json_number("0.10"), &value) && value == 0.1);
    assert_false(ow_json_to_double(ow_json_number("1e999"), &value));
    assert_false(ow_json_to_double(ow_json_string("1"), &value));
    assert_true(value == 0.1);
}

SCOPED_TEST(numbers_are_written_in_shortest_form, OW_OK) {
    assert_json(ow_json_int(INT64_MIN), "-9223372036854775808");
    assert_json(ow_json_double(0.1), "0.1");
    assert_json(ow_json_double(3), "3");
    assert_json(ow_json_double(-0.0), "-0");
    assert_str(ow_json_to_str(ow_json_number("19.90")), OW_STR("19.90"));
}

SCOPED_TEST(what_json_cannot_represent_is_null, OW_OK) {
    assert_null(ow_json_double(INFINITY));
    assert_null(ow_json_double(NAN));
    assert_null(ow_json_number(NULL));
}

SCOPED_TEST(text_that_is_no_number_fails_the_scope, OW_BAD_INPUT) {
    const char *texts[] = {"", " 1", "1 ", "01", "1,\"admin\":true"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++)
        assert_null(ow_json_number(texts[i]));
}

static ow_json *write_and_parse(const ow_json *value) {
    ow_json *read;
    assert_int_equal(ow_json_parse(ow_json_write(value), &read), OW_OK);
    return read;
}

SCOPED_TEST(random_integers_round_trip, OW_OK) {
    for (int iteration = 0; iteration < 2000; iteration++) {
        int64_t written = (int64_t)next_random_bits() >> iteration % 64, read = 0;
        assert_true(ow_json_to_int(write_and_parse(ow_json_int(written)), &read));
        assert_int_equal(read, written);
    }
}

SCOPED_TEST(random_doubles_round_trip, OW_OK) {
    for (int iteration = 0; iteration < 2000; iteration++) {
        uint64_t bits = next_random_bits();
        double written, read = 0;
        memcpy(&written, &bits, sizeof written);
        assert_int_equal(ow_json_to_double(write_and_parse(ow_json_double(written)), &read),
                         isfinite(written) != 0);
        assert_true(read == written || !isfinite(written));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_integer_is_read_exactly_however_it_is_written),
        cmocka_unit_test(a_fraction_or_an_overflow_is_no_integer),
        cmocka_unit_test(a_double_is_the_nearest_unless_that_is_infinite),
        cmocka_unit_test(numbers_are_written_in_shortest_form),
        cmocka_unit_test(what_json_cannot_represent_is_null),
        cmocka_unit_test(text_that_is_no_number_fails_the_scope),
        cmocka_unit_test(random_integers_round_trip),
        cmocka_unit_test(random_doubles_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
