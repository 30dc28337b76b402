/* Typed reads. */
#include "base/config_fixture.h"

enum { REJECTED = 7777 }; /* the fallback of every read here */

typedef struct example {
    const char *text;
    int64_t value;
} example;

static void check_examples(int64_t (*read_value)(void), const example *examples, size_t count) {
    for (size_t i = 0; i < count; i++) {
        load_config("--x", (char *)examples[i].text);
        if (read_value() != examples[i].value ||
            (finish_config() == OW_CONFIG_INVALID) != (examples[i].value == REJECTED))
            fail_msg("\"%s\" was misread", examples[i].text);
    }
}

static int64_t read_int(void) {
    return ow_config_get_int(config, "x", REJECTED, -5, 100, NULL);
}

static int64_t read_size(void) {
    return (int64_t)ow_config_get_size(config, "x", REJECTED, 10, NULL);
}

static int64_t read_ms(void) {
    return ow_config_get_ms(config, "x", REJECTED, NULL);
}

static void integers_are_decimal_and_within_their_range(void **) {
    const example examples[] = {
        {"-5", -5},        {"100", 100},     {" 010 ", 10},
        {"101", REJECTED}, {"-6", REJECTED}, {"", REJECTED},
        {"1.0", REJECTED}, {"1x", REJECTED}, {"99999999999999999999", REJECTED},
    };
    check_examples(read_int, examples, OW_ARRAY_SIZE(examples));
}

static void sizes_take_binary_units(void **) {
    const example examples[] = {
        {"10", 10},          {"12 B", 12},     {"2k", 2048},        {"3 MB", 3 << 20},
        {"5GiB", 5LL << 30}, {"9", REJECTED},  {"1.5M", REJECTED},  {"-1K", REJECTED},
        {"K", REJECTED},     {"1T", REJECTED}, {"1,000", REJECTED}, {"99999999999G", REJECTED},
    };
    check_examples(read_size, examples, OW_ARRAY_SIZE(examples));
}

static void durations_take_units_or_off(void **) {
    const example examples[] = {
        {"0", 0},
        {"250", 250},
        {"250ms", 250},
        {"30 S", 30000},
        {"2m", 120000},
        {"2h", 7200000},
        {"2d", 172800000},
        {"Off", OW_NO_TIMEOUT},
        {"-1", REJECTED},
        {"1.5s", REJECTED},
        {"1m30s", REJECTED},
        {"", REJECTED},
        {"9000000000000000000", REJECTED},
    };
    check_examples(read_ms, examples, OW_ARRAY_SIZE(examples));
}

static void a_boolean_accepts_the_standard_spellings(void **) {
    load_config("--a=True", "--b=no", "--c=enabled");
    assert_true(ow_config_get_bool(config, "a", false, NULL));
    assert_false(ow_config_get_bool(config, "b", true, NULL));
    assert_true(ow_config_get_bool(config, "c", true, NULL));
    assert_errors("--c: \"enabled\" must be on or off\n");
}

static void a_choice_ignores_case_and_an_invalid_one_lists_the_valid_values(void **) {
    const char *const levels[] = {"debug", "info", "warn", NULL};
    load_config("--a=WARN", "--b=loud");
    assert_int_equal(ow_config_get_choice(config, "a", 1, levels, NULL), 2);
    assert_int_equal(ow_config_get_choice(config, "b", 1, levels, NULL), 1);
    assert_errors("--b: \"loud\" must be debug, info or warn\n");
}

static void text_outlives_the_strings_that_it_was_given(void **) {
    char value[] = "kept";
    load_config();
    ow_config_set_default(config, "a", value);
    ow_config_set_default(config, "a", NULL);
    const char *fallback = ow_config_get_string(config, "b", value, NULL);
    value[0] = '!';
    assert_string_equal(ow_config_get_string(config, "a", NULL, NULL), "kept");
    assert_string_equal(fallback, "kept");
    assert_errors("");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(integers_are_decimal_and_within_their_range),
        TEST(sizes_take_binary_units),
        TEST(durations_take_units_or_off),
        TEST(a_boolean_accepts_the_standard_spellings),
        TEST(a_choice_ignores_case_and_an_invalid_one_lists_the_valid_values),
        TEST(text_outlives_the_strings_that_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
