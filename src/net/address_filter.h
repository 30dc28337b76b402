/* Which addresses a connection may go to when its host is not configured, and so not trusted. */
#pragma once

#include "net/address.h"

/* NULL if `ip` is public. Otherwise a static adjective for its class, such as "loopback". An IPv6
 * address that embeds an IPv4 address has the class of the IPv4 address. */
const char *ow_ip_classify(const ow_ip *ip);

/* Allows public addresses, and those in `allowed`. */
typedef struct ow_address_filter {
    ow_ip_range_list allowed;
    const char *setting; /* the name of the setting that `allowed` came from */
} ow_address_filter;

/* A NULL `filter` allows every address. */
bool ow_address_filter_allows(const ow_address_filter *filter, const ow_address *address);

constexpr size_t OW_ADDRESS_FILTER_ERROR_SIZE = 200;

/* Writes the error message for an `address` that `filter` does not allow, and returns `text`. */
const char *ow_address_filter_format_error(const ow_address_filter *filter,
                                           const ow_address *address,
                                           char text[static OW_ADDRESS_FILTER_ERROR_SIZE]);
