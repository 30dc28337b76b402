/* URL templates, origins and the resolution of redirects. */
#include "client/url.h"
#include "format/fixture.h"
#include "support/values.h"

#define assert_expands(target, url) assert_str(expand_url(target), OW_STR(url))
#define assert_resolves(location, url) assert_str(resolve_location(location), OW_STR(url))

static ow_str expand_url(ow_target target) {
    ow_buf text = {0};
    assert_int_equal(ow_url_expand(&text, target).status, OW_OK);
    return ow_buf_finish(&text, get_arena());
}

static ow_status get_expand_status(ow_target target) {
    ow_buf text = {0};
    ow_status status = ow_url_expand(&text, target).status;
    ow_buf_free(&text);
    return status;
}

static ow_origin parse_origin(const char *url) {
    ow_origin origin;
    ow_str rest;
    assert_int_equal(ow_url_split(ow_str_of(url), get_arena(), &origin, &rest).status, OW_OK);
    return origin;
}

static ow_str resolve_location(const char *location) {
    ow_origin origin = parse_origin("http://a.test");
    ow_buf text = {0};
    assert_int_equal(ow_url_resolve(&text, &origin, OW_STR("/b/c/d?q"), location).status, OW_OK);
    return ow_buf_finish(&text, get_arena());
}

SCOPED_TEST(a_value_keeps_only_unreserved_characters, OW_OK) {
    assert_expands(ow_url("/{}", "aZ9-._~"), "/aZ9-._~");
    assert_expands(ow_url("/{}", "/?#&=+%41 {}é"), "/%2F%3F%23%26%3D%2B%2541%20%7B%7D%C3%A9");
    assert_expands(ow_url("/{}", OW_STR("a\0\r\n")), "/a%00%0D%0A");
}

SCOPED_TEST(numbers_and_bools_are_values, OW_OK) {
    assert_expands(ow_url("/{}/{}/{}/{}", -1, UINT64_MAX, 1.5, (bool)true),
                   "/-1/18446744073709551615/1.5/true");
    assert_expands(ow_url("/{}{}{}{}{}{}{}{}{}", 1, 2, 3, 4, 5, 6, 7, 8, 1), "/123456781");
    bool e = true, is_true = false;
    assert_expands(ow_url("/{}/{}/{}/{}/{}", true, false, (true), e, is_true), "/1/0/1/true/false");
    assert_int_equal(get_expand_status(ow_url("/{}", nullptr)), OW_BAD_INPUT);
}

SCOPED_TEST(a_template_takes_64_values_and_evaluates_each_once, OW_OK) {
    ow_target target = ow_url("", VALUES_1_TO_64);
    assert_int_equal(target.count, 64);
    for (size_t i = 0; i < target.count; i++)
        assert_int_equal(target.values[i].as.integer, i + 1);
    int counter = 0;
    assert_expands(ow_url("/{}", ++counter), "/1");
    assert_int_equal(counter, 1);
}

SCOPED_TEST(empty_and_dot_values_are_rejected_except_in_the_query, OW_OK) {
    static const char *const values[] = {"", ".", ".."};
    for (size_t i = 0; i < OW_ARRAY_SIZE(values); i++) {
        assert_int_equal(get_expand_status(ow_url("/a/{}/b", values[i])), OW_BAD_INPUT);
        assert_int_equal(get_expand_status(ow_url("http://a.test/{}?b", values[i])), OW_BAD_INPUT);
        assert_int_equal(get_expand_status(ow_url("/a?b=/{}", values[i])), OW_OK);
    }
}

SCOPED_TEST(null_and_control_characters_are_rejected, OW_OK) {
    const char *missing = NULL;
    assert_int_equal(get_expand_status(ow_url("/a?b={}", missing)), OW_BAD_INPUT);
    assert_int_equal(get_expand_status(ow_url(missing)), OW_BAD_INPUT);
    assert_int_equal(get_expand_status(ow_url("/a\r\nb")), OW_BAD_INPUT);
}

SCOPED_TEST(a_wrong_number_of_values_is_a_misuse, OW_OK) {
    assert_int_equal(get_expand_status(ow_url("/{}")), OW_MISUSE);
    assert_int_equal(get_expand_status(ow_url("/{}/{}", 1)), OW_MISUSE);
    assert_int_equal(get_expand_status(ow_url("/{}", 1, 2)), OW_MISUSE);
}

SCOPED_TEST(literal_text_is_encoded_only_where_it_must_be, OW_OK) {
    assert_expands(ow_url("/a%2Fb;c=d:@?e=f+g&h"), "/a%2Fb;c=d:@?e=f+g&h");
    assert_expands(ow_url("/a b\\?c[]=5%#fragment"), "/a%20b%5C?c%5B%5D=5%25");
    assert_expands(ow_url("http://[::1]/[a]"), "http://[::1]/%5Ba%5D");
    assert_expands((ow_target){.text = "/{}"}, "/%7B%7D");
}

SCOPED_TEST(an_origin_is_normalized, OW_OK) {
    assert_str(parse_origin("HTTP://A.Test:80/b").text, OW_STR("http://a.test"));
    assert_str(parse_origin("https://a.test:443?b").text, OW_STR("https://a.test"));
    assert_str(parse_origin("https://a.test:080").authority, OW_STR("a.test:80"));
    assert_int_equal(parse_origin("https://a.test:").port, 443);
    assert_str(parse_origin("http://[::1]:8").authority, OW_STR("[::1]:8"));
    assert_string_equal(parse_origin("http://[::1]:8").host, "::1");
}

SCOPED_TEST(an_origin_that_has_no_valid_address_is_rejected, OW_OK) {
    const char *urls[] = {"a.test",
                          "http://",
                          "http://.a.test",
                          "http://b@a.test",
                          "http://a%2Etest",
                          "http://[v1.a]",
                          "http://a.test:x",
                          "http://a.test:99999999999999999999",
                          ow_format("http://%s", repeat_text("a", 10000).data)};
    ow_origin origin;
    ow_str rest;
    for (size_t i = 0; i < OW_ARRAY_SIZE(urls); i++)
        assert_int_equal(ow_url_split(ow_str_of(urls[i]), get_arena(), &origin, &rest).status,
                         OW_BAD_INPUT);
}

SCOPED_TEST(a_location_resolves_according_to_rfc_3986, OW_OK) {
    assert_resolves("e", "http://a.test/b/c/e");
    assert_resolves("../../../e", "http://a.test/e");
    assert_resolves("?r#s", "http://a.test/b/c/d?r");
    assert_resolves("", "http://a.test/b/c/d?q");
    assert_resolves("//e.test/f", "http://e.test/f");
    assert_resolves("https://e.test/f/./g", "https://e.test/f/g");
}

SCOPED_TEST(brackets_in_a_location_are_literal_only_around_a_host, OW_OK) {
    assert_resolves("e[1]", "http://a.test/b/c/e%5B1%5D");
    assert_int_equal(parse_origin(resolve_location("//[::1]:8/e").data).port, 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_keeps_only_unreserved_characters),
        cmocka_unit_test(numbers_and_bools_are_values),
        cmocka_unit_test(a_template_takes_64_values_and_evaluates_each_once),
        cmocka_unit_test(empty_and_dot_values_are_rejected_except_in_the_query),
        cmocka_unit_test(null_and_control_characters_are_rejected),
        cmocka_unit_test(a_wrong_number_of_values_is_a_misuse),
        cmocka_unit_test(literal_text_is_encoded_only_where_it_must_be),
        cmocka_unit_test(an_origin_is_normalized),
        cmocka_unit_test(an_origin_that_has_no_valid_address_is_rejected),
        cmocka_unit_test(a_location_resolves_according_to_rfc_3986),
        cmocka_unit_test(brackets_in_a_location_are_literal_only_around_a_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
