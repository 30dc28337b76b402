/* The servers that a URL names, and the options with which libpq connects to them. */
#pragma once

#include "net/pool/pool.h"

#include <libpq-fe.h>

typedef struct ow_pg_host {
    const char *name; /* for the certificate and the password file; "" with only a hostaddr */
    const char *port;
    const char *session_attributes; /* overrides the URL's target_session_attrs; or NULL */
    bool is_local;                  /* loopback or a Unix socket */
} ow_pg_host;

typedef struct ow_pg_target {
    PQconninfoOption *options;
    ow_connection_pool_host
        *hosts;          /* each is a name to resolve, an address, or a socket's directory */
    ow_pg_host *details; /* parallel to `hosts` */
    size_t host_count;
    int64_t connect_ms;
    bool has_sslmode;
} ow_pg_target;

/* Returns NULL, or a static error message. Free the target either way. */
const char *ow_pg_target_read(ow_pg_target *target, const char *url, ow_arena *arena);
void ow_pg_target_free(ow_pg_target *target);

/* Whether sslmode is verify-full for this host because nothing sets it. */
static inline bool ow_pg_target_has_default_tls(const ow_pg_target *target, size_t host_index) {
    return !target->has_sslmode && !target->details[host_index].is_local;
}

/* As PQconnectStart, but to `address`, so that libpq looks up no name. It blocks. Any thread. */
PGconn *ow_pg_target_connect(const ow_pg_target *target, size_t host_index,
                             const ow_address *address);
