/* The client's address, host name and TLS details.
 *
 * Call these from the request's own code, on its loop or in a blocking action. They still work
 * after the client has disconnected, and none suspends. Results live as long as the request.
 * Forwarding headers are used only if the peer is in `server.trusted_proxies`. */
#ifndef OUTWAIT_PEER_H
#define OUTWAIT_PEER_H

#include <outwait/request.h>

/* Returns the client's IP address with no port, such as "192.0.2.1" or "2001:db8::1"; or "unknown"
 * if a trusted proxy forwards a value that is not an IP address. */
OW_API const char *ow_client_address(ow_request *req);

/* Returns whether the client used TLS, to this server or to its proxy. */
OW_API bool ow_is_secure(const ow_request *req);

/* Returns the host that the client requested, with any port; or "". The client controls this value,
 * so build links for other users from a setting instead. */
OW_API const char *ow_host(ow_request *req);

typedef struct ow_certificate {
    const char *subject, *issuer; /* as in RFC 4514: "CN=billing,O=Example" */
    const char *fingerprint;      /* SHA-256, in 64 lower-case hexadecimal digits */
    ow_entries names;             /* subject alternative names: "DNS", "URI", "email" or "IP" */
} ow_certificate;

/* Returns the certificate that this connection's peer presented, verified against
 * `tls.client_ca_file`; or NULL. Behind a proxy that terminates TLS, it is the proxy's. */
OW_API const ow_certificate *ow_client_certificate(const ow_request *req);

#endif
