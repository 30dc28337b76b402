/* The classification of addresses, as a pure function. No socket is opened. */
#include "base/check.h"
#include "net/address_filter.h"

/* `addresses` is a list with spaces between. */
static void assert_class(const char *expected, const char *addresses) {
    for (ow_str rest = ow_str_of(addresses); rest.len;) {
        ow_str text = ow_str_cut(&rest, ' ');
        ow_ip ip;
        assert_true(ow_ip_parse(text, &ip));
        const char *actual = ow_ip_classify(&ip);
        if (strcmp(actual ? actual : "public", expected) != 0)
            fail_msg("%.*s is not classified as %s", OW_STR_ARGS(text), expected);
    }
}

static void each_range_includes_its_first_and_last_address(void **) {
    assert_class("unspecified", "0.0.0.0 0.255.255.255 ::");
    assert_class("loopback", "127.0.0.0 127.255.255.255 ::1");
    assert_class("private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 "
                            "192.168.255.255");
    assert_class("carrier-grade NAT", "100.64.0.0 100.127.255.255");
    assert_class("link-local", "169.254.0.0 169.254.255.255 fe80:: febf:ffff::1");
    assert_class("unique-local", "fc00:: fdff:ffff::1");
    assert_class("multicast", "224.0.0.0 239.255.255.255 ff00:: ffff::1");
    assert_class("reserved", "192.0.0.0 192.0.0.255 192.0.2.1 198.18.0.0 198.19.255.255 "
                             "198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255 168.63.129.16 "
                             "fec0::1 100::1 2001:db8::1 3fff::1 1fff::1 4000::");
}

static void addresses_next_to_the_ranges_are_public(void **) {
    assert_class("public", "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 "
                           "126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 "
                           "172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 "
                           "198.20.0.0 223.255.255.255 2000:: 2001:200:: 2001:db9:: 2606:4700::1");
}

static void ipv4_embedded_in_ipv6_keeps_its_class(void **) {
    assert_class("loopback", "::ffff:127.0.0.1 64:ff9b::127.0.0.1 2002:7f00:1::1");
    assert_class("private", "::ffff:10.0.0.1 64:ff9b::192.168.0.1 2002:ac10:1::");
    assert_class("public", "::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::");
    assert_class("reserved", "::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::10.0.0.1 2001::f5ff:fffe");
}

static bool is_allowed(const ow_address_filter *filter, const char *text) {
    ow_address address;
    assert_true(ow_address_parse(&address, text, 80));
    return ow_address_filter_allows(filter, &address);
}

static void a_filter_allows_public_and_listed_addresses(void **) {
    ow_ip_range range;
    assert_null(ow_ip_range_parse(OW_STR("10.1.0.0/16"), &range));
    ow_address_filter filter = {.allowed = {&range, 1}};
    assert_true(is_allowed(&filter, "11.0.0.1"));
    assert_true(is_allowed(&filter, "10.1.2.3"));
    assert_true(is_allowed(&filter, "::ffff:10.1.2.3"));
    assert_false(is_allowed(&filter, "10.2.0.0"));
    assert_false(ow_address_filter_allows(&filter, &(ow_address){.any.sa_family = AF_UNIX}));
    assert_true(is_allowed(NULL, "10.2.0.0"));

    assert_null(ow_ip_range_parse(OW_STR("::/0"), &range));
    assert_true(is_allowed(&filter, "10.2.0.0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_range_includes_its_first_and_last_address),
        cmocka_unit_test(addresses_next_to_the_ranges_are_public),
        cmocka_unit_test(ipv4_embedded_in_ipv6_keeps_its_class),
        cmocka_unit_test(a_filter_allows_public_and_listed_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
