/* The two buffers of a streamed body. */
#include "http/chunk_reader.h"

#include "async/loop.h"
#include "async/sync/wait_queue.h"

static void free_buffers(void *self) {
    ow_chunk_reader *reader = self;
    ow_buf_free(&reader->current);
    ow_buf_free(&reader->received);
}

void ow_chunk_reader_init(ow_chunk_reader *reader, ow_scope *owner) {
    *reader = (ow_chunk_reader){};
    ow_list_init(&reader->waiters);
    ow_scope_defer(owner, &reader->cleanup, free_buffers, reader);
}

void ow_chunk_reader_wake(ow_chunk_reader *reader) {
    ow_timer_stop(&reader->idle_timer);
    ow_wait_queue_wake_all(&reader->waiters);
}

void ow_chunk_reader_append(ow_chunk_reader *reader, ow_str bytes) {
    if (!bytes.len)
        return;
    ow_buf_add(&reader->received, bytes);
    ow_chunk_reader_wake(reader);
}

ow_status ow_chunk_reader_wait(ow_chunk_reader *reader, int64_t timeout_ms,
                               void (*on_timeout)(ow_timer *)) {
    ow_timer_start_after(&reader->idle_timer, timeout_ms, on_timeout);
    ow_status status = ow_wait_queue_wait(&reader->waiters);
    ow_timer_stop(&reader->idle_timer);
    return status;
}

void ow_chunk_reader_release(ow_chunk_reader *reader) {
    ow_buf_free(&reader->current);
}

ow_str ow_chunk_reader_take(ow_chunk_reader *reader) {
    reader->current = reader->received;
    reader->received = (ow_buf){};
    if (!reader->current.len)
        return OW_STR("");
    reader->current.data[reader->current.len] = '\0'; /* a buffer always has a spare byte */
    return ow_buf_as_str(&reader->current);
}
