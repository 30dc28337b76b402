/* The remote end of a connection.
 *
 * The connection and each of its exchanges reference the record, so it outlives a disconnect. Only
 * their loop changes the counts. Nothing else in it changes once there is an exchange, so a pool
 * thread may read it. */
#pragma once

#include "net/address.h"

#include <stdlib.h>

typedef struct ow_peer {
    ow_address address;
    uint32_t ref_count;
    uint32_t finished_count;            /* references from exchanges whose scope has finished */
    bool secure;                        /* the connection is TLS */
    struct ow_certificate *certificate; /* verified, and one malloc; or NULL */
} ow_peer;

/* With one reference; or NULL. */
static inline ow_peer *ow_peer_new(const ow_address *address) {
    ow_peer *peer = malloc(sizeof *peer);
    if (peer)
        *peer = (ow_peer){.address = *address, .ref_count = 1};
    return peer;
}

static inline ow_peer *ow_peer_ref(ow_peer *peer) {
    peer->ref_count++;
    return peer;
}

/* `peer` may be NULL. */
static inline void ow_peer_unref(ow_peer *peer) {
    if (peer && --peer->ref_count == 0) {
        free(peer->certificate);
        free(peer);
    }
}
