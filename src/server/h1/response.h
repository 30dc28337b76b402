/* Writing HTTP/1 responses. */
#pragma once

#include "base/buf.h"
#include "server/exchange.h"

/* The Connection header's value. By default HTTP/1.1 keeps the connection, and HTTP/1.0 closes
 * it. */
typedef enum ow_connection_header {
    OW_CONNECTION_DEFAULT,
    OW_CONNECTION_KEEP_ALIVE,
    OW_CONNECTION_CLOSE
} ow_connection_header;

/* Writes the response head. `chunked` applies to a body of unknown length. */
void ow_h1_write_response(ow_buf *out, const ow_response *response,
                          ow_connection_header connection_header, bool chunked);

/* Writes a complete response that contains `reason` and closes the connection. */
void ow_h1_write_error_response(ow_buf *out, int status, const char *reason, bool with_body);

/* A 503 response that needs no allocation. */
#define OW_H1_503_RESPONSE                                                                         \
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\n"                                       \
    "Content-Length: 0\r\nConnection: close\r\n\r\n"

/* Sends 503 on a socket that has no connection object, and closes it. It allocates nothing. */
void ow_h1_reject_socket(int fd);
