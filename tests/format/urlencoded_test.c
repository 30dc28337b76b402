/* Percent-encoding, queries and forms. */
#include "format/fixture.h"
#include "format/form/urlencoded.h"

#define assert_form(text, pairs) assert_str(format_pairs(parse_form(OW_STR(text))), OW_STR(pairs))

static ow_entries parse_form(ow_str text) {
    ow_entries pairs;
    assert_int_equal(ow_urlencoded_parse(get_arena(), text, &pairs), OW_OK);
    return pairs;
}

SCOPED_TEST(only_unreserved_bytes_go_unescaped, OW_OK) {
    ow_buf out = {0};
    ow_percent_encode(&out, (ow_str){NULL, 0});
    ow_percent_encode(&out, OW_STR("azAZ09-._~ /?#%+&=@[`{\0é"));
    assert_str(ow_buf_finish(&out, get_arena()),
               OW_STR("azAZ09-._~%20%2F%3F%23%25%2B%26%3D%40%5B%60%7B%00%C3%A9"));
}

SCOPED_TEST(plus_is_a_space_only_on_request, OW_OK) {
    assert_str(ow_percent_decode(get_arena(), OW_STR("a+%2b%20"), true), OW_STR("a + "));
    assert_str(ow_percent_decode(get_arena(), OW_STR("a+%2b%20"), false), OW_STR("a++ "));
    assert_str(ow_percent_decode(get_arena(), (ow_str){NULL, 0}, false), OW_STR(""));
}

SCOPED_TEST(a_stray_percent_sign_stays, OW_OK) {
    assert_form("a=100%&b=%4&c=%zz%%41&%=%4g", "<a|100%><b|%4><c|%zz%A><%|%4g>");
    assert_str(ow_percent_decode(get_arena(), (ow_str){"%41", 2}, false), OW_STR("%4"));
}

SCOPED_TEST(text_is_split_and_then_decoded_once, OW_OK) {
    assert_form("a=x%2By%3Dz&b=1+2", "<a|x+y=z><b|1 2>");
    assert_form("a%3Db+c=%26d%2541", "<a=b c|&d%41>");
    assert_form("a=b=c;d=e", "<a|b=c;d=e>");
    assert_form("a=%00%E9", "<a|\0\xE9>");
}

SCOPED_TEST(names_and_values_may_be_empty_or_repeated, OW_OK) {
    assert_form("&&flag&a=&=b&=&&a=2&last", "<flag|><a|><|b><|><a|2><last|>");
    assert_form("&", "");
    assert_int_equal(parse_form((ow_str){NULL, 0}).count, 0);
}

SCOPED_TEST(the_count_of_fields_is_limited, OW_OK) {
    ow_entries pairs = parse_form(repeat_text("a&&", OW_MAX_FIELDS));
    assert_int_equal(pairs.count, OW_MAX_FIELDS);
    assert_int_equal(ow_urlencoded_parse(get_arena(), repeat_text("a&", OW_MAX_FIELDS + 1), &pairs),
                     OW_BAD_INPUT);
    assert_int_equal(pairs.count, 0);
}

static ow_str create_random_bytes(void) {
    ow_buf out = {0};
    for (size_t count = next_random_below(12); count; count--)
        ow_buf_add_char(&out, (char)next_random_below(256));
    return ow_buf_finish(&out, get_arena());
}

SCOPED_TEST(random_pairs_round_trip, OW_OK) {
    for (int iteration = 0; iteration < 1000; iteration++) {
        ow_entry sent[3];
        ow_buf form = {0};
        for (size_t i = 0; i < OW_ARRAY_SIZE(sent); i++) {
            sent[i] = (ow_entry){create_random_bytes(), create_random_bytes()};
            ow_percent_encode(&form, sent[i].name);
            ow_buf_add_char(&form, '=');
            ow_percent_encode(&form, sent[i].value);
            ow_buf_add_char(&form, '&');
        }
        assert_str(format_pairs(parse_form(ow_buf_as_str(&form))),
                   format_pairs((ow_entries){sent, OW_ARRAY_SIZE(sent)}));
        ow_buf_free(&form);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_unreserved_bytes_go_unescaped),
        cmocka_unit_test(plus_is_a_space_only_on_request),
        cmocka_unit_test(a_stray_percent_sign_stays),
        cmocka_unit_test(text_is_split_and_then_decoded_once),
        cmocka_unit_test(names_and_values_may_be_empty_or_repeated),
        cmocka_unit_test(the_count_of_fields_is_limited),
        cmocka_unit_test(random_pairs_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
