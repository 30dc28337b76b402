/* The remote peer of a connection, on virtual time. It uses a socket pair, with no address. */
#pragma once

#include "fuzz/fuzz.h"

typedef struct fuzz_peer {
    int fd;
    ow_buf received;
    bool is_read_paused;  /* peer_receive leaves the socket unread */
    bool was_buffer_full; /* if so, a close may have truncated the output */
} fuzz_peer;

/* Returns the framework's descriptor of the socket pair. */
int peer_open(fuzz_peer *self);

/* Runs the loop for `ms`, and reads what the framework sent. False once the framework has
 * closed. */
bool peer_receive(fuzz_peer *self, int64_t ms);

/* Sends as much of `bytes` as the socket accepts, calling peer_receive after each chunk. False once
 * the framework has closed. */
bool peer_send(fuzz_peer *self, ow_str bytes, bool split);

/* Closes the socket and returns all the bytes received, in the scope's memory. */
ow_str peer_close(fuzz_peer *self);
