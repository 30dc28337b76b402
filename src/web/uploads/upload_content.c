/* Reading and saving uploads. A job that is cancelled keeps its caller's scope, and so the request
 * and its spool, until it returns; what it needs from the caller's stack is copied. */
#include "async/blocking.h"
#include "fs/io.h"
#include "net/io.h"
#include "web/uploads/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHUNK_SIZE = 256 * 1024 };

typedef struct {
    int fd;
    uint64_t offset;
    char *out;
    size_t len;
} read_args;

typedef struct {
    ow_upload upload;
    const char *directory, *name;
} save_args;

static ow_status check_upload(const ow_upload *upload, const char *caller) {
    if (!ow_scope_require_current(caller))
        return OW_MISUSE;
    OW_TRY(ow_cancelled());
    return upload ? OW_OK : ow_fail(OW_BAD_INPUT, "%s: no file was sent", caller);
}

static ow_status read_spool(void *arg) {
    const read_args *self = arg;
    ssize_t count = ow_read_all(self->fd, self->out, self->len, self->offset);
    if (count == (ssize_t)self->len)
        return OW_OK;
    return ow_fail(OW_FAILED, "cannot read an upload: %s",
                   ow_errno_get_message(count < 0 ? errno : ENODATA));
}

static ow_status read_range(const ow_upload *upload, uint64_t offset, char *out, size_t len) {
    if (upload->memory_) {
        memcpy(out, upload->memory_ + upload->offset_ + offset, len);
        return OW_OK;
    }
    read_args args = {upload->fd_, upload->offset_ + offset, out, len};
    return ow_run_on_file_pool(read_spool, &args, sizeof args, "that reads an upload");
}

ow_status ow_upload_read(const ow_upload *upload, ow_str *content) {
    *content = OW_STR("");
    OW_TRY(check_upload(upload, __func__));
    const char *in_place = upload->memory_ ? upload->memory_ + upload->offset_ : NULL;
    if (in_place && !in_place[upload->size]) { /* a complete body, already NUL-terminated */
        *content = (ow_str){in_place, upload->size};
        return OW_OK;
    }
    char *bytes = ow_arena_alloc(ow_current.scope->arena, upload->size + 1);
    if (!bytes)
        return OW_NO_MEMORY;
    OW_TRY(read_range(upload, 0, bytes, upload->size));
    bytes[upload->size] = '\0';
    *content = (ow_str){bytes, upload->size};
    return OW_OK;
}

/* The buffer is not in the arena, where a request would keep one for each of its files. */
static ow_status scan_spool(const ow_upload *upload, ow_piece_fn *on_chunk, void *arg) {
    struct {
        ow_cleanup cleanup;
        char bytes[];
    } *chunk = malloc(sizeof *chunk + OW_MIN(upload->size, CHUNK_SIZE));
    ow_status status = chunk ? OW_OK : OW_NO_MEMORY;
    for (uint64_t offset = 0; !status && offset < upload->size; offset += CHUNK_SIZE) {
        size_t len = OW_MIN(upload->size - offset, CHUNK_SIZE);
        if ((status = ow_cancelled()) || (status = read_range(upload, offset, chunk->bytes, len))) {
            /* a job may still use it */
            ow_scope_defer(ow_current.scope, &chunk->cleanup, free, chunk);
            return status;
        }
        status = on_chunk((ow_str){chunk->bytes, len}, arg);
    }
    free(chunk);
    return status;
}

ow_status ow_upload_scan(const ow_upload *upload, ow_piece_fn *take, void *arg) {
    OW_TRY(check_upload(upload, __func__));
    if (!take)
        return ow_fail_current_scope(OW_MISUSE, "ow_upload_scan needs a function");
    if (!upload->size)
        return OW_OK;
    if (upload->memory_)
        return take((ow_str){upload->memory_ + upload->offset_, upload->size}, arg);
    return scan_spool(upload, take, arg);
}

static ow_status fail_write(int error) {
    return ow_fail(error == EEXIST ? OW_CONFLICT : ow_errno_to_status(error, OW_FAILED), "%s",
                   ow_errno_get_message(error));
}

static ow_status write_chunk(ow_str chunk, void *fd) {
    int error = ow_write_all(*(int *)fd, chunk);
    return error ? fail_write(error) : OW_OK;
}

/* O_EXCL also rejects a symlink, which could point outside the directory. */
static ow_status save_in_directory(int directory_fd, const save_args *self) {
    int fd = openat(directory_fd, self->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_write(errno);
    ow_status status = ow_upload_scan(&self->upload, write_chunk, &fd);
    if (close(fd) != 0 && status == OW_OK)
        status = fail_write(errno);
    if (status != OW_OK)
        (void)unlinkat(directory_fd, self->name, 0);
    return status;
}

static ow_status save_upload(void *arg) {
    const save_args *self = arg;
    int directory_fd = open(self->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    ow_status status = directory_fd < 0 ? fail_write(errno) : save_in_directory(directory_fd, self);
    if (directory_fd >= 0)
        close(directory_fd);
    if (status == OW_OK)
        return OW_OK;
    return ow_fail(status, "cannot save \"%s\" in \"%s\": %s", self->name, self->directory,
                   ow_error());
}

/* A leading dot covers . and .., and the files that configure other programs. */
static bool is_plain_name(const char *name) {
    for (const char *c = name; *c; c++)
        if (ow_is_control(*c) || *c == '/' || *c == '\\')
            return false;
    return *name && *name != '.' && strlen(name) <= NAME_MAX;
}

ow_status ow_upload_save(const ow_upload *upload, const char *directory, const char *name) {
    OW_TRY(check_upload(upload, __func__));
    if (!directory)
        return ow_fail_current_scope(OW_MISUSE, "ow_upload_save: the directory is NULL");
    if (!name || !is_plain_name(name))
        return ow_fail(OW_BAD_INPUT, "\"%s\" is not a plain name for a file", name ? name : "");
    save_args args = {*upload, ow_format("%s", directory), ow_format("%s", name)};
    if (!args.directory || !args.name)
        return OW_NO_MEMORY;
    return ow_run_on_file_pool(save_upload, &args, sizeof args, "that saves an upload");
}
