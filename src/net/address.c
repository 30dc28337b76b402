/* Parsing and formatting of IP addresses and CIDR ranges. */
#include "net/address.h"

#include <arpa/inet.h>
#include <net/if.h>

enum { IPV4_MAPPED_OFFSET = 12, IP_BITS = 128 };

static bool parse_ipv6(struct sockaddr_in6 *address, const char *text) {
    char host[INET6_ADDRSTRLEN] = "";
    size_t host_len = strcspn(text, "%");
    if (host_len >= sizeof host)
        return false;
    memcpy(host, text, host_len);
    if (inet_pton(AF_INET6, host, &address->sin6_addr) != 1)
        return false;
    if (text[host_len])
        address->sin6_scope_id = if_nametoindex(text + host_len + 1);
    return true;
}

bool ow_address_parse(ow_address *address, const char *text, uint16_t port) {
    memset(address, 0, sizeof *address);
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(port);
        return true;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons(port);
    return parse_ipv6(&address->v6, text);
}

char *ow_address_write_host(const ow_address *address, char text[static INET6_ADDRSTRLEN]) {
    text[0] = '\0';
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
    else if (address->any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
    return text;
}

void ow_buf_add_address(ow_buf *buf, const ow_address *address) {
    char host[INET6_ADDRSTRLEN];
    ow_address_write_host(address, host);
    if (address->any.sa_family == AF_INET)
        ow_buf_printf(buf, "%s:%u", host, ntohs(address->v4.sin_port));
    else
        ow_buf_printf(buf, "[%s]:%u", host, ntohs(address->v6.sin6_port));
}

static ow_ip map_ipv4(struct in_addr v4) {
    ow_ip ip = {.s6_addr = {[IPV4_MAPPED_OFFSET - 2] = 0xff, 0xff}};
    memcpy(ip.s6_addr + IPV4_MAPPED_OFFSET, &v4, sizeof v4);
    return ip;
}

bool ow_ip_from_address(const ow_address *address, ow_ip *ip) {
    sa_family_t family = address->any.sa_family;
    *ip = family == AF_INET ? map_ipv4(address->v4.sin_addr) : address->v6.sin6_addr;
    return family == AF_INET || family == AF_INET6;
}

bool ow_ip_parse(ow_str text, ow_ip *ip) {
    char copy[INET6_ADDRSTRLEN] = "";
    if (!text.len || text.len >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.len);
    struct in_addr v4;
    if (inet_pton(AF_INET, copy, &v4) != 1)
        return inet_pton(AF_INET6, copy, ip) == 1;
    *ip = map_ipv4(v4);
    return true;
}

/* inet_ntop would use sprintf, which is a large part of the cost of an access log line. */
static void write_dotted_quad(const uint8_t bytes[4], char *text) {
    for (size_t i = 0; i < 4; i++) {
        if (bytes[i] >= 100)
            *text++ = (char)('0' + bytes[i] / 100);
        if (bytes[i] >= 10)
            *text++ = (char)('0' + bytes[i] / 10 % 10);
        *text++ = (char)('0' + bytes[i] % 10);
        *text++ = i < 3 ? '.' : '\0';
    }
}

char *ow_ip_write(const ow_ip *ip, char text[static INET6_ADDRSTRLEN]) {
    if (IN6_IS_ADDR_V4MAPPED(ip))
        write_dotted_quad(ip->s6_addr + IPV4_MAPPED_OFFSET, text);
    else
        inet_ntop(AF_INET6, ip, text, INET6_ADDRSTRLEN);
    return text;
}

const char *ow_ip_range_parse(ow_str text, ow_ip_range *range) {
    ow_str address = ow_str_cut(&text, '/');
    if (!ow_ip_parse(address, &range->first))
        return "must be an IP address, or a range such as 10.0.0.0/8";
    int64_t max_bits =
        memchr(address.data, ':', address.len) ? IP_BITS : IP_BITS - IPV4_MAPPED_OFFSET * 8;
    int64_t bits = max_bits;
    if (text.data && (!ow_str_to_int(text, &bits) || text.data[0] == '-' || bits > max_bits))
        return "must have a prefix length of at most 32 for IPv4, or 128 for IPv6";
    range->bits = (uint8_t)(IP_BITS - max_bits + bits);
    /* 10.1.2.3/8 may be a typo for /32, and would silently match millions of addresses. */
    for (unsigned bit = range->bits; bit < IP_BITS; bit++)
        if (range->first.s6_addr[bit / 8] & 0x80 >> bit % 8)
            return "must start with the first address of its range";
    return NULL;
}

bool ow_ip_range_contains(const ow_ip_range *range, const ow_ip *ip) {
    unsigned byte_count = range->bits / 8U, extra_bits = range->bits % 8U;
    return memcmp(range->first.s6_addr, ip->s6_addr, byte_count) == 0 &&
           (!extra_bits ||
            (range->first.s6_addr[byte_count] ^ ip->s6_addr[byte_count]) >> (8 - extra_bits) == 0);
}

ow_ip_range_list ow_ip_range_list_read(ow_config *config, const char *setting, const char *help,
                                       ow_arena *arena) {
    ow_str text = ow_str_of(ow_config_get_string(config, setting, "", help));
    size_t capacity = 1;
    for (size_t i = 0; i < text.len; i++)
        capacity += text.data[i] == ',';
    ow_ip_range_list list = {.items = ow_arena_alloc(arena, capacity * sizeof *list.items)};
    if (!list.items)
        ow_config_add_error(config, setting, "%s", ow_status_message(OW_NO_MEMORY));
    while (list.items && text.len) {
        ow_str item = ow_str_trim(ow_str_cut(&text, ','));
        const char *error = item.len ? ow_ip_range_parse(item, &list.items[list.count++]) : NULL;
        if (error)
            ow_config_add_error(config, setting, "\"%.*s\" %s", OW_STR_ARGS(item), error);
    }
    return list;
}

bool ow_ip_range_list_contains(ow_ip_range_list list, const ow_ip *ip) {
    for (size_t i = 0; i < list.count; i++)
        if (ow_ip_range_contains(&list.items[i], ip))
            return true;
    return false;
}
