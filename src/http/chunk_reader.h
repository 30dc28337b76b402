/* Hands a streamed body, of a request or of a response, to the task that reads it.
 *
 * It has two buffers: the chunk that the task holds, and what has been received since. The owner
 * bounds the second, by pausing its source. */
#pragma once

#include "async/scope.h"
#include "base/buf.h"

typedef struct ow_chunk_reader {
    ow_buf current, received;
    ow_list waiters;
    ow_timer idle_timer;
    ow_cleanup cleanup;
} ow_chunk_reader;

/* The buffers are freed with `owner`. */
void ow_chunk_reader_init(ow_chunk_reader *reader, ow_scope *owner);

/* Wakes the task unless `bytes` is empty. A lack of memory shows in `received.failed`. */
void ow_chunk_reader_append(ow_chunk_reader *reader, ow_str bytes);
void ow_chunk_reader_wake(ow_chunk_reader *reader);

/* Waits to be woken. `on_timeout` is given `idle_timer`, and must wake the task. Suspends. */
ow_status ow_chunk_reader_wait(ow_chunk_reader *reader, int64_t timeout_ms,
                               void (*on_timeout)(ow_timer *));

/* Frees the current chunk, which the task no longer needs. */
void ow_chunk_reader_release(ow_chunk_reader *reader);

/* Makes `received` the current chunk, with a NUL after it. The previous chunk must have been
 * released. */
ow_str ow_chunk_reader_take(ow_chunk_reader *reader);
