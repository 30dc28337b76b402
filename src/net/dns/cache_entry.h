/* One loop's cached addresses for a host, and the lookup that refreshes them.
 *
 * The entry owns the lookup, so cancelling one caller does not cancel it for the others. An address
 * that the filter rejects is never stored, so no connection can be made to it. */
#pragma once

#include "async/loop.h"
#include "net/dns/options.h"
#include "net/dns/resolver.h"
#include "net/dns/rotation.h"

typedef struct ow_dns_cache_entry {
    const char *name;
    uint16_t port;
    const ow_dns_options *dns;
    void (*on_resolved)(struct ow_dns_cache_entry *entry, ow_status status, const char *reason);

    ow_address *addresses;
    size_t count;
    size_t preferred_index; /* of the address to try first */
    ow_time queried_at, resolved_at, expires_at;
    ow_dns_lookup *lookup;
    bool is_partial; /* `lookup` has resolved one address family, and may add the other */
    ow_dns_rotation rotation;
    /* Replaces the lookup for a numeric address that the filter rejects. */
    ow_loop_callback reject_callback;
} ow_dns_cache_entry;

/* The first four members of `entry` must be set and the rest zero. False if out of memory. */
bool ow_dns_cache_entry_init(ow_dns_cache_entry *entry);
void ow_dns_cache_entry_free(ow_dns_cache_entry *entry);

static inline bool ow_dns_cache_entry_is_stale(const ow_dns_cache_entry *entry) {
    return entry->expires_at <= ow_clock_now();
}

/* Starts a lookup unless one is running; `on_resolved` follows. False if out of memory. */
bool ow_dns_cache_entry_refresh(ow_dns_cache_entry *entry);

/* Call when `address` accepted a connection: later attempts try it first. */
void ow_dns_cache_entry_prefer_address(ow_dns_cache_entry *entry, const ow_address *address);

/* Call when an attempt on `address` was abandoned: later attempts start with the next address. */
void ow_dns_cache_entry_skip_address(ow_dns_cache_entry *entry, const ow_address *address);

/* The index of the address to try after `address`, which a lookup may have moved or removed. */
size_t ow_dns_cache_entry_get_next_index(const ow_dns_cache_entry *entry,
                                         const ow_address *address);

/* Call when no address accepted a connection: shortens the TTL to the minimum. */
void ow_dns_cache_entry_expire_early(ow_dns_cache_entry *entry);

/* Whether the latest DNS response omits `address`, other than by rotation. */
bool ow_dns_cache_entry_is_address_removed(const ow_dns_cache_entry *entry,
                                           const ow_address *address);
