/* A response body that is streamed in chunks, over any protocol.
 *
 * A *source* produces the body, and a *writer* consumes it. The transport has a writer. A layer
 * such as gzip has both: it puts its own source in the response, opens its writer on the original
 * source at its first `on_writable`, and forwards `on_writable` and `on_closed`.
 *
 * A source writes nothing before its first `on_writable`. It is done when it has called
 * ow_body_source_end or received `on_closed`, never both. The exchange's scope is referenced only
 * while the source is open, so either of those may be the last use of the source's memory. */
#pragma once

#include "async/loop.h"

constexpr uint64_t OW_UNKNOWN_LENGTH = UINT64_MAX;

/* A writer with this many bytes unsent pauses its source. No source writes more than this at
 * once. */
constexpr size_t OW_HIGH_WATER = 64 * 1024;

struct ow_exchange;
struct ow_stream;
typedef struct ow_body_source ow_body_source;
typedef struct ow_body_writer ow_body_writer;

typedef struct ow_body_source_kind {
    /* The source may write until a write returns false. Called from the ready queue. */
    void (*on_writable)(ow_body_source *source);
    /* The writer accepts no more: OW_CLOSED if the response has no body (HEAD), OW_TIMEOUT on a
     * write timeout, and OW_CANCELLED if the client disconnected. May be called instead of the
     * first `on_writable`. */
    void (*on_closed)(ow_body_source *source, ow_status status);
    /* The server is stopping, so a source with no end of its own should end. May be NULL. */
    void (*on_shutdown)(ow_body_source *source);
} ow_body_source_kind;

/* It lives in the exchange's arena. A source that is never sent gets no callback. */
struct ow_body_source {
    const ow_body_source_kind *kind;
    uint64_t length;             /* or OW_UNKNOWN_LENGTH */
    struct ow_body_sink *tunnel; /* with status 101: a streaming sink for all further input */

    /* The rest begin zeroed, and are read-only. */
    ow_body_writer *writer; /* NULL unless it is open */
    struct ow_exchange *exchange;
    uint64_t written;
    ow_loop_callback callback;
    ow_list link; /* in the list of sources that await `on_shutdown` */
    bool paused;
};

typedef struct ow_body_writer_kind {
    /* Copies `chunk`, which is not empty. False pauses the source until
     * ow_body_writer_notify_writable. */
    bool (*write)(ow_body_writer *writer, ow_str chunk);
    /* The source is done. Unless `complete`, the client must be able to detect the truncation. */
    void (*end)(ow_body_writer *writer, bool complete);
    /* The writer's stream, if chunks go to its socket unmodified; or NULL. May be NULL. */
    struct ow_stream *(*get_splice_stream)(ow_body_writer *writer);
} ow_body_writer_kind;

struct ow_body_writer {
    const ow_body_writer_kind *kind;
    ow_body_source *source; /* NULL unless it is open */
};

/* For sources. Both are no-ops once the source is done, and may be called on a task. The caller
 * must not write past `length`; a body shorter than `length` counts as aborted. */
bool ow_body_source_write(ow_body_source *source, ow_str chunk);
void ow_body_source_end(ow_body_source *source, bool complete);

/* For a source that writes directly to the socket: the writer's `get_splice_stream`, or NULL. The
 * source then reports the bytes that it wrote, and pauses while the stream has unsent output. */
struct ow_stream *ow_body_source_get_splice_stream(ow_body_source *source);
static inline void ow_body_source_add_written(ow_body_source *source, size_t count) {
    source->written += count;
}
static inline void ow_body_source_pause(ow_body_source *source) {
    source->paused = true;
}

/* For writers. Opening queues the first `on_writable`. */
void ow_body_writer_open(ow_body_writer *writer, const ow_body_writer_kind *kind,
                         ow_body_source *source, struct ow_exchange *exchange);

/* Both are no-ops if `writer` is not open, and the first also if its source is not paused. */
void ow_body_writer_notify_writable(ow_body_writer *writer);
void ow_body_writer_abort(ow_body_writer *writer, ow_status status);

/* Closes a source that no writer has opened. */
static inline void ow_body_source_abort(ow_body_source *source, ow_status status) {
    source->kind->on_closed(source, status);
}

/* Tells this loop's sources that the server is stopping. */
void ow_body_sources_notify_shutdown(void);
