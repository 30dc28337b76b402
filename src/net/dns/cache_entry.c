/* A host's cached addresses. */
#include "net/dns/cache_entry.h"

#include <stdlib.h>

enum { MIN_TTL_MS = 1000, OUTAGE_TTL_MS = 5000 };

static bool is_allowed(const ow_dns_cache_entry *entry, const ow_address *address) {
    return !entry->dns || ow_address_filter_allows(entry->dns->filter, address);
}

static void report_filtered_address(ow_dns_cache_entry *entry, const ow_address *address) {
    char reason[OW_ADDRESS_FILTER_ERROR_SIZE];
    entry->on_resolved(entry, OW_CONNECT_FAILED,
                       ow_address_filter_format_error(entry->dns->filter, address, reason));
}

static void reject_numeric_address(ow_loop_callback *callback) {
    ow_dns_cache_entry *entry = OW_CONTAINER_OF(callback, ow_dns_cache_entry, reject_callback);
    ow_address address;
    (void)ow_address_parse(&address, entry->name, entry->port);
    report_filtered_address(entry, &address);
}

bool ow_dns_cache_entry_init(ow_dns_cache_entry *entry) {
    ow_address numeric;
    bool is_numeric = ow_address_parse(&numeric, entry->name, entry->port);
    if (entry->name[0] == '/') /* a Unix socket, which only a pool's transport can open */
        numeric.any.sa_family = AF_UNIX;
    else if (!is_numeric)
        return true;
    entry->expires_at = OW_NEVER;
    if (!is_allowed(entry, &numeric))
        return true;
    entry->addresses = malloc(sizeof numeric);
    if (!entry->addresses)
        return false;
    memcpy(entry->addresses, &numeric, sizeof numeric);
    entry->count = 1;
    return true;
}

void ow_dns_cache_entry_free(ow_dns_cache_entry *entry) {
    if (entry->lookup)
        ow_dns_lookup_cancel(entry->lookup);
    ow_loop_callback_cancel(&entry->reject_callback);
    free(entry->addresses);
    free(entry->rotation.retained);
}

static size_t find_address(const ow_address *addresses, size_t count, const ow_address *address) {
    size_t i = 0;
    while (i < count && memcmp(&addresses[i].v6, &address->v6, sizeof address->v6) != 0)
        i++;
    return i;
}

/* Takes ownership of the result's addresses, of which the first `count` are allowed. Known
 * addresses are kept if their family was not resolved, and all of them if out of memory. */
static void update_addresses(ow_dns_cache_entry *entry, const ow_dns_result *result, size_t count) {
    ow_address *addresses =
        realloc(result->addresses, (count + entry->count + 1) * sizeof *addresses);
    if (!addresses) {
        if (entry->count) {
            free(result->addresses);
            return;
        }
        addresses = result->addresses;
    }
    size_t preferred = 0;
    for (size_t i = 0; i < entry->count; i++) {
        const ow_address *known = &entry->addresses[i];
        size_t index = find_address(addresses, count, known);
        if (index == count && result->is_resolved[known->any.sa_family == AF_INET6]) {
            ow_dns_rotation_drop_address(&entry->rotation, known);
            continue;
        }
        if (index == count)
            memcpy(&addresses[count++], known, sizeof *known);
        if (i == entry->preferred_index)
            preferred = index;
    }
    free(entry->addresses);
    entry->addresses = addresses;
    entry->count = count;
    entry->preferred_index = preferred;
}

/* Moves the allowed addresses to the front, and returns their count. With none, nothing moves. */
static size_t filter_addresses(const ow_dns_cache_entry *entry, ow_address *addresses,
                               size_t count) {
    size_t allowed_count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_allowed(entry, &addresses[i]))
            memmove(&addresses[allowed_count++], &addresses[i], sizeof *addresses);
    return allowed_count;
}

static void on_result(void *owner, const ow_dns_result *result) {
    ow_dns_cache_entry *entry = owner;
    ow_address first_address = result->count ? result->addresses[0] : (ow_address){0};
    update_addresses(entry, result, filter_addresses(entry, result->addresses, result->count));
    bool is_outage = !result->count && !(result->is_resolved[0] && result->is_resolved[1]);
    int64_t ttl_ms = is_outage ? OUTAGE_TTL_MS : OW_MAX(result->ttl_ms, MIN_TTL_MS);
    if (!entry->is_partial) /* the TTL runs from the first response */
        entry->resolved_at = ow_clock_now();
    ow_time expires_at = ow_time_after(entry->resolved_at, OW_MIN(ttl_ms, entry->dns->max_ttl_ms));
    /* ow_dns_cache_entry_expire_early may have been called since the partial result. */
    entry->expires_at = entry->is_partial ? OW_MIN(entry->expires_at, expires_at) : expires_at;
    entry->is_partial = result->is_partial;
    if (!result->is_partial) {
        entry->lookup = NULL;
        ow_dns_rotation_end_lookup(&entry->rotation);
    }
    if (entry->count || result->status != OW_OK)
        entry->on_resolved(entry, result->status, result->reason);
    else if (!result->is_partial)
        report_filtered_address(entry, &first_address);
}

bool ow_dns_cache_entry_refresh(ow_dns_cache_entry *entry) {
    if (entry->lookup)
        return true;
    ow_address numeric;
    if (!entry->count && ow_address_parse(&numeric, entry->name, entry->port)) {
        ow_loop_queue_internal(&entry->reject_callback, reject_numeric_address);
        return true;
    }
    entry->queried_at = ow_clock_now();
    entry->lookup =
        ow_dns_lookup_start(entry->dns->servers, entry->name, entry->port, on_result, entry);
    return entry->lookup != NULL;
}

void ow_dns_cache_entry_prefer_address(ow_dns_cache_entry *entry, const ow_address *address) {
    size_t index = find_address(entry->addresses, entry->count, address);
    if (index < entry->count)
        entry->preferred_index = index;
}

void ow_dns_cache_entry_skip_address(ow_dns_cache_entry *entry, const ow_address *address) {
    if (entry->count &&
        find_address(entry->addresses, entry->count, address) == entry->preferred_index)
        entry->preferred_index = (entry->preferred_index + 1) % entry->count;
}

size_t ow_dns_cache_entry_get_next_index(const ow_dns_cache_entry *entry,
                                         const ow_address *address) {
    size_t index = find_address(entry->addresses, entry->count, address) + 1;
    return index < entry->count ? index : 0;
}

void ow_dns_cache_entry_expire_early(ow_dns_cache_entry *entry) {
    if (entry->expires_at != OW_NEVER)
        entry->expires_at =
            OW_MIN(entry->expires_at, ow_time_after(entry->resolved_at, MIN_TTL_MS));
}

bool ow_dns_cache_entry_is_address_removed(const ow_dns_cache_entry *entry,
                                           const ow_address *address) {
    return entry->count && find_address(entry->addresses, entry->count, address) == entry->count &&
           !ow_dns_rotation_is_retained(&entry->rotation, address);
}
