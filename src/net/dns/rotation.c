/* The addresses that a rotating name listed recently. */
#include "net/dns/rotation.h"

#include <stdlib.h>

enum {
    RETENTION_MS = 90000,
    MAX_RETAINED_COUNT = 256,
    /* Two lookups, since the default dns.max_ttl_ms is half of the common TTL of 60 s. */
    PRECEDING_LOOKUPS_MASK = 0b110,
};

void ow_dns_rotation_drop_address(ow_dns_rotation *rotation, const ow_address *address) {
    rotation->drop_history |= 1;
    if (!(rotation->drop_history & PRECEDING_LOOKUPS_MASK)) {
        rotation->retained_count = 0; /* an earlier rotation may have retained `address` */
        return;
    }
    /* Oldest first, so expired entries are a prefix. */
    size_t first = rotation->retained_count == MAX_RETAINED_COUNT;
    while (first < rotation->retained_count &&
           rotation->retained[first].expires_at <= ow_clock_now())
        first++;
    size_t count = rotation->retained_count - first;
    struct ow_retained_address *retained = malloc((count + 1) * sizeof *retained);
    if (!retained)
        return; /* connections to `address` close, as after a move */
    if (count)
        memcpy(retained, rotation->retained + first, count * sizeof *retained);
    memcpy(&retained[count].address, address, sizeof *address);
    retained[count].expires_at = ow_time_after(ow_clock_now(), RETENTION_MS);
    free(rotation->retained);
    rotation->retained = retained;
    rotation->retained_count = count + 1;
}

bool ow_dns_rotation_is_retained(const ow_dns_rotation *rotation, const ow_address *address) {
    for (size_t i = rotation->retained_count; i--;)
        if (memcmp(&rotation->retained[i].address.v6, &address->v6, sizeof address->v6) == 0)
            return rotation->retained[i].expires_at > ow_clock_now();
    return false;
}

void ow_dns_rotation_end_lookup(ow_dns_rotation *rotation) {
    if (!(rotation->drop_history & (PRECEDING_LOOKUPS_MASK | 1)))
        rotation->retained_count = 0;
    rotation->drop_history = (uint8_t)(rotation->drop_history << 1);
}
