/* A client's HTTP/2 connection. */
#pragma once

#include "net/stream.h"
#include "server/server.h"

/* Takes over the socket of `stream`, which must have no unsent output and then gets only
 * `on_closed`. `rest` is the input after the client's preface; `rest.data` is NULL if the preface
 * has not been read. On false, for lack of memory, the caller still owns `stream`. */
bool ow_h2_connection_adopt(ow_server_loop *server_loop, ow_peer *peer, ow_stream *stream,
                            ow_str rest);

/* See ow_server_drain. */
void ow_h2_connections_drain(ow_server_loop *server_loop, bool force);
