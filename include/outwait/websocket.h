/* WebSocket. It is a stream (see stream.h): ow_write sends a message, and ow_subscribe subscribes
 * to a topic. Pings and the closing handshake are automatic.
 *
 * When the action returns, the client gets close code 1000, or 1011 after an error. Once the
 * connection has closed, the action has 45 s to finish (1 s during shutdown), and returning
 * OW_CLOSED is not an error. */
#ifndef OUTWAIT_WEBSOCKET_H
#define OUTWAIT_WEBSOCKET_H

#include <outwait/stream.h>

typedef struct ow_websocket_options {
    size_t max_message;   /* maximum size of a client message; 1 MiB by default */
    int64_t ping_ms;      /* idle time before a ping; by default min(15 s, `idle_ms` / 4) */
    int64_t idle_ms;      /* disconnects a client that is idle this long; 60 s by default */
    const char *protocol; /* a subprotocol, selected if the client offers it */
} ow_websocket_options;

/* Like ow_start_stream, and accepts the handshake. Rejects a request that is not a valid handshake
 * with 426 or 400, and a cross-site one with 403, unless the route's CSRF check allows its
 * origin. */
#define ow_start_websocket(req, ...)                                                               \
    ow_start_websocket_with(req, &(ow_websocket_options){__VA_ARGS__})
OW_API [[nodiscard]] ow_status ow_start_websocket_with(ow_request *req,
                                                       const ow_websocket_options *options);

typedef struct ow_websocket_message {
    ow_str data; /* NUL-terminated; valid UTF-8 unless `binary` */
    bool binary;
} ow_websocket_message;

/* Reads the next message, which is valid until the next call. Returns OW_CLOSED after the last one.
 * Reading from the socket pauses while a message is unread (backpressure). Only one task may read
 * at a time. Suspends. */
OW_API [[nodiscard]] ow_status ow_read_message(ow_request *req, ow_websocket_message *message);

/* Closes the WebSocket after the messages already written; a no-op if it is closed. `code` must be
 * valid in a close frame, such as 1000, 1008 or a custom code from 4000 to 4999. `reason` may be
 * NULL, and is truncated to 123 bytes. */
OW_API ow_status ow_close_websocket(ow_request *req, int code, const char *reason);

/* Returns the close code of the side that closed first: 1005 if it sent none, and 1006 if the
 * connection was lost. Returns 0 while the WebSocket is open. */
OW_API int ow_close_code(ow_request *req);

#endif
