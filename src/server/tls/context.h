/* The server's side of TLS: its settings, and the choices that it makes in a handshake. */
#pragma once

#include "net/stream.h"
#include "runtime/component.h"
#include "server/server.h"

#include <openssl/types.h>

typedef struct ow_server_tls ow_server_tls;

/* Call before the components are configured, which is when `server->tls` is set if TLS is on. */
void ow_server_tls_declare(ow_components *app, ow_server *server);

/* ow_stream_start for an accepted socket, which is plain if `tls` is NULL. Any loop. */
bool ow_server_tls_start(const ow_server_tls *tls, ow_stream *stream,
                         const ow_stream_events *events, int fd);

/* After the handshake: records in `peer` that TLS is on, and the verified client certificate. False
 * for lack of memory. */
bool ow_server_tls_identify(const SSL *session, ow_peer *peer);
