/* The remote peer of a connection. */
#include "fuzz/peer.h"

#include "async/loop.h"

#include <errno.h>
#include <outwait.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MIN_SOCKET_CAPACITY = 64 * 1024 };

int peer_open(fuzz_peer *self) {
    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    *self = (fuzz_peer){fds[0]};
    return fds[1];
}

bool peer_receive(fuzz_peer *self, int64_t ms) {
    REQUIRE(ow_sleep(ms) == OW_OK);
    self->was_buffer_full |= self->is_read_paused;
    if (self->is_read_paused)
        return true;
    size_t before = self->received.len;
    char bytes[4096];
    ssize_t count;
    while ((count = read(self->fd, bytes, sizeof bytes)) > 0)
        ow_buf_add(&self->received, (ow_str){bytes, (size_t)count});
    self->was_buffer_full |= self->received.len - before >= MIN_SOCKET_CAPACITY;
    return count < 0 && errno == EAGAIN;
}

bool peer_send(fuzz_peer *self, ow_str bytes, bool split) {
    while (bytes.len) {
        ow_str chunk = fuzz_take_chunk(&bytes, split);
        for (ssize_t sent = 1; chunk.len && sent > 0;) {
            sent = send(self->fd, chunk.data, chunk.len, MSG_NOSIGNAL);
            chunk = ow_str_skip(chunk, (size_t)OW_MAX(sent, 0));
            if (!peer_receive(self, 1))
                return false;
        }
    }
    return true;
}

ow_str peer_close(fuzz_peer *self) {
    close(self->fd);
    return ow_buf_finish(&self->received, ow_current.scope->arena);
}
