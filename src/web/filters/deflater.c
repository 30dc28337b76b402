/* gzip on zlib, at its fastest level: the others save a few percent for twice the time. */
#include "web/filters/deflater.h"

#include "base/buf.h"
#include "base/memory/block.h"

#define ZLIB_CONST
#include <outwait/task.h>
#include <zlib.h>

enum {
    GZIP_WRAPPER = 16,
    MIN_WINDOW_BITS = 10,
    INPUT_CHUNK_SIZE = 64 * 1024,
    OUTPUT_CHUNK_SIZE = 4096
};

/* zlib's five tables are allocated as blocks, so that they count toward server.max_memory. */
typedef struct {
    z_stream stream;
    struct {
        void *memory;
        size_t size;
    } blocks[8];
    size_t block_count;
} deflater;

static void *alloc_table(void *owner, uInt items, uInt item_size) {
    deflater *self = owner;
    size_t size = (size_t)items * item_size;
    void *memory = self->block_count < OW_ARRAY_SIZE(self->blocks) ? ow_block_alloc(&size) : NULL;
    if (memory) {
        self->blocks[self->block_count].memory = memory;
        self->blocks[self->block_count++].size = size;
    }
    return memory;
}

static void free_table(void *owner, void *memory) {
    deflater *self = owner;
    size_t index = 0;
    while (self->blocks[index].memory != memory)
        index++;
    ow_block_release(memory, self->blocks[index].size);
}

/* deflateInit2 clears tables that grow with the window, so a short body gets a small window. */
static bool init_deflater(deflater *self, uint64_t length) {
    *self = (deflater){.stream = {.zalloc = alloc_table, .zfree = free_table, .opaque = self}};
    int window = MAX_WBITS;
    while (window > MIN_WINDOW_BITS && length <= 1U << (window - 1))
        window--;
    return deflateInit2(&self->stream, Z_BEST_SPEED, Z_DEFLATED, window + GZIP_WRAPPER, window - 7,
                        Z_DEFAULT_STRATEGY) == Z_OK;
}

/* deflate cannot fail while it has output space. */
static void compress_chunk(z_stream *zlib, ow_str chunk, int flush, ow_buf *out) {
    zlib->next_in = (const Bytef *)chunk.data;
    zlib->avail_in = (uInt)chunk.len;
    while ((zlib->next_out = (Bytef *)ow_buf_reserve(out, OUTPUT_CHUNK_SIZE))) {
        zlib->avail_out = OUTPUT_CHUNK_SIZE;
        (void)deflate(zlib, flush);
        out->len += OUTPUT_CHUNK_SIZE - zlib->avail_out;
        if (zlib->avail_out)
            return;
    }
}

ow_str ow_deflate(ow_str text, ow_arena *arena) {
    deflater zlib;
    ow_buf out = {.failed = !init_deflater(&zlib, text.len)};
    for (; text.len > INPUT_CHUNK_SIZE && !out.failed; text = ow_str_skip(text, INPUT_CHUNK_SIZE)) {
        compress_chunk(&zlib.stream, (ow_str){text.data, INPUT_CHUNK_SIZE}, Z_NO_FLUSH, &out);
        out.failed |= ow_sleep(0) != OW_OK;
    }
    if (!out.failed)
        compress_chunk(&zlib.stream, text, Z_FINISH, &out);
    (void)deflateEnd(&zlib.stream);
    return ow_buf_finish(&out, arena);
}

typedef struct {
    ow_body_source source;
    ow_body_writer writer;
    ow_body_source *pending_source;
    deflater zlib;
    ow_loop_callback flush_callback;
    bool failed; /* out of memory; handled in on_flush, not re-entrantly in a write */
} gzip_source;

/* Ends both the source and the writer. Either may hold the last reference to the scope that owns
 * `self`. */
static void close_gzip_source(gzip_source *self, bool complete, ow_status status) {
    ow_scope *scope = &self->source.exchange->scope;
    ow_scope_ref(scope);
    ow_loop_callback_cancel(&self->flush_callback);
    (void)deflateEnd(&self->zlib.stream);
    ow_body_source_end(&self->source, complete);
    ow_body_writer_abort(&self->writer, status);
    ow_scope_unref(scope);
}

/* Returns false if the inner source must pause. */
static bool compress_and_write(gzip_source *self, ow_str chunk, int flush) {
    ow_buf out = {0};
    compress_chunk(&self->zlib.stream, chunk, flush, &out);
    self->failed |= out.failed;
    bool writable = !self->failed && ow_body_source_write(&self->source, ow_buf_as_str(&out));
    ow_buf_free(&out);
    return writable;
}

/* Flushes in the loop iteration of the write, so that a slow stream is not delayed. */
static void on_flush(ow_loop_callback *callback) {
    gzip_source *self = OW_CONTAINER_OF(callback, gzip_source, flush_callback);
    ow_scope *scope = &self->source.exchange->scope;
    ow_scope_ref(scope);
    (void)compress_and_write(self, OW_STR(""), Z_SYNC_FLUSH);
    if (self->failed)
        close_gzip_source(self, false, OW_NO_MEMORY);
    ow_scope_unref(scope);
}

static bool write_chunk(ow_body_writer *writer, ow_str chunk) {
    gzip_source *self = OW_CONTAINER_OF(writer, gzip_source, writer);
    ow_loop_queue_flush(&self->flush_callback, on_flush);
    return compress_and_write(self, chunk, Z_NO_FLUSH);
}

static void end_body(ow_body_writer *writer, bool complete) {
    gzip_source *self = OW_CONTAINER_OF(writer, gzip_source, writer);
    if (complete)
        (void)compress_and_write(self, OW_STR(""), Z_FINISH);
    close_gzip_source(self, complete && !self->failed, OW_CLOSED);
}

static void on_closed(ow_body_source *source, ow_status status) {
    gzip_source *self = (gzip_source *)source;
    if (self->pending_source)
        ow_body_source_abort(self->pending_source, status);
    else
        close_gzip_source(self, false, status);
}

static void on_writable(ow_body_source *source) {
    static const ow_body_writer_kind kind = {.write = write_chunk, .end = end_body};
    gzip_source *self = (gzip_source *)source;
    if (!self->pending_source) {
        ow_body_writer_notify_writable(&self->writer);
        return;
    }
    ow_body_writer_open(&self->writer, &kind, self->pending_source, source->exchange);
    if (!init_deflater(&self->zlib, self->pending_source->length))
        close_gzip_source(self, false, OW_NO_MEMORY);
    self->pending_source = NULL;
}

ow_body_source *ow_deflate_source(ow_body_source *inner, ow_arena *arena) {
    static const ow_body_source_kind kind = {.on_writable = on_writable, .on_closed = on_closed};
    gzip_source *self = ow_arena_alloc(arena, sizeof *self);
    if (!self)
        return NULL;
    *self = (gzip_source){.source = {&kind, OW_UNKNOWN_LENGTH}, .pending_source = inner};
    return &self->source;
}
