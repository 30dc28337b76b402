/* The address ranges that are not public. In each table the first match wins. */
#include "net/address_filter.h"

#include <stdio.h>

typedef struct classified_range {
    ow_ip_range range;
    const char *class_name; /* NULL for public */
} classified_range;

#define IPV4_RANGE(bits, ...) {{.s6_addr = {[10] = 0xff, 0xff, __VA_ARGS__}}, 96 + (bits)}
#define IPV6_RANGE(bits, ...) {{.s6_addr = {__VA_ARGS__}}, (bits)}

static const classified_range classified_ranges[] = {
    {IPV4_RANGE(8, 0), "unspecified"},
    {IPV4_RANGE(8, 10), "private"},
    {IPV4_RANGE(10, 100, 64), "carrier-grade NAT"},
    {IPV4_RANGE(8, 127), "loopback"},
    {IPV4_RANGE(32, 168, 63, 129, 16), "reserved"}, /* Azure's host agent */
    {IPV4_RANGE(16, 169, 254), "link-local"},
    {IPV4_RANGE(12, 172, 16), "private"},
    {IPV4_RANGE(24, 192, 0, 0), "reserved"},
    {IPV4_RANGE(24, 192, 0, 2), "reserved"},
    {IPV4_RANGE(16, 192, 168), "private"},
    {IPV4_RANGE(15, 198, 18), "reserved"},
    {IPV4_RANGE(24, 198, 51, 100), "reserved"},
    {IPV4_RANGE(24, 203, 0, 113), "reserved"},
    {IPV4_RANGE(4, 224), "multicast"},
    {IPV4_RANGE(4, 240), "reserved"},
    {IPV4_RANGE(0, 0), NULL},

    {IPV6_RANGE(128, 0), "unspecified"},
    {IPV6_RANGE(128, [15] = 1), "loopback"},
    {IPV6_RANGE(7, 0xfc), "unique-local"},
    {IPV6_RANGE(10, 0xfe, 0x80), "link-local"},
    {IPV6_RANGE(8, 0xff), "multicast"},
    {IPV6_RANGE(23, 0x20, 0x01), "reserved"}, /* includes Teredo, which embeds IPv4 */
    {IPV6_RANGE(32, 0x20, 0x01, 0x0d, 0xb8), "reserved"},
    {IPV6_RANGE(20, 0x3f, 0xff), "reserved"},
    {IPV6_RANGE(3, 0x20), NULL},
};

/* The prefixes that a translator or a tunnel routes to the IPv4 address after them. */
static const ow_ip_range embedding_prefixes[] = {
    IPV6_RANGE(96, 0x00, 0x64, 0xff, 0x9b), /* NAT64, RFC 6052 */
    IPV6_RANGE(16, 0x20, 0x02),             /* 6to4, RFC 3056 */
};

static ow_ip extract_ipv4(const ow_ip *ip) {
    for (size_t i = 0; i < OW_ARRAY_SIZE(embedding_prefixes); i++) {
        if (!ow_ip_range_contains(&embedding_prefixes[i], ip))
            continue;
        ow_ip ipv4 = {.s6_addr = {[10] = 0xff, 0xff}};
        memcpy(ipv4.s6_addr + 12, ip->s6_addr + embedding_prefixes[i].bits / 8, 4);
        return ipv4;
    }
    return *ip;
}

const char *ow_ip_classify(const ow_ip *ip) {
    ow_ip destination = extract_ipv4(ip);
    for (size_t i = 0; i < OW_ARRAY_SIZE(classified_ranges); i++)
        if (ow_ip_range_contains(&classified_ranges[i].range, &destination))
            return classified_ranges[i].class_name;
    return "reserved";
}

bool ow_address_filter_allows(const ow_address_filter *filter, const ow_address *address) {
    ow_ip ip;
    return !filter || (ow_ip_from_address(address, &ip) &&
                       (!ow_ip_classify(&ip) || ow_ip_range_list_contains(filter->allowed, &ip)));
}

const char *ow_address_filter_format_error(const ow_address_filter *filter,
                                           const ow_address *address,
                                           char text[static OW_ADDRESS_FILTER_ERROR_SIZE]) {
    ow_ip ip;
    char ip_text[INET6_ADDRSTRLEN];
    (void)ow_ip_from_address(address, &ip);
    (void)snprintf(text, OW_ADDRESS_FILTER_ERROR_SIZE,
                   "the %s address %s is refused: to allow it, list it in %s", ow_ip_classify(&ip),
                   ow_ip_write(&ip, ip_text), filter->setting);
    return text;
}
