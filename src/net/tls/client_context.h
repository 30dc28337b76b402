/* The client SSL_CTX, with the CA certificates that outbound TLS trusts. Shared by every loop. */
#pragma once

#include "base/common.h"

#include <openssl/types.h>

typedef struct ow_tls_client_context ow_tls_client_context;

/* Trusts the PEM file `ca_file`, which is read now; or, if that is "", the system's CA
 * certificates, which are read when first needed. NULL, with a static `*reason`, on failure. */
ow_tls_client_context *ow_tls_client_context_new(const char *ca_file, const char **reason);
void ow_tls_client_context_free(ow_tls_client_context *client);

/* Loading the system's CA certificates takes tens of milliseconds, so a thread does it. Starts that
 * thread if necessary, and returns whether it has finished. Never blocks. */
bool ow_tls_client_context_ensure_loaded(ow_tls_client_context *client);

/* The client certificate and ALPN protocols of a handshake. */
typedef struct ow_tls_client_options {
    struct ow_credential *identity; /* the client certificate, or NULL */
    bool h2;                        /* offer HTTP/2 before HTTP/1.1; see ow_tls_is_h2_negotiated */
} ow_tls_client_options;

/* A client session on `fd` that accepts only a certificate for `host`; or NULL. */
SSL *ow_tls_client_context_new_session(ow_tls_client_context *client, int fd, const char *host,
                                       ow_tls_client_options options);
