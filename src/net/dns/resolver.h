/* One DNS lookup, which does not block the loop. */
#pragma once

#include "net/address.h"

typedef struct ow_dns_lookup ow_dns_lookup;

typedef struct ow_dns_result {
    ow_status status;
    const char *reason; /* static */
    /* For IPv4 and IPv6: the server listed the family's addresses, or reported that it has none. */
    bool is_resolved[2];
    bool is_partial;       /* one family's query is pending, and a complete result follows */
    ow_address *addresses; /* malloc'd, best first; the receiver owns them */
    size_t count;
    int64_t ttl_ms;
} ow_dns_result;

/* Whether `servers` is a list such as "10.0.0.2,[::1]:5353". */
bool ow_dns_is_valid_server_list(const char *servers);

/* Queries `servers`, or the system's name servers if it is "". `done` is called from the loop, at
 * most once with a partial result and then once with a complete one, unless the lookup is cancelled
 * first. `owner` must not be NULL. Returns NULL if no memory or thread is available. */
ow_dns_lookup *ow_dns_lookup_start(const char *servers, const char *name, uint16_t port,
                                   void (*done)(void *owner, const ow_dns_result *result),
                                   void *owner);
void ow_dns_lookup_cancel(ow_dns_lookup *lookup);
