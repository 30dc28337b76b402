/* An nghttp2 session over a stream: what the HTTP/2 server and client share.
 *
 * Frames are serialized once per loop iteration, so the output of all of a connection's requests
 * goes in one write. nghttp2's callbacks run only inside ow_h2_receive and from the loop, and their
 * `user_data` is the ow_h2. */
#pragma once

#include "net/stream.h"

#include <nghttp2/nghttp2.h>

typedef struct ow_h2 ow_h2;

typedef struct ow_h2_kind {
    bool is_server;
    void (*set_callbacks)(nghttp2_session_callbacks *callbacks);
    /* The session has ended, and the owner must free it. It ended cleanly, or after a GOAWAY for a
     * protocol error, or with nghttp2's `error`. Its last frames may be unsent. Never called from
     * inside nghttp2's callbacks. */
    void (*on_closed)(ow_h2 *h2, int error);
} ow_h2_kind;

typedef struct ow_h2_memory {
    bool alloc_failed; /* an allocation has failed, which ends the session */
    struct ow_h2_allocation *deferred_frees;
} ow_h2_memory;

struct ow_h2 {
    nghttp2_session *session; /* NULL once it is freed */
    const ow_h2_kind *kind;
    ow_stream *stream;
    ow_loop_callback send_callback;
    ow_h2_memory memory;
    int callback_error; /* the nghttp2 error behind a callback's failure, if the callback sets it */
    uint32_t goaway_stream_id; /* the lowest last stream id sent in a GOAWAY */
    bool write_blocked;        /* frames wait for the stream's output to drain */
};

/* Starts a session on an open stream, with these settings. Flow-control windows are updated
 * manually: see nghttp2_session_consume. False for lack of memory. */
bool ow_h2_start(ow_h2 *h2, const ow_h2_kind *kind, ow_stream *stream,
                 const nghttp2_settings_entry *settings, size_t count);

/* Calls no callback, and is idempotent. Must not be called from inside an nghttp2 callback. */
void ow_h2_free(ow_h2 *h2);

/* Handle the stream's input and flush events. ow_h2_receive may call `on_closed`. */
void ow_h2_receive(ow_h2 *h2, ow_str bytes);
void ow_h2_on_flushed(ow_h2 *h2);

/* Call after submitting a frame: schedules a send at the end of the loop iteration. */
void ow_h2_schedule_send(ow_h2 *h2);

/* The same, given nghttp2's result. A fatal `result` fails the stream as out of memory. */
void ow_h2_on_submitted(ow_h2 *h2, int result);

/* Submits a stream's reset. */
void ow_h2_reset_stream(ow_h2 *h2, int32_t id, uint32_t code);

/* The body of a send_data callback, for a frame with no padding. */
int ow_h2_send_data(ow_h2 *h2, const uint8_t *frame_header, ow_str data);

/* nghttp2 copies the field, and puts the name in lower case. */
static inline nghttp2_nv ow_h2_make_field(ow_str name, ow_str value) {
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.len, value.len, 0};
}

/* Adds a header to an array of nghttp2_nv, unless HTTP/2 forbids it (RFC 9113, section 8.2.2). */
void ow_h2_add_header(ow_buf *fields, ow_str name, ow_str value);

/* The headers of one block, as they arrive. A connection has one block at a time. Zero-initialize
 * it. */
typedef struct ow_h2_headers {
    ow_buf text, cookies;
    size_t count;
} ow_h2_headers;

/* For a field that nghttp2 has checked. Cookies are joined into one header. */
void ow_h2_headers_add(ow_h2_headers *headers, ow_str name, ow_str value);

/* Moves the headers to `arena`, with a NUL after each string, and frees the rest. False for lack of
 * memory. */
bool ow_h2_headers_finish(ow_h2_headers *headers, ow_arena *arena, ow_entries *entries);
void ow_h2_headers_free(ow_h2_headers *headers);

/* An allocator for one session, which serves small allocations from the loop's block cache. */
nghttp2_mem ow_h2_make_allocator(ow_h2_memory *memory);

/* After the session has been deleted. */
void ow_h2_memory_free(ow_h2_memory *memory);
