/* Distinguishes a name that rotates its addresses from one that has moved.
 *
 * A lookup that drops an address is a move, such as a database failover, unless one of the
 * preceding lookups also dropped one. Only then is the address retained for open connections, for
 * a limited time, and only while the rotation continues. */
#pragma once

#include "async/loop.h"
#include "net/address.h"

/* All zero initially. The owner frees `retained`. */
typedef struct ow_dns_rotation {
    struct ow_retained_address {
        ow_address address;
        ow_time expires_at;
    } *retained;
    size_t retained_count;
    uint8_t drop_history; /* bit N is set if an address was dropped N lookups ago */
} ow_dns_rotation;

/* Call for each known address that the current lookup omits. */
void ow_dns_rotation_drop_address(ow_dns_rotation *rotation, const ow_address *address);

bool ow_dns_rotation_is_retained(const ow_dns_rotation *rotation, const ow_address *address);

/* Call after the lookup's last ow_dns_rotation_drop_address. */
void ow_dns_rotation_end_lookup(ow_dns_rotation *rotation);
