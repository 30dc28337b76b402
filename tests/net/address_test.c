/* Addresses from and to text. Nothing is bound or connected. */
#include "base/check.h"
#include "net/address.h"

#include <net/if.h>

static ow_address parse_address(const char *text) {
    ow_address address;
    assert_true(ow_address_parse(&address, text, 8080));
    return address;
}

static void assert_formatted(const char *text, const char *expected) {
    ow_address address = parse_address(text);
    ow_buf buf = {0};
    ow_buf_add_address(&buf, &address);
    assert_true(ow_str_equal(ow_buf_as_str(&buf), ow_str_of(expected)));
    ow_buf_free(&buf);
}

static void an_address_keeps_its_family_and_port(void **) {
    assert_formatted("127.0.0.1", "127.0.0.1:8080");
    assert_formatted("0:0::1", "[::1]:8080");
    assert_formatted("::ffff:127.0.0.1", "[::ffff:127.0.0.1]:8080");
}

static void an_ipv6_zone_selects_the_interface(void **) {
    assert_int_not_equal(if_nametoindex("lo"), 0);
    assert_int_equal(parse_address("fe80::1%lo").v6.sin6_scope_id, if_nametoindex("lo"));
    assert_int_equal(parse_address("fe80::1").v6.sin6_scope_id, 0);
    assert_int_equal(parse_address("fe80::1%missing0").v6.sin6_scope_id, 0);
    assert_formatted("fe80::1%lo", "[fe80::1]:8080");
}

static void text_that_is_not_a_numeric_address_is_rejected(void **) {
    const char *const invalid[] = {"",
                                   "localhost",
                                   "127.1",
                                   "127.0.0.01",
                                   "127.0.0.1%lo",
                                   "[::1]",
                                   "%lo",
                                   "0000:0000:0000:0000:0000:0000:0000:0000:0000:0001%lo"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(invalid); i++)
        assert_false(ow_address_parse(&(ow_address){}, invalid[i], 8080));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_keeps_its_family_and_port),
        cmocka_unit_test(an_ipv6_zone_selects_the_interface),
        cmocka_unit_test(text_that_is_not_a_numeric_address_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
