/* A TCP connection, with or without TLS: the transport under both the server and the client.
 *
 * A stream reads continuously unless paused, which detects a disconnect, and writes once per loop
 * iteration. So a steady exchange costs one read, one write and no change to the poller, and a
 * stream with nothing to send holds no buffer. Events come only from the loop, never synchronously
 * from these functions. */
#pragma once

#include "async/loop.h"
#include "base/buf.h"

#include <openssl/types.h>

typedef struct ow_stream ow_stream;

typedef struct ow_stream_events {
    /* The connect and the TLS handshake are complete; an accepted socket with no TLS is open from
     * the start. If an accepted peer sent plain HTTP instead of a handshake, `tls` is NULL. */
    void (*on_opened)(ow_stream *stream);
    /* Returns the buffer for the next read; `default_buffer` is the loop's. May be NULL. */
    ow_mutable_span (*get_read_buffer)(ow_stream *stream, ow_mutable_span default_buffer);
    /* The bytes are valid during the call. */
    void (*on_data)(ow_stream *stream, ow_str bytes);
    /* With OW_OK the peer has finished sending, and may still be reading. With a failure and its
     * static reason the stream is unusable, and the owner must close it. */
    void (*on_ended)(ow_stream *stream, ow_status status, const char *reason);
    /* A flush has sent what it could. May be NULL. */
    void (*on_flushed)(ow_stream *stream);
    /* The last event after closing or detaching: the stream's memory may be freed. */
    void (*on_closed)(ow_stream *stream);
} ow_stream_events;

typedef enum ow_stream_state : uint8_t {
    OW_STREAM_CONNECTING,
    OW_STREAM_AWAITING_HELLO,
    OW_STREAM_HANDSHAKING,
    OW_STREAM_OPEN,
    OW_STREAM_FAILED,
    OW_STREAM_DETACHING,
    OW_STREAM_CLOSING,
} ow_stream_state;

struct ow_stream {
    ow_watch watch; /* holds the socket */
    const ow_stream_events *events;
    SSL *tls;
    ow_buf out;
    size_t out_sent;
    ow_str borrowed_output;          /* sent after `out` */
    ow_loop_callback flush_callback; /* also runs the detach from the loop */
    ow_stream_state state;
    bool paused : 1;
    bool read_ended : 1;
    bool write_blocked : 1;    /* waiting until the socket is writable */
    bool write_wants_read : 1; /* the write is blocked until TLS has read more */
    bool clean_shutdown : 1;   /* closed with nothing unsent, so close_notify may be sent */
    /* Set by the owner before its last output, so that the FIN shares a packet with it. */
    bool shutdown_follows : 1;
    bool has_sent : 1; /* set when a byte may have been sent; the owner clears it */
    /* Set by the owner: the next `on_data` is empty, and leaves the bytes unread. */
    bool notify_only : 1;
};

/* Starts on a non-blocking socket that was accepted, or that is connecting if `connecting`. The
 * stream owns `fd` and `tls`, which may be NULL, unless this returns false for lack of memory. */
bool ow_stream_start(ow_stream *stream, const ow_stream_events *events, int fd, SSL *tls,
                     bool connecting);

/* The buffer to append to, which is sent at the end of the loop iteration. Must not be called while
 * `borrowed_output` is pending. */
ow_buf *ow_stream_get_output(ow_stream *stream);

/* Appends `body` to the output. A large body is borrowed instead of copied, and then this returns
 * true: `body` must stay valid until nothing is unsent, or the stream is closed. */
bool ow_stream_send_body(ow_stream *stream, ow_str body);

/* Copies the rest of `borrowed_output` to `out`. False, with no change, if out of memory. */
bool ow_stream_copy_borrowed(ow_stream *stream);

static inline size_t ow_stream_get_unsent_size(const ow_stream *stream) {
    return stream->out.len - stream->out_sent + stream->borrowed_output.len;
}

/* Whether the peer has finished sending, or TLS has buffered input that is not yet delivered. */
bool ow_stream_has_pending_input(const ow_stream *stream);

/* For an owner that writes to the socket itself: `on_flushed` follows once it is writable. */
void ow_stream_wait_writable(ow_stream *stream);

void ow_stream_set_paused(ow_stream *stream, bool paused);

/* Shuts down the write side of the connection. Nothing may be unsent. */
void ow_stream_shutdown_write(ow_stream *stream);

/* Discards unsent output. No event but `on_closed` follows. */
void ow_stream_close(ow_stream *stream);

/* Detaches an idle stream from this loop. After `on_closed`, any loop may attach it; if that fails
 * for lack of memory, the socket has been closed and no event follows. */
void ow_stream_detach(ow_stream *stream);
bool ow_stream_attach(ow_stream *stream);

/* Starts `stream` on the socket and TLS session of `from`, which must be open and idle, and
 * detaches `from`. On false, for lack of memory, `from` must be closed. */
bool ow_stream_take_over(ow_stream *stream, const ow_stream_events *events, ow_stream *from);

/* After ow_stream_take_over: synchronously delivers the input that TLS has buffered. */
void ow_stream_read_buffered(ow_stream *stream);
