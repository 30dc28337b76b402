/* Spooling a multipart body. The loop fills one buffer while a file thread writes the other, and
 * the client is paused when both are full.
 *
 * The spool lives in the request's arena, and references its scope while a thread has work, so the
 * request may be cancelled at any moment. The file has no name, so not even a crash leaves it
 * behind. */
#include "async/thread_pool.h"
#include "base/log/log.h"
#include "fs/io.h"
#include "net/io.h"
#include "web/pipeline/request.h"
#include "web/uploads/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum { WRITE_BATCH_SIZE = 256 * 1024 };

#define SPOOL_FULL_MESSAGE "too many uploads are in progress"

/* The bytes in all spools. A declared length reserves nothing, or idle clients could exhaust
 * upload.max_spooled. */
static atomic_size_t total_spooled_size;

typedef enum {
    BUFFERING, /* the body may yet be small enough for memory */
    SPOOLING,
    FINISHING, /* the complete body has been received */
} spool_state;

typedef struct {
    ow_body_sink sink;
    ow_request *req;
    const ow_upload_options *options;
    ow_cleanup cleanup;
    ow_multipart parser;
    ow_multipart_form form;
    spool_state state;
    size_t size;
    size_t reserved_size; /* its share of `total_spooled_size` */
    ow_buf input_buffer;
    ow_work_item work;
    /* Owned by the file thread while `work` is pending. */
    ow_buf write_buffer;
    int fd, error;
} spool;

static ow_scope *get_scope(const spool *self) {
    return &self->req->exchange.scope;
}

static void reject_upload(spool *self, int status, const char *reason) {
    self->sink.error_status = status;
    self->sink.reason = reason;
}

static bool reserve_disk_space(spool *self, size_t size) {
    if (atomic_fetch_add(&total_spooled_size, size) + size > self->options->max_spooled) {
        total_spooled_size -= size;
        return false;
    }
    self->reserved_size += size;
    return true;
}

static bool submit_work(spool *self, const ow_work_kind *kind) {
    bool admitted = self->fd >= 0;
    return ow_work_submit(&self->work, kind, &ow_current.loop->thread_pools->files, get_scope(self),
                          admitted);
}

static void write_batch(ow_work_item *work) {
    spool *self = OW_CONTAINER_OF(work, spool, work);
    if (self->fd < 0)
        self->fd = open(self->options->directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    self->error = self->fd < 0 ? errno : ow_write_all(self->fd, ow_buf_as_str(&self->write_buffer));
}

OW_COLD static void reject_for_disk_error(spool *self) {
    int error = self->error;
    const ow_log_field fields[] = {ow_field("in", get_scope(self)->name),
                                   ow_field("upload.folder", self->options->directory),
                                   ow_field("error", ow_errno_get_message(error))};
    ow_log_write(OW_LOG_ERROR, get_scope(self)->request_id, "cannot spool an upload", fields,
                 OW_ARRAY_SIZE(fields));
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
    reject_upload(self, full ? 507 : ow_status_http(ow_errno_to_status(error, OW_FAILED)),
                  "the upload could not be stored");
}

static void free_buffers(spool *self) {
    ow_buf_free(&self->input_buffer);
    ow_buf_free(&self->write_buffer);
    ow_multipart_free(&self->parser);
}

static void attach_to_request(spool *self) {
    for (size_t i = 0; i < self->form.file_count; i++)
        self->form.files[i].fd_ = self->fd;
    self->req->form = &self->form.fields;
    self->req->exchange.request.body = (ow_str){NULL, self->size};
    free_buffers(self);
}

static void on_written(ow_work_item *work);

/* Submits the next write, or attaches the finished spool to the request. False if the transport
 * must pause. */
static bool flush_spool(spool *self) {
    static const ow_work_kind write_kind = {write_batch, on_written};
    bool should_flush = self->state == FINISHING || self->input_buffer.len >= WRITE_BATCH_SIZE;
    if (self->work.is_pending || !should_flush)
        return !should_flush;
    if (!self->input_buffer.len) {
        attach_to_request(self);
        return true;
    }
    ow_buf spare_buffer = self->write_buffer;
    spare_buffer.len = 0;
    self->write_buffer = self->input_buffer;
    self->input_buffer = spare_buffer;
    if (!reserve_disk_space(self, self->write_buffer.len))
        reject_upload(self, 503, SPOOL_FULL_MESSAGE);
    else if (!submit_work(self, &write_kind))
        reject_upload(self, 503, "the file I/O queue is full");
    return self->state != FINISHING;
}

static void on_written(ow_work_item *work) {
    spool *self = OW_CONTAINER_OF(work, spool, work);
    if (self->error)
        reject_for_disk_error(self);
    bool ready = self->sink.transport && !self->error && flush_spool(self);
    if (self->sink.transport && (ready || self->sink.error_status))
        self->sink.resume(&self->sink);
}

static void keep_in_memory(spool *self) {
    ow_str body = ow_buf_finish(&self->input_buffer, get_scope(self)->arena);
    if (body.data)
        self->req->exchange.request.body = body;
    else
        reject_upload(self, 503, ow_status_message(OW_NO_MEMORY));
}

static bool on_data(ow_body_sink *sink, ow_str chunk, bool last) {
    spool *self = OW_CONTAINER_OF(sink, spool, sink);
    self->size += chunk.len;
    ow_buf_add(&self->input_buffer, chunk);
    if (self->input_buffer.failed) {
        reject_upload(self, 503, ow_status_message(OW_NO_MEMORY));
        return false;
    }
    if (self->state == BUFFERING && self->size <= self->options->spool_over) {
        if (last)
            keep_in_memory(self);
        return true;
    }

    ow_str unparsed = self->state == BUFFERING ? ow_buf_as_str(&self->input_buffer) : chunk;
    self->state = last ? FINISHING : SPOOLING;
    if (ow_multipart_feed(&self->parser, unparsed) &&
        (!last || ow_multipart_finish(&self->parser, &self->form)))
        return flush_spool(self);
    reject_upload(self, self->parser.error->status, self->parser.error->reason);
    return false;
}

/* Closing frees the file's blocks, which takes time proportional to its size. */
static void close_file(ow_work_item *work) {
    const spool *self = OW_CONTAINER_OF(work, spool, work);
    close(self->fd);
    total_spooled_size -= self->reserved_size;
}

static void free_spool(void *arg) {
    static const ow_work_kind close_kind = {.run = close_file};
    spool *self = arg;
    free_buffers(self);
    if (self->fd >= 0)
        (void)submit_work(self, &close_kind); /* admitted work is never rejected */
    else
        total_spooled_size -= self->reserved_size;
}

ow_body_sink *ow_spool_new(ow_request *req, const ow_upload_options *options, uint64_t length) {
    ow_arena *arena = ow_request_get_arena(req);
    spool *self = ow_arena_alloc(arena, sizeof *self);
    if (!self)
        return NULL;
    *self = (spool){.sink.on_data = on_data,
                    .req = req,
                    .options = options,
                    .state = length == OW_UNKNOWN_LENGTH ? BUFFERING : SPOOLING,
                    .fd = -1};
    ow_multipart_init(&self->parser, arena, ow_str_of(ow_header(req, "Content-Type")),
                      options->max_text);
    ow_scope_defer(get_scope(self), &self->cleanup, free_spool, self);
    if (length != OW_UNKNOWN_LENGTH && total_spooled_size + length > options->max_spooled)
        reject_upload(self, 503, SPOOL_FULL_MESSAGE);
    return &self->sink;
}

int ow_spool_get_fd(const ow_request *req) {
    return OW_CONTAINER_OF(req->form, const spool, form.fields)->fd;
}
