/* Validation errors, unknown settings, --help, and allocation failures. */
/* wrap: malloc calloc realloc */
#include "base/config_fixture.h"
#include "base/failing_allocator.h"

#define BAD_PORT ": \"80x\" must be a whole number from 0 to 65535\n"

static void an_error_starts_with_the_source_of_the_value(void **) {
    load_config();
    ow_config_set_default(config, "server.port", "80x");
    get_port();
    assert_errors("the program's default: server.port" BAD_PORT);
    load_file("\n[server]\nport = 80x\n");
    get_port();
    assert_errors("outwait.ini:3: server.port" BAD_PORT);
    setenv("OUTWAIT_SERVER_PORT", "80x", 1);
    load_config();
    get_port();
    assert_errors("OUTWAIT_SERVER_PORT" BAD_PORT);
    load_config("--server.port=80x");
    get_port();
    assert_errors("--server.port" BAD_PORT);
}

static void a_missing_setting_reports_how_to_set_it_and_no_second_error(void **) {
    load_config();
    assert_string_equal(ow_config_get_string(config, "upstream.catalog.url", NULL, NULL), "");
    ow_config_add_error(config, "upstream.catalog.url", "must start with http://");
    assert_errors("upstream.catalog.url: is required; pass --upstream.catalog.url=VALUE, set "
                  "OUTWAIT_UPSTREAM_CATALOG_URL, or write \"url = VALUE\" under "
                  "[upstream.catalog] in outwait.ini\n");
}

static void users_text_is_escaped_wherever_it_appears(void **) {
    load_config("--server.port=\"\n", "--a=\x1b[2J", "--b\r=1");
    get_port();
    ow_config_add_error(config, "a", "\"%s\" is no good", get_string("a"));
    ow_config_add_error(config, NULL, "route %d is bad", 2);
    finish_config();
    assert_contains(stderr_text, "--server.port: \"\\\"\\n\" must be");
    assert_contains(stderr_text,
                    "\n--a: \"\\u001b[2J\" is no good\nroute 2 is bad\n--b\\r: unknown");
}

static void unknown_settings_are_errors_that_suggest_a_similar_name(void **) {
    write_file("outwait.ini", OW_STR("port = 1\n[sever]\nport = 1\ncolour = red\n"));
    load_config("--server.prot=1");
    ow_config_set_default(config, "server_port", "1");
    get_port();
    assert_errors("--server.prot: unknown setting; did you mean --server.port?\n"
                  "outwait.ini:1: port: unknown setting; did you mean server.port?\n"
                  "outwait.ini:3: sever.port: unknown setting; did you mean server.port?\n"
                  "outwait.ini:4: sever.colour: unknown setting\n"
                  "the program's default: server_port: unknown setting; did you mean "
                  "server.port?\n");
}

static void an_unknown_variable_is_only_a_warning(void **) {
    setenv("OUTWAIT_PORT", "tcp://127.0.0.1:80", 1);
    load_config();
    get_port();
    assert_int_equal(finish_config(), OW_CONFIG_OK);
    assert_string_equal(stderr_text,
                        "OUTWAIT_PORT: warning: unknown setting, ignored; did you mean "
                        "OUTWAIT_SERVER_PORT?\n");
}

static void a_default_set_after_the_read_is_an_error(void **) {
    load_config();
    get_port();
    ow_config_set_default(config, "server.port", "1");
    assert_errors("the program's default: server.port: must be given before the setting is read\n");
}

static void errors_over_the_limit_are_counted(void **) {
    char file[400] = {0};
    for (size_t i = 0; i < 120; i++)
        memcpy(file + i * 3, i % 2 ? "x \n" : "x=\n", 4);
    load_file(file);
    finish_config();
    assert_contains(stderr_text, "\nand 70 more errors\n");
}

static void help_groups_settings_hides_their_values_and_suppresses_errors(void **) {
    setenv("OUTWAIT_DB_PASSWORD", "hunter2", 1);
    load_config("stray", "--server.port", "-h");
    ow_config_set_default(config, "server.port", "9000");
    get_port();
    ow_config_get_string(config, "db.password", NULL, "The password.");
    ow_config_get_size(config, "server.max_body", 1 << 20, 0, NULL);
    ow_config_get_ms(config, "db.timeout_ms", OW_NO_TIMEOUT, NULL);
    get_port();
    assert_int_equal(finish_config(), OW_CONFIG_HELP_PRINTED);
    assert_string_equal(stderr_text, "");
    assert_contains(stdout_text, "Usage: shop ");
    assert_string_equal(strstr(stdout_text, "\n[server]"), "\n[server]\n"
                                                           "  --server.port  (default: 9000)\n"
                                                           "      The port to listen on.\n"
                                                           "  --server.max_body  (default: 1M)\n"
                                                           "\n[db]\n"
                                                           "  --db.password  (required)\n"
                                                           "      The password.\n"
                                                           "  --db.timeout_ms  (default: off)\n");
}

/* Fails each allocation in turn, until a run completes without reaching the failure. */
static void check_every_allocation(char *flag) {
    for (int allocation = 1;; allocation++) {
        failing_allocation = allocation;
        load_config(flag);
        if (!config)
            continue;
        ow_config_set_default(config, "shop.name", "x");
        get_port();
        assert_non_null(get_string("shop.name"));
        ow_config_result result = finish_config();
        if (failing_allocation)
            break;
        assert_int_not_equal(result, OW_CONFIG_OK);
        if (result == OW_CONFIG_HELP_PRINTED)
            assert_contains(stdout_text, "--shop.name  (default: x)\n");
        else
            assert_contains(stderr_text, " memory");
    }
    failing_allocation = 0;
}

static void every_allocation_failure_is_reported(void **) {
    write_file("outwait.ini", OW_STR("[server]\nport = 1\n"));
    setenv("OUTWAIT_SHOP_NAM", "y", 1);
    check_every_allocation("--shop.name=z");
    check_every_allocation("--server.port=80x");
    check_every_allocation("--server.prot=80");
    check_every_allocation("--help");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_error_starts_with_the_source_of_the_value),
        TEST(a_missing_setting_reports_how_to_set_it_and_no_second_error),
        TEST(users_text_is_escaped_wherever_it_appears),
        TEST(unknown_settings_are_errors_that_suggest_a_similar_name),
        TEST(an_unknown_variable_is_only_a_warning),
        TEST(a_default_set_after_the_read_is_an_error),
        TEST(errors_over_the_limit_are_counted),
        TEST(help_groups_settings_hides_their_values_and_suppresses_errors),
        TEST(every_allocation_failure_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
