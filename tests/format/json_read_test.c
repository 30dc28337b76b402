/* Which texts are JSON, and what is read from them. */
#include "format/fixture.h"
#include "format/json/json.h"

#include <pthread.h>

static ow_json *parse_json(ow_str text) {
    ow_json *value;
    if (ow_json_parse(text, &value) != OW_OK)
        fail_msg("%.60s: %s", text.data, ow_error());
    return value;
}

static void assert_round_trip(ow_str text) {
    assert_str(ow_json_write(parse_json(text)), text);
}

static ow_json_error get_parse_error(ow_str text) {
    ow_json *value = ow_json_bool(true);
    ow_json_error error = {0};
    if (ow_json_read(get_arena(), text, &value, &error) != OW_BAD_INPUT)
        fail_msg("accepted: %.60s", text.data);
    assert_null(value);
    assert_non_null(error.reason);
    assert_true(error.offset == SIZE_MAX || error.offset <= text.len);
    return error;
}

static ow_str create_nested_text(size_t depth, const char *open, const char *close) {
    return ow_str_of(
        ow_format("%s0%s", repeat_text(open, depth).data, repeat_text(close, depth).data));
}

SCOPED_TEST(any_value_may_be_top_level_or_nested, OW_OK) {
    const char *values[] = {"null",  "true", "false", "0",       "-1.5",       "\"\"",
                            "\"a\"", "[]",   "{}",    "[[],{}]", "{\"\":null}"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(values); i++) {
        const char *v = values[i];
        assert_round_trip(ow_str_of(v));
        assert_round_trip(ow_str_of(ow_format("[%s,{\"a\":%s,\"b\":%s},%s]", v, v, v, v)));
        assert_str(ow_json_write(parse_json(ow_str_of(ow_format(" \t%s\r\n", v)))), ow_str_of(v));
    }
}

SCOPED_TEST(white_space_may_surround_every_token, OW_OK) {
    assert_json(parse_json(OW_STR("{ \"a\\\"\" \n:\t [ 1 , \" \" , null ] , \"b\" : { } }")),
                "{\"a\\\"\":[1,\" \",null],\"b\":{}}");
}

SCOPED_TEST(numbers_keep_every_digit, OW_OK) {
    assert_round_trip(OW_STR("[1e999,-0,0.10,1E+2,-0.0e-0,18446744073709551616,0.1e-999]"));
    assert_round_trip(repeat_text("1234567890", 1000));
}

SCOPED_TEST(bad_scalars_are_rejected_in_every_position, OW_OK) {
    const char *scalars[] = {"01",
                             "-",
                             "-01",
                             "+1",
                             "1.",
                             ".5",
                             "1.e1",
                             "1e",
                             "1e+",
                             "1e+-1",
                             "0x1",
                             "1_0",
                             "1\"a\"",
                             "NaN",
                             "-Infinity",
                             "tru",
                             "truex",
                             "True",
                             "nul",
                             "nulll",
                             "falsE",
                             "'a'",
                             "\"a",
                             "\"\\x\"",
                             "\"\\u12\"",
                             "\"\\u12g4\"",
                             "\"\t\"",
                             "\"\xC3\"",
                             "\"\xED\xA0\x80\"",
                             "\"a\"b",
                             "1\f",
                             "\xC2\xA0"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(scalars); i++) {
        get_parse_error(ow_str_of(scalars[i]));
        get_parse_error(ow_str_of(ow_format("[%s]", scalars[i])));
        get_parse_error(ow_str_of(ow_format("{\"a\":%s}", scalars[i])));
        get_parse_error(ow_str_of(ow_format("{%s:1}", scalars[i])));
    }
    get_parse_error(OW_STR("1\0"));
    get_parse_error(OW_STR("{}\0"));
}

SCOPED_TEST(bad_punctuation_is_rejected, OW_OK) {
    const char *texts[] = {
        "",           " ",         "[",          "]",         "][",       "1]",      "1],[2",
        "[1]]",       "[1}",       "[1,]",       "[,1]",      "[1 2]",    "[:]",     "1,2",
        "1 2",        "{}{}",      "{} x",       "{,}",       "{1:2}",    "{\"a\"}", "{\"a\":}",
        "{\"a\":1,}", "{\"a\":1]", "{\"a\"::1}", "[\"a\":1]", "[\"a\":]", "[]//"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++)
        get_parse_error(ow_str_of(texts[i]));
    get_parse_error((ow_str){NULL, 0});
}

SCOPED_TEST(a_document_truncated_anywhere_is_rejected, OW_OK) {
    ow_str text = OW_STR("{\"a\":[1.5e3,true,{\"b\":\"\\u00e9\xC3\xA9\"},[[]]],\"c\":null}");
    parse_json(text);
    while (text.len--)
        get_parse_error(text);
}

SCOPED_TEST(an_error_has_an_offset_and_does_not_fail_the_scope, OW_OK) {
    assert_int_equal(get_parse_error(OW_STR("[1,,2]")).offset, 3);
    assert_int_equal(get_parse_error(OW_STR("[1 2]")).offset, 3);
    assert_int_equal(get_parse_error(OW_STR("[1,02]")).offset, 3);
    assert_int_equal(get_parse_error(OW_STR("[\"\\n\\q\"]")).offset, 4);
    assert_int_equal(get_parse_error(OW_STR("\xEF\xBB\xBF[1")).offset, 5);
    assert_int_equal(get_parse_error(OW_STR("\"\xFF\"")).offset, SIZE_MAX);

    ow_json *value;
    assert_int_equal(ow_json_parse(OW_STR("<!DOCTYPE html>"), &value), OW_BAD_INPUT);
    assert_string_equal(ow_error(), "bad JSON at offset 0: a value was expected");
}

SCOPED_TEST(one_byte_order_mark_is_skipped, OW_OK) {
    assert_json(parse_json(OW_STR("\xEF\xBB\xBF{}")), "{}");
    get_parse_error(OW_STR("\xEF\xBB\xBF"));
    get_parse_error(OW_STR("\xEF\xBB\xBF\xEF\xBB\xBF{}"));
}

SCOPED_TEST(escapes_are_decoded, OW_OK) {
    ow_json *list = parse_json(OW_STR("[\"\\\"\\\\\\/\\b\\f\\n\\r\\t\",\"plain\","
                                      "\"\\u0041 \\u00e9 \\u20AC \\ud83d\\uDE00 \\\\u0041\"]"));
    assert_string_equal(ow_json_to_string(ow_json_at(list, 0)), "\"\\/\b\f\n\r\t");
    assert_string_equal(ow_json_to_string(ow_json_at(list, 1)), "plain");
    assert_string_equal(ow_json_to_string(ow_json_at(list, 2)), "A é € 😀 \\u0041");
}

SCOPED_TEST(an_unpaired_surrogate_becomes_the_replacement_character, OW_OK) {
    assert_json(
        parse_json(OW_STR("[\"\\ud83d\",\"\\ude00x\",\"\\ud83d\\n\",\"\\ud83d\\ud83d\\ude00\"]")),
        "[\"\uFFFD\",\"\uFFFDx\",\"\uFFFD\\n\",\"\uFFFD😀\"]");
}

SCOPED_TEST(strings_and_keys_may_contain_nul, OW_OK) {
    ow_json *object = parse_json(OW_STR("{\"a\\u0000b\":\"c\\u0000d\"}"));
    assert_null(ow_json_get(object, "a"));
    assert_str(ow_json_key_at(object, 0), OW_STR("a\0b"));
    assert_str(ow_json_to_str(ow_json_at(object, 0)), OW_STR("c\0d"));
    assert_null(ow_json_to_string(ow_json_at(object, 0)));
    assert_json(object, "{\"a\\u0000b\":\"c\\u0000d\"}");
}

SCOPED_TEST(repeated_keys_are_kept_and_the_last_wins, OW_OK) {
    for (size_t repeat_count = 1; repeat_count < 70; repeat_count++) {
        char *text = ow_format("{%s\"\\u0061\":2}", repeat_text("\"a\":1,", repeat_count).data);
        ow_json *object = parse_json(ow_str_of(text));
        assert_int_equal(ow_json_count(object), repeat_count + 1);
        assert_json(ow_json_get(object, "a"), "2");
    }
    assert_round_trip(OW_STR("{\"a\":1,\"b\":2,\"a\":3}"));
}

SCOPED_TEST(nesting_stops_at_the_limit, OW_OK) {
    assert_round_trip(create_nested_text(OW_JSON_MAX_DEPTH, "[", "]"));
    assert_round_trip(create_nested_text(OW_JSON_MAX_DEPTH, "{\"a\":", "}"));
    assert_int_equal(get_parse_error(create_nested_text(OW_JSON_MAX_DEPTH + 1, "[", "]")).offset,
                     OW_JSON_MAX_DEPTH);
    get_parse_error(create_nested_text(OW_JSON_MAX_DEPTH + 1, "{\"a\":", "}"));
    get_parse_error(repeat_text("[", 100000));
}

SCOPED_TEST(a_value_outlives_its_text_and_later_parses, OW_OK) {
    char text[] = "{\"key\":[\"text\",12]}";
    ow_json *value = parse_json(ow_str_of(text));
    memset(text, 'x', sizeof text);
    parse_json(OW_STR("[\"something else entirely\"]"));
    assert_json(value, "{\"key\":[\"text\",12]}");
}

SCOPED_TEST(sizes_on_both_sides_of_the_parsers_capacity_are_read, OW_OK) {
    const size_t capacities[] = {4096, 8192, 1 << 20, 4096};
    for (size_t i = 0; i < OW_ARRAY_SIZE(capacities); i++)
        for (size_t len = capacities[i] - 3; len <= capacities[i]; len++)
            assert_round_trip(repeat_text("7", len));
}

static void add_random_value(ow_buf *out, int depth) {
    static const char *const scalars[] = {"null",
                                          "true",
                                          "false",
                                          "0",
                                          "-0.50",
                                          "1e-400",
                                          "\"\"",
                                          "\"]},:\"",
                                          "\"é😀\"",
                                          "\"\\\\\"",
                                          "\"\\\"\\n\\u0001\""};
    size_t kind = next_random_below(depth < 12 ? 5 : 3);
    if (kind < 3) {
        ow_buf_add(out, ow_str_of(scalars[next_random_below(OW_ARRAY_SIZE(scalars))]));
        return;
    }
    ow_buf_add_char(out, kind == 3 ? '[' : '{');
    for (size_t i = 0, count = next_random_below(depth ? 5 : 50); i < count; i++) {
        if (i)
            ow_buf_add_char(out, ',');
        if (kind == 4)
            ow_buf_printf(out, "\"k\\t%zu\":", next_random_below(40));
        add_random_value(out, depth + 1);
    }
    ow_buf_add_char(out, kind == 3 ? ']' : '}');
}

static ow_str create_random_document(void) {
    ow_buf out = {0};
    add_random_value(&out, 0);
    return ow_buf_finish(&out, get_arena());
}

SCOPED_TEST(random_documents_round_trip, OW_OK) {
    for (int iteration = 0; iteration < 300; iteration++)
        assert_round_trip(create_random_document());
}

SCOPED_TEST(a_corrupted_document_is_rejected_or_is_still_json, OW_OK) {
    static const char replacements[] = "[]{},:\"\\ 0e-.tu\0\xC3";
    for (int iteration = 0; iteration < 1000; iteration++) {
        ow_str text = create_random_document();
        ((char *)text.data)[next_random_below(text.len)] =
            replacements[next_random_below(sizeof replacements - 1)];
        ow_json *value;
        if (ow_json_parse(text, &value) == OW_OK)
            assert_round_trip(ow_json_write(value));
    }
}

static void *read_on_thread(void *status) {
    ow_arena memory = {0};
    ow_json *value;
    ow_json_error error;
    *(ow_status *)status = ow_json_read(&memory, OW_STR("{\"a\":[1,2]}"), &value, &error);
    ow_arena_release(&memory);
    return NULL;
}

/* LeakSanitizer and ThreadSanitizer detect a leaked or shared parser. */
static void each_thread_has_its_own_parser_and_frees_it(void **) {
    pthread_t threads[4];
    ow_status statuses[4];
    for (size_t i = 0; i < OW_ARRAY_SIZE(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_on_thread, &statuses[i]), 0);
    for (size_t i = 0; i < OW_ARRAY_SIZE(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(statuses[i], OW_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_value_may_be_top_level_or_nested),
        cmocka_unit_test(white_space_may_surround_every_token),
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(bad_scalars_are_rejected_in_every_position),
        cmocka_unit_test(bad_punctuation_is_rejected),
        cmocka_unit_test(a_document_truncated_anywhere_is_rejected),
        cmocka_unit_test(an_error_has_an_offset_and_does_not_fail_the_scope),
        cmocka_unit_test(one_byte_order_mark_is_skipped),
        cmocka_unit_test(escapes_are_decoded),
        cmocka_unit_test(an_unpaired_surrogate_becomes_the_replacement_character),
        cmocka_unit_test(strings_and_keys_may_contain_nul),
        cmocka_unit_test(repeated_keys_are_kept_and_the_last_wins),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(a_value_outlives_its_text_and_later_parses),
        cmocka_unit_test(sizes_on_both_sides_of_the_parsers_capacity_are_read),
        cmocka_unit_test(random_documents_round_trip),
        cmocka_unit_test(a_corrupted_document_is_rejected_or_is_still_json),
        cmocka_unit_test(each_thread_has_its_own_parser_and_frees_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
