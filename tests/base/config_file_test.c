/* The syntax of the configuration file. */
#include "base/config_fixture.h"

#include <ini.h>

static void every_syntax_variant_yields_the_same_value(void **) {
    const char *files[] = {
        "[upstream.catalog]\nurl = x y\n",
        "[upstream catalog]\nurl=x y",
        "upstream.catalog.url = x y\n",
        "[upstream]\ncatalog.url: x y\n",
        "\xEF\xBB\xBF[upstream.catalog]\r\n\r\nurl = x y\r\n",
        "# note\r[upstream.catalog]\rurl = x y\r",
        "; note\n  # note\n \t\n [ UPSTREAM \t Catalog ] ; note\n\tURL\t=\tx y \t\n\n",
        "[upstream.catalog]\nurl = \"x y\"\n",
        "[upstream.catalog]\nurl = 'x y' \n",
        "[upstream.catalog]\n\u00A0url\u00A0=\u00A0x y\u00A0\n",
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(files); i++) {
        load_file(files[i]);
        assert_string_equal(get_string("upstream.catalog.url"), "x y");
        assert_errors("");
    }
}

static void text_values_keep_what_looks_like_syntax(void **) {
    load_file("a = x ; y # z\nb = \" x \"\nc = \"x\" or \"y\"\nd = \"\ne = [k=v]\nf =\n");
    assert_string_equal(get_string("a"), "x ; y # z");
    assert_string_equal(get_string("b"), " x ");
    assert_string_equal(get_string("c"), "\"x\" or \"y\"");
    assert_string_equal(get_string("d"), "\"");
    assert_string_equal(get_string("e"), "[k=v]");
    assert_string_equal(ow_config_get_string(config, "f", "fallback", NULL), "");
    assert_errors("");
}

static void an_indented_key_is_a_key_of_its_own(void **) {
    load_file("a = 1\n    b = 2\n");
    assert_string_equal(get_string("a"), "1");
    assert_string_equal(get_string("b"), "2");
}

static void long_sections_keys_and_values_are_not_truncated(void **) {
    static char file[300000], name[1000];
    snprintf(file, sizeof file, "[%0300d]\n%0300d = %0200000d", 1, 2, 3);
    snprintf(name, sizeof name, "%0300d.%0300d", 1, 2);
    load_file(file);
    assert_int_equal(strlen(get_string(name)), 200000);
    assert_errors("");
}

static void a_comment_after_a_typed_value_is_explained(void **) {
    const char *files[] = {"server.port = 80 ; web", "server.port = 80\t# web"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(files); i++) {
        load_file(files[i]);
        assert_int_equal(get_port(), 8080);
        assert_int_equal(finish_config(), OW_CONFIG_INVALID);
        assert_contains(stderr_text, "(a comment needs a line of its own)");
    }
}

static void a_repeated_key_names_both_lines_once(void **) {
    load_file("[server]\nport = 1\n\n[Server]\nPORT = 2\n");
    get_port();
    get_port();
    assert_errors("outwait.ini:5: Server.PORT: already set on line 2; keep one of the two\n");
}

static void every_malformed_line_is_named_without_being_repeated(void **) {
    load_file("hunter2\r\n= 1\r\nurl http://x\r\n[server\r\nport = 1\r\n[log] level = info\r\n");
    assert_errors("outwait.ini:1: expected key = value, a [section], or a comment after # or ;\n"
                  "outwait.ini:2: expected key = value, a [section], or a comment after # or ;\n"
                  "outwait.ini:3: expected key = value, a [section], or a comment after # or ;\n"
                  "outwait.ini:4: the section header has no closing ]\n"
                  "outwait.ini:6: a [section] header needs a line of its own\n");
}

static void another_encoding_is_named_as_the_cause(void **) {
    write_file("outwait.ini", OW_STR("\xFF\xFE[\0s\0]\0"));
    load_config();
    assert_errors(
        "outwait.ini:1: holds a NUL byte, so it is UTF-16 or not text; save it as UTF-8\n");
    write_file("outwait.ini", OW_STR("a = 1\nb = 2\0"));
    load_config();
    finish_config();
    assert_contains(stderr_text, "outwait.ini:2: holds a NUL byte");
    load_file("# caf\xE9\nname = caf\xE9\n");
    assert_errors("outwait.ini:2: the value is not valid UTF-8; save the file as UTF-8\n");
}

static void the_programs_inih_options_are_restored(void **) {
    load_file("a = 1\n");
    assert_true(ini_allow_multiline && ini_use_stack && !ini_allow_no_value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_syntax_variant_yields_the_same_value),
        TEST(text_values_keep_what_looks_like_syntax),
        TEST(an_indented_key_is_a_key_of_its_own),
        TEST(long_sections_keys_and_values_are_not_truncated),
        TEST(a_comment_after_a_typed_value_is_explained),
        TEST(a_repeated_key_names_both_lines_once),
        TEST(every_malformed_line_is_named_without_being_repeated),
        TEST(another_encoding_is_named_as_the_cause),
        TEST(the_programs_inih_options_are_restored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
