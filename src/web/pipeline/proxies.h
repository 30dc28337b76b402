/* Trusted proxies, whose forwarding headers identify the client. */
#pragma once

#include "base/config/config.h"
#include "net/address.h"

typedef struct ow_proxies {
    ow_ip_range_list ranges;
    unsigned header_mask; /* one bit per header that the proxies set */
} ow_proxies;

/* Errors are recorded in `config`. */
void ow_proxies_configure(ow_proxies *proxies, ow_config *config, ow_arena *arena);
