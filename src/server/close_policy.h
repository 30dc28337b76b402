/* When and how a client's connection is closed, in HTTP/1 and HTTP/2 alike: after a lingering
 * close, or after a write timeout. The connection owns the timer. */
#pragma once

#include <stdint.h>

constexpr int64_t OW_LINGER_INTERVAL_MS = 2000;

/* Closing a socket that has unread input sends a reset, which can destroy the response in transit.
 * So a lingering connection discards input until the client stops sending (RFC 9112, section 9.6).
 * Zero-initialize it. It is one byte, since every HTTP/1 connection has one. */
typedef struct ow_linger {
    uint8_t interval_count : 7;
    bool received_input : 1; /* in the current interval; the connection sets it */
} ow_linger;

/* Call it every OW_LINGER_INTERVAL_MS. False if the connection should close: the interval had no
 * input, or the limit on lingering has been reached. */
bool ow_linger_extend(ow_linger *linger);

/* What remains of `timeout_ms`, counted from when the peer of TCP socket `fd` last accepted data;
 * 0 or less if it has expired. A full socket becomes writable only once much of its buffer is free,
 * so check this when the write timer fires. */
int64_t ow_socket_get_write_time_left_ms(int fd, int64_t timeout_ms);

/* With `reset`, closing `fd` sends a reset, and frees the output that the kernel still holds. */
void ow_socket_set_reset_on_close(int fd, bool reset);
