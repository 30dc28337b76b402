/* Flags, the environment, the choice of file, and their precedence. */
#include "base/config_fixture.h"

static int64_t get_port_with_default(void) {
    ow_config_set_default(config, "server.port", "1");
    return get_port();
}

static void each_source_overrides_those_below_it(void **) {
    load_config();
    assert_int_equal(get_port(), 8080);
    load_config();
    assert_int_equal(get_port_with_default(), 1);
    load_file("server.port = 2");
    assert_int_equal(get_port_with_default(), 2);
    setenv("OUTWAIT_SERVER_PORT", "3", 1);
    load_config();
    assert_int_equal(get_port_with_default(), 3);
    load_config("--server.port=4");
    assert_int_equal(get_port_with_default(), 4);
    assert_errors("");
}

static void a_flag_accepts_both_value_forms_and_the_last_applies(void **) {
    load_config("--server.port=1", "--server.port", "2", "--a", "-5", "--b=x=y", "--c=");
    assert_int_equal(get_port(), 2);
    assert_string_equal(get_string("a"), "-5");
    assert_string_equal(get_string("b"), "x=y");
    assert_string_equal(ow_config_get_string(config, "c", "fallback", NULL), "");
    assert_errors("");
}

static void names_ignore_case_and_take_a_dash_for_an_underscore(void **) {
    setenv("OUTWAIT_UPSTREAM_PRICE_LIST_URL", "u", 1);
    load_config("--Server.Max-Body=b");
    assert_string_equal(get_string("upstream.price-list.url"), "u");
    assert_string_equal(get_string("server.max_body"), "b");
    assert_errors("");
}

static void a_flag_without_a_value_does_not_consume_the_next(void **) {
    load_config("--server.port", "--a=1", "--config");
    assert_int_equal(get_port(), 8080);
    assert_string_equal(get_string("a"), "1");
    assert_errors("--config: needs the name of a file\n"
                  "--server.port: needs a value, as in --server.port=VALUE\n");
}

static void unexpected_arguments_are_errors(void **) {
    load_config("serve", "-p");
    assert_errors("unexpected argument \"serve\"; write --NAME=VALUE\n"
                  "unexpected argument \"-p\"; write --NAME=VALUE\n");
}

static void a_named_file_replaces_the_default_file(void **) {
    write_file("outwait.ini", OW_STR("server.port = 1"));
    write_file("other.ini", OW_STR("server.port = 2"));
    setenv("OUTWAIT_CONFIG", "other.ini", 1);
    load_config();
    assert_int_equal(get_port(), 2);
    assert_errors("");
    load_config("--config", "outwait.ini");
    assert_int_equal(get_port(), 1);
}

static void a_named_file_must_be_readable(void **) {
    load_config("--config=gone.ini");
    assert_errors("gone.ini: cannot read the configuration file: No such file or directory\n");
    load_config("--config=.");
    assert_errors(".: cannot read the configuration file: Is a directory\n");
    load_config("--config=/dev/zero");
    assert_errors("/dev/zero: a configuration file may be at most 1 MiB\n");
}

static void a_program_may_be_started_with_no_arguments_at_all(void **) {
    load_arguments(NULL, 0);
    assert_errors("");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_source_overrides_those_below_it),
        TEST(a_flag_accepts_both_value_forms_and_the_last_applies),
        TEST(names_ignore_case_and_take_a_dash_for_an_underscore),
        TEST(a_flag_without_a_value_does_not_consume_the_next),
        TEST(unexpected_arguments_are_errors),
        TEST(a_named_file_replaces_the_default_file),
        TEST(a_named_file_must_be_readable),
        TEST(a_program_may_be_started_with_no_arguments_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
