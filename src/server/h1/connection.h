/* A client's HTTP/1 connection. */
#pragma once

#include "server/server.h"

/* Assigns the accepted socket `fd` to `server_loop`, from any loop. On false the caller still owns
 * `fd`. */
bool ow_connection_new(ow_server_loop *server_loop, int fd, const ow_address *peer_address);

/* See ow_server_drain. `link` is in its server loop's `connections`; this call does not unlink
 * it. */
void ow_connection_drain(ow_list *link, bool force);
