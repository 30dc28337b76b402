/* An IPv4 or IPv6 address with its port. */
#pragma once

#include "base/buf.h"
#include "base/config/config.h"

#include <netinet/in.h>

/* Unused bytes are zero, so that equal addresses have equal bytes. */
typedef union ow_address {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
} ow_address;

/* False unless `text` is a numeric address. IPv6 is without brackets, and may have a zone, as in
 * fe80::1%eth0. A zone that names no interface is ignored. */
bool ow_address_parse(ow_address *address, const char *text, uint16_t port);

static inline socklen_t ow_address_get_size(const ow_address *address) {
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

/* Writes the numeric host, with no brackets, port or zone, and returns `text`. It is empty for a
 * family other than IPv4 and IPv6. */
char *ow_address_write_host(const ow_address *address, char text[static INET6_ADDRSTRLEN]);

/* As in a URL: 127.0.0.1:80 or [::1]:80. */
void ow_buf_add_address(ow_buf *buf, const ow_address *address);

/* An address without a port. IPv4 is mapped into IPv6, so each address has one representation. */
typedef struct in6_addr ow_ip;

/* False if `address` is neither IPv4 nor IPv6. */
bool ow_ip_from_address(const ow_address *address, ow_ip *ip);

/* False unless `text` is a numeric address, with no brackets, port or zone. */
bool ow_ip_parse(ow_str text, ow_ip *ip);

/* Writes IPv4 as IPv4, and returns `text`. */
char *ow_ip_write(const ow_ip *ip, char text[static INET6_ADDRSTRLEN]);

typedef struct ow_ip_range {
    ow_ip first;
    uint8_t bits; /* prefix length, out of 128 */
} ow_ip_range;

/* Parses an address, or a range such as 10.0.0.0/8. Returns NULL, or a static error message. */
const char *ow_ip_range_parse(ow_str text, ow_ip_range *range);
bool ow_ip_range_contains(const ow_ip_range *range, const ow_ip *ip);

typedef struct ow_ip_range_list {
    ow_ip_range *items;
    size_t count;
} ow_ip_range_list;

/* Parses `setting` as comma-separated addresses and ranges, into `arena`. The default is empty. */
ow_ip_range_list ow_ip_range_list_read(ow_config *config, const char *setting, const char *help,
                                       ow_arena *arena);
bool ow_ip_range_list_contains(ow_ip_range_list list, const ow_ip *ip);
