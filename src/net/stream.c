/* Streams. A stream owns its socket directly, so that it can migrate between loops. */
#include "net/stream.h"

#include "net/tls/session.h"

#include <assert.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MIN_BORROW_SIZE = 16 * 1024,  /* a smaller body is cheaper to copy */
    MAX_READS_PER_ITERATION = 16, /* so that one fast peer cannot starve the loop */
};

static void flush_output(ow_loop_callback *callback);

static void update_interest(ow_stream *stream) {
    if (stream->state == OW_STREAM_OPEN)
        ow_loop_set_interest(
            &stream->watch,
            (stream->paused || stream->read_ended ? 0 : OW_READABLE) |
                (stream->write_blocked && !stream->write_wants_read ? OW_WRITABLE : 0));
}

static void discard_output(ow_stream *stream) {
    ow_buf_free(&stream->out);
    stream->out_sent = 0;
    stream->borrowed_output = (ow_str){0};
    ow_loop_callback_cancel(&stream->flush_callback);
}

static void fail_stream(ow_stream *stream, ow_status status, const char *reason) {
    stream->state = OW_STREAM_FAILED;
    ow_loop_unwatch(&stream->watch);
    discard_output(stream);
    stream->events->on_ended(stream, status, reason);
}

/* Reads once and calls `on_data`. True if data was read and the stream is still open. `*filled` is
 * whether the data filled the loop's entire read buffer. */
static bool read_once(ow_stream *stream, bool buffered_only, ow_io *io, bool *filled) {
    const ow_mutable_span default_buffer = {ow_current.loop->read_buffer,
                                            sizeof ow_current.loop->read_buffer};
    ow_mutable_span buffer = stream->events->get_read_buffer
                                 ? stream->events->get_read_buffer(stream, default_buffer)
                                 : default_buffer;
    *io = stream->tls ? ow_tls_read(stream->tls, buffer.data, buffer.size, buffered_only)
                      : ow_io_from_syscall(recv(stream->watch.fd, buffer.data, buffer.size, 0),
                                           OW_IO_WANTS_READ);
    if (io->result != OW_IO_DONE)
        return false;
    *filled = buffer.data == default_buffer.data && io->count == buffer.size;
    stream->events->on_data(stream, (ow_str){buffer.data, io->count});
    return stream->state == OW_STREAM_OPEN;
}

static void read_input(ow_stream *stream) {
    ow_io io;
    bool buffered_only = false, filled = false;
    if (stream->write_wants_read)
        ow_loop_queue_flush(&stream->flush_callback, flush_output);
    for (int reads = 1; read_once(stream, buffered_only, &io, &filled); reads++) {
        buffered_only = stream->paused || reads >= MAX_READS_PER_ITERATION;
        /* What TLS has buffered is delivered even after a pause, since no poll would report it. */
        bool has_more =
            stream->tls ? ow_tls_has_buffered_input(stream->tls) : filled && !buffered_only;
        if (!has_more)
            return;
    }
    if (io.result == OW_IO_FAILED) {
        fail_stream(stream, OW_DISCONNECTED, io.reason);
    } else if (io.result == OW_IO_WANTS_WRITE) {
        ow_stream_wait_writable(stream);
    } else if (io.result == OW_IO_EOF) {
        stream->read_ended = true;
        update_interest(stream);
        stream->events->on_ended(stream, OW_OK, NULL);
    }
}

/* A peer may have sent a response before it reset the connection, so read that first, unless the
 * stream is paused. */
static void read_then_fail(ow_stream *stream, const char *reason) {
    ow_io io = {OW_IO_EOF, {0}};
    stream->read_ended = true;
    while (!stream->paused && read_once(stream, false, &io, &(bool){0}))
        continue;
    if (stream->state == OW_STREAM_OPEN)
        fail_stream(stream, OW_DISCONNECTED, io.result == OW_IO_FAILED ? io.reason : reason);
}

static ow_io write_once(ow_stream *stream) {
    ow_str buffered = {stream->out.data, stream->out.len};
    buffered = buffered.data ? ow_str_skip(buffered, stream->out_sent) : buffered;
    ow_str first = buffered.len ? buffered : stream->borrowed_output;
    if (stream->tls) {
        stream->has_sent = true;
        return ow_tls_write(stream->tls, first);
    }
    int flags = MSG_NOSIGNAL | (stream->shutdown_follows ? MSG_MORE : 0);
    if (!buffered.len || !stream->borrowed_output.len)
        return ow_io_from_syscall(send(stream->watch.fd, first.data, first.len, flags),
                                  OW_IO_WANTS_WRITE);
    struct iovec parts[] = {{(char *)buffered.data, buffered.len},
                            {(char *)stream->borrowed_output.data, stream->borrowed_output.len}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = OW_ARRAY_SIZE(parts)};
    return ow_io_from_syscall(sendmsg(stream->watch.fd, &message, flags), OW_IO_WANTS_WRITE);
}

static void consume_output(ow_stream *stream, size_t count) {
    size_t buffered = OW_MIN(count, stream->out.len - stream->out_sent);
    stream->has_sent = true;
    stream->out_sent += buffered;
    if (count > buffered)
        stream->borrowed_output = ow_str_skip(stream->borrowed_output, count - buffered);
}

/* Drops the sent bytes, so that a peer that always lags cannot grow the buffer without bound. */
static void compact_output(ow_stream *stream) {
    size_t remaining = stream->out.len - stream->out_sent;
    if (stream->out_sent > remaining) {
        memmove(stream->out.data, stream->out.data + stream->out_sent, remaining);
        stream->out.len = remaining;
        stream->out_sent = 0;
    }
}

static void flush_output(ow_loop_callback *callback) {
    ow_stream *stream = OW_CONTAINER_OF(callback, ow_stream, flush_callback);
    if (stream->out.failed) {
        fail_stream(stream, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
        return;
    }
    ow_io io = {OW_IO_DONE, {0}};
    while (ow_stream_get_unsent_size(stream) && (io = write_once(stream)).result == OW_IO_DONE)
        consume_output(stream, io.count);
    stream->write_wants_read = io.result == OW_IO_WANTS_READ && !stream->read_ended;
    if (io.result != OW_IO_DONE && io.result != OW_IO_WANTS_WRITE && !stream->write_wants_read) {
        read_then_fail(stream,
                       io.result == OW_IO_FAILED ? io.reason : "the peer closed the connection");
        return;
    }
    stream->write_blocked = io.result != OW_IO_DONE;
    if (stream->write_blocked)
        compact_output(stream);
    else
        discard_output(stream);
    update_interest(stream);
    if (stream->events->on_flushed)
        stream->events->on_flushed(stream);
}

ow_buf *ow_stream_get_output(ow_stream *stream) {
    assert(stream->state < OW_STREAM_DETACHING);
    if (!stream->write_blocked)
        ow_loop_queue_flush(&stream->flush_callback, flush_output);
    return &stream->out;
}

bool ow_stream_send_body(ow_stream *stream, ow_str body) {
    ow_buf *out = ow_stream_get_output(stream);
    if (body.len < MIN_BORROW_SIZE)
        ow_buf_add(out, body);
    else
        stream->borrowed_output = body;
    return body.len >= MIN_BORROW_SIZE;
}

bool ow_stream_copy_borrowed(ow_stream *stream) {
    bool failed = stream->out.failed;
    if (!ow_buf_reserve(&stream->out, stream->borrowed_output.len)) {
        stream->out.failed = failed;
        return false;
    }
    ow_buf_add(&stream->out, stream->borrowed_output);
    stream->borrowed_output = (ow_str){0};
    return true;
}

void ow_stream_read_buffered(ow_stream *stream) {
    if (stream->state == OW_STREAM_OPEN && stream->tls && ow_tls_has_buffered_input(stream->tls))
        read_input(stream);
}

static void finish_opening(ow_stream *stream) {
    stream->state = OW_STREAM_OPEN;
    update_interest(stream);
    stream->events->on_opened(stream);
    ow_stream_read_buffered(stream);
}

static void continue_handshake(ow_stream *stream) {
    stream->state = OW_STREAM_HANDSHAKING;
    ow_io io = ow_tls_handshake(stream->tls);
    if (io.result == OW_IO_DONE)
        finish_opening(stream);
    else if (io.result == OW_IO_WANTS_READ || io.result == OW_IO_WANTS_WRITE)
        ow_loop_set_interest(&stream->watch,
                             io.result == OW_IO_WANTS_READ ? OW_READABLE : OW_WRITABLE);
    else if (io.result == OW_IO_FAILED)
        fail_stream(stream, OW_TLS_FAILED, io.reason);
    else /* unlike a TLS error, this may not recur on a client's next connection */
        fail_stream(stream, SSL_is_server(stream->tls) ? OW_TLS_FAILED : OW_CONNECT_FAILED,
                    "connection closed by the peer during the TLS handshake");
}

/* A TLS record begins with a control character, and an HTTP request with a capital letter. */
static void detect_tls(ow_stream *stream) {
    char first = 0;
    if (recv(stream->watch.fd, &first, 1, MSG_PEEK) == 1 && first >= 'A' && first <= 'Z') {
        ow_tls_close(stream->tls, false);
        stream->tls = NULL;
        finish_opening(stream);
    } else {
        continue_handshake(stream);
    }
}

static void finish_connecting(ow_stream *stream) {
    int error = 0;
    if (getsockopt(stream->watch.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0)
        error = errno;
    if (error)
        fail_stream(stream, OW_CONNECT_FAILED, ow_errno_get_message(error));
    else if (stream->tls)
        continue_handshake(stream);
    else
        finish_opening(stream);
}

static void on_readable(ow_stream *stream) {
    if (stream->notify_only) {
        stream->notify_only = false;
        stream->events->on_data(stream, OW_STR(""));
    } else {
        read_input(stream);
    }
}

static void on_ready(ow_watch *watch, unsigned events) {
    ow_stream *stream = OW_CONTAINER_OF(watch, ow_stream, watch);
    if (stream->state == OW_STREAM_CONNECTING) {
        finish_connecting(stream);
    } else if (stream->state == OW_STREAM_AWAITING_HELLO) {
        detect_tls(stream);
    } else if (stream->state == OW_STREAM_HANDSHAKING) {
        continue_handshake(stream);
    } else if (events & OW_POLL_ERROR) {
        read_then_fail(stream, ow_errno_get_message(ECONNRESET));
    } else {
        if (events & OW_WRITABLE)
            ow_loop_queue_flush(&stream->flush_callback, flush_output);
        /* TLS may have needed to write in order to read. */
        if (events & OW_READABLE || (stream->tls && watch->interest & OW_READABLE))
            on_readable(stream);
    }
}

bool ow_stream_has_pending_input(const ow_stream *stream) {
    return stream->read_ended || (stream->tls && ow_tls_has_buffered_input(stream->tls));
}

void ow_stream_wait_writable(ow_stream *stream) {
    stream->write_wants_read = false;
    stream->write_blocked = true;
    update_interest(stream);
}

void ow_stream_set_paused(ow_stream *stream, bool paused) {
    stream->paused = paused;
    update_interest(stream);
}

void ow_stream_shutdown_write(ow_stream *stream) {
    if (stream->tls)
        ow_tls_send_close_notify(stream->tls);
    (void)shutdown(stream->watch.fd, SHUT_WR);
}

static bool attach_to_loop(ow_stream *stream, ow_stream_state state) {
    unsigned events = state == OW_STREAM_CONNECTING ? OW_WRITABLE : OW_READABLE;
    if (!ow_loop_watch(&stream->watch, stream->watch.fd, events, on_ready))
        return false;
    ow_loop_ref();
    stream->state = state;
    return true;
}

bool ow_stream_start(ow_stream *stream, const ow_stream_events *events, int fd, SSL *tls,
                     bool connecting) {
    *stream = (ow_stream){.events = events, .tls = tls, .watch.fd = fd};
    ow_stream_state accepted = tls ? OW_STREAM_AWAITING_HELLO : OW_STREAM_OPEN;
    return attach_to_loop(stream, connecting ? OW_STREAM_CONNECTING : accepted);
}

static void close_socket(ow_stream *stream) {
    if (stream->tls)
        ow_tls_close(stream->tls, stream->clean_shutdown);
    close(stream->watch.fd);
}

static void on_detached(ow_loop_callback *callback) {
    ow_stream *stream = OW_CONTAINER_OF(callback, ow_stream, flush_callback);
    if (stream->state == OW_STREAM_CLOSING)
        close_socket(stream);
    ow_loop_unref();
    stream->events->on_closed(stream);
}

static void detach_from_loop(ow_stream *stream, ow_stream_state state) {
    stream->clean_shutdown = stream->state == OW_STREAM_OPEN && !ow_stream_get_unsent_size(stream);
    stream->state = state;
    discard_output(stream);
    ow_loop_unwatch(&stream->watch);
    ow_loop_queue_internal(&stream->flush_callback, on_detached);
}

void ow_stream_close(ow_stream *stream) {
    detach_from_loop(stream, OW_STREAM_CLOSING);
}

void ow_stream_detach(ow_stream *stream) {
    detach_from_loop(stream, OW_STREAM_DETACHING);
}

bool ow_stream_attach(ow_stream *stream) {
    if (attach_to_loop(stream, OW_STREAM_OPEN))
        return true;
    close_socket(stream);
    return false;
}

bool ow_stream_take_over(ow_stream *stream, const ow_stream_events *events, ow_stream *from) {
    *stream = (ow_stream){.events = events, .tls = from->tls, .watch.fd = from->watch.fd};
    ow_loop_unwatch(&from->watch);
    if (!attach_to_loop(stream, OW_STREAM_OPEN))
        return false;
    ow_stream_detach(from);
    return true;
}
