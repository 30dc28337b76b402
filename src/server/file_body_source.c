/* Reads one chunk at a time, on a file thread, and only when the writer can accept it. */
#include "server/file_body_source.h"

#include "async/thread_pool.h"
#include "base/buf.h"
#include "fs/file.h"
#include "fs/io.h"

typedef struct {
    ow_body_source source;
    ow_work_item work;
    /* Owned by the file thread while `work` is pending. */
    ow_file_range remaining;
    ow_buf chunk; /* left empty by a failure */
} file_body_source;

/* The last chunk is sent only if the file is unchanged, so that a client never receives a mix of
 * two versions as a complete response. */
static void read_chunk(ow_work_item *work) {
    file_body_source *self = OW_CONTAINER_OF(work, file_body_source, work);
    ow_file_range *remaining = &self->remaining;
    size_t requested = OW_MIN(remaining->length, OW_HIGH_WATER);
    ssize_t read_count =
        ow_read_all(remaining->file->fd, self->chunk.data, requested, remaining->offset);
    if (read_count <= 0)
        return;
    remaining->offset += (uint64_t)read_count;
    remaining->length -= (uint64_t)read_count;
    if (remaining->length || remaining->file->in_memory || ow_file_is_unchanged(remaining->file))
        self->chunk.len = (size_t)read_count;
}

static void on_writable(ow_body_source *source);

static void on_read(ow_work_item *work) {
    file_body_source *self = OW_CONTAINER_OF(work, file_body_source, work);
    bool failed = !self->chunk.len;
    bool writable = ow_body_source_write(&self->source, ow_buf_as_str(&self->chunk));
    ow_buf_free(&self->chunk);
    if (failed || !self->remaining.length)
        ow_body_source_end(&self->source, !failed);
    else if (writable)
        on_writable(&self->source);
}

static void on_writable(ow_body_source *source) {
    static const ow_work_kind kind = {read_chunk, on_read};
    file_body_source *self = (file_body_source *)source;
    if (self->work.is_pending)
        return;
    /* A buffer has a byte more than was reserved. */
    if (!self->remaining.length || !ow_buf_reserve(&self->chunk, OW_HIGH_WATER - 1)) {
        ow_body_source_end(source, !self->remaining.length);
        return;
    }
    ow_scope *scope = &source->exchange->scope;
    /* The queue limit was applied when the file was opened. */
    if (self->remaining.file->in_memory)
        read_chunk(&self->work);
    else if (ow_work_submit(&self->work, &kind, &ow_current.loop->thread_pools->files, scope, true))
        return;
    ow_work_defer_completion(&self->work, &kind, scope);
}

static void on_closed(ow_body_source *, ow_status) {
    /* A read in flight references the scope, and finds the source closed. */
}

bool ow_file_body_source_install(ow_exchange *exchange) {
    static const ow_body_source_kind kind = {.on_writable = on_writable, .on_closed = on_closed};
    ow_response *response = &exchange->response;
    if (!response->file)
        return true;
    file_body_source *self = ow_arena_alloc(exchange->scope.arena, sizeof *self);
    if (!self)
        return false;
    *self =
        (file_body_source){.source = {&kind, response->file->length}, .remaining = *response->file};
    response->file = NULL;
    response->source = &self->source;
    return true;
}
