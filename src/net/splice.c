/* splice(2) through a pipe. The pipe is empty between calls, so a loop needs only one, and a slow
 * peer holds no descriptor but its socket. */
#include "net/splice.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PIPE_CAPACITY = 1024 * 1024,
    MIN_CHUNK_SIZE = 128 * 1024 - 1 /* an ow_buf reserves one extra byte */
};

/* Each send may wake the peer, so few large sends are cheapest. But bytes that the socket does not
 * accept must be buffered, so query its free space first. The kernel may use half of the send
 * buffer for bookkeeping. */
static size_t get_chunk_size(int socket) {
    uint32_t info[SK_MEMINFO_VARS] = {0};
    (void)getsockopt(socket, SOL_SOCKET, SO_MEMINFO, info, &(socklen_t){sizeof info});
    int64_t available = ((int64_t)info[SK_MEMINFO_SNDBUF] - info[SK_MEMINFO_WMEM_QUEUED]) / 2;
    return (size_t)OW_MIN(OW_MAX(available, MIN_CHUNK_SIZE), PIPE_CAPACITY);
}

static bool open_pipe(ow_loop *loop) {
    if (!loop->has_splice_pipe && pipe2(loop->splice_pipe, O_NONBLOCK | O_CLOEXEC) == 0) {
        loop->has_splice_pipe = true;
        (void)fcntl(loop->splice_pipe[1], F_SETPIPE_SZ,
                    PIPE_CAPACITY); /* a smaller pipe is only slower */
    }
    return loop->has_splice_pipe;
}

/* Also called after a failed send: the stream then gets the same error on its own write. */
static void drain_pipe(ow_loop *loop, ow_buf *out, size_t remaining) {
    (void)ow_buf_reserve(out, remaining);
    for (ssize_t count;
         (count = read(loop->splice_pipe[0], loop->read_buffer, sizeof loop->read_buffer)) > 0;)
        ow_buf_add(out, (ow_str){loop->read_buffer, (size_t)count});
}

ow_io ow_splice(ow_stream *from, ow_stream *to, uint64_t max_bytes) {
    ow_loop *loop = ow_current.loop;
    if (!open_pipe(loop))
        return (ow_io){OW_IO_FAILED, {.reason = ow_errno_get_message(errno)}};
    ssize_t received = splice(from->watch.fd, NULL, loop->splice_pipe[1], NULL,
                              OW_MIN(max_bytes, get_chunk_size(to->watch.fd)), SPLICE_F_NONBLOCK);
    ow_io io = ow_io_from_syscall(received, OW_IO_WANTS_READ);
    if (io.result != OW_IO_DONE)
        return io;
    ssize_t sent =
        splice(loop->splice_pipe[0], NULL, to->watch.fd, NULL, io.count, SPLICE_F_NONBLOCK);
    if (sent < received)
        drain_pipe(loop, ow_stream_get_output(to), (size_t)(received - OW_MAX(sent, 0)));
    return io;
}
