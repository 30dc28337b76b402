/* WebSocket's opening handshake (RFC 6455, section 4.2). */
#pragma once

#include <outwait/request.h>

/* Sets the 101 response and its headers, or rejects the request. `protocol` may be NULL. */
ow_status ow_websocket_accept(ow_request *req, const char *protocol);
