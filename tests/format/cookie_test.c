/* Cookie headers as browsers send them. */
#include "format/cookie.h"
#include "format/fixture.h"

#define assert_cookies(header, pairs)                                                              \
    assert_str(parse_cookies(&(ow_entry){OW_STR("Cookie"), OW_STR(header)}, 1), OW_STR(pairs))

static ow_str parse_cookies(const ow_entry *headers, size_t count) {
    ow_entries cookies;
    assert_int_equal(ow_cookies_parse(get_arena(), (ow_entries){headers, count}, &cookies), OW_OK);
    return format_pairs(cookies);
}

SCOPED_TEST(every_cookie_header_is_read_in_order, OW_OK) {
    ow_entry headers[] = {{OW_STR("cookie"), OW_STR("a=1; b=2")},
                          {OW_STR("Cookie2"), OW_STR("x=0")},
                          {OW_STR("Cookie"), OW_STR("")},
                          {OW_STR("COOKIE"), OW_STR("a=3")}};
    assert_str(parse_cookies(headers, OW_ARRAY_SIZE(headers)), OW_STR("<a|1><b|2><a|3>"));
    assert_str(parse_cookies(NULL, 0), OW_STR(""));
}

SCOPED_TEST(white_space_and_empty_segments_are_dropped, OW_OK) {
    assert_cookies("a=1;b = 2 ;\t c=;; ;=;", "<a|1><b|2><c|>");
}

SCOPED_TEST(values_are_not_interpreted, OW_OK) {
    assert_cookies("t=YQ==; j={\"a\": [1, 2]}; n=Zoë K; p=a%20b+c",
                   "<t|YQ==><j|{\"a\": [1, 2]}><n|Zoë K><p|a%20b+c>");
}

SCOPED_TEST(a_cookie_may_have_no_name, OW_OK) {
    assert_cookies("token; a=1; =b", "<|token><a|1><|b>");
}

SCOPED_TEST(one_pair_of_quotes_is_removed, OW_OK) {
    assert_cookies("a=\"x y\"; b=\"\"; c=\"\"z\"\"; d=\"", "<a|x y><b|><c|\"z\"><d|\">");
}

SCOPED_TEST(an_open_quote_does_not_consume_the_next_cookie, OW_OK) {
    assert_cookies("a=\"x; session=1; b=y\"", "<a|\"x><session|1><b|y\">");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cookie_header_is_read_in_order),
        cmocka_unit_test(white_space_and_empty_segments_are_dropped),
        cmocka_unit_test(values_are_not_interpreted),
        cmocka_unit_test(a_cookie_may_have_no_name),
        cmocka_unit_test(one_pair_of_quotes_is_removed),
        cmocka_unit_test(an_open_quote_does_not_consume_the_next_cookie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
