/* Opens files for responses. The kernel confines a name to its directory (openat2, Linux 5.6), so
 * there is no race between check and use. The directory is reopened each time, so it can be
 * replaced atomically. */
#include "fs/file.h"

#include "async/blocking.h"
#include "format/hash.h"
#include "fs/io.h"
#include "net/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 3, MAX_TIMESTAMP_GRANULARITY_SECONDS = 2 };

void ow_file_close(ow_open_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

typedef struct {
    ow_work_item work;
    ow_open_file file;
} close_request;

static void run_close(ow_work_item *work) {
    ow_file_close(&((close_request *)work)->file);
}

static void on_closed(ow_work_item *work) {
    free(OW_CONTAINER_OF(work, close_request, work));
}

/* The last close of a deleted file frees its blocks, which can block on disk I/O. */
void ow_file_close_off_loop(void *arg) {
    static const ow_work_kind kind = {run_close, on_closed};
    ow_open_file *file = arg;
    close_request *self = file->fd >= 0 && ow_current.loop ? malloc(sizeof *self) : NULL;
    if (self) {
        self->file = *file;
        if (ow_work_submit(&self->work, &kind, &ow_current.loop->thread_pools->files, NULL, true))
            return;
    }
    free(self);
    ow_file_close(file);
}

static ow_open_file *allocate_owned_file(ow_scope *owner) {
    struct {
        ow_cleanup cleanup;
        ow_open_file file;
    } *slot = ow_arena_alloc(owner->arena, sizeof *slot);
    if (!slot)
        return NULL;
    slot->file = (ow_open_file){.fd = -1};
    ow_scope_defer(owner, &slot->cleanup, ow_file_close_off_loop, &slot->file);
    return &slot->file;
}

bool ow_file_is_unchanged(const ow_open_file *file) {
    struct stat now;
    return fstat(file->fd, &now) == 0 && (uint64_t)now.st_size == file->size &&
           now.st_mtim.tv_sec == file->modified.tv_sec &&
           now.st_mtim.tv_nsec == file->modified.tv_nsec;
}

static int open_directory(const char *directory) {
    return open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Closes `directory`. */
static int open_beneath(int directory, const char *name, uint64_t flags) {
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, directory, name, &how, sizeof how), error = errno;
    close(directory);
    errno = error;
    return fd;
}

const char *ow_check_directory(const char *directory) {
    int fd = open_directory(directory);
    if (fd < 0 || (fd = open_beneath(fd, ".", O_PATH)) < 0)
        return ow_errno_get_message(errno);
    close(fd);
    return NULL;
}

typedef struct {
    const char *directory, *name;
    ow_file file;
} open_request;

/* An ETag must be the same in every process, so the hash key is fixed. */
static ow_validators hash_to_validators(const void *bytes, size_t size) {
    return ow_validators_from_hash(ow_hash_keyed((const uint64_t[2]){0}, (ow_str){bytes, size}));
}

/* Builds that fix every timestamp can produce versions that differ only in inode and ctime. */
static ow_validators stat_to_validators(const struct stat *file_stat) {
    int64_t fields[] = {file_stat->st_size,        (int64_t)file_stat->st_ino,
                        file_stat->st_mtim.tv_sec, file_stat->st_mtim.tv_nsec,
                        file_stat->st_ctim.tv_sec, file_stat->st_ctim.tv_nsec};
    return hash_to_validators(fields, sizeof fields);
}

/* These two return 0 or an errno, where EAGAIN means that a retry may succeed. */
static int read_content(const ow_open_file *open, ow_file *file) {
    char *content = ow_arena_alloc(ow_current.scope->arena, open->size + 1);
    if (!content)
        return ENOMEM;
    ssize_t count = ow_read_all(open->fd, content, open->size, 0);
    if (count < 0)
        return errno;
    size_t len = (size_t)count;
    content[len] = '\0';
    *file = (ow_file){
        .size = len, .validators = hash_to_validators(content, len), .content = {content, len}};
    return ow_file_is_unchanged(open) ? 0 : EAGAIN;
}

static int inspect_file(ow_open_file *open, ow_file *file) {
    struct stat file_stat;
    if (fstat(open->fd, &file_stat) != 0)
        return errno;
    *file = (ow_file){.is_directory = S_ISDIR(file_stat.st_mode)};
    if (!S_ISREG(file_stat.st_mode))
        return file->is_directory ? 0 : ENXIO;
    open->size = (uint64_t)file_stat.st_size;
    open->modified = file_stat.st_mtim;
    int error = 0;
    if (open->size <= OW_SMALL_FILE_SIZE)
        error = read_content(open, file);
    else
        *file = (ow_file){
            .size = open->size, .validators = stat_to_validators(&file_stat), .open = open};
    ow_validators_set_date(&file->validators, file_stat.st_mtime);
    return error;
}

ow_status ow_file_errno_to_status(int error) {
    if (error == ENOENT || error == ENOTDIR || error == EXDEV || error == ELOOP ||
        error == ENAMETOOLONG || error == ENXIO || error == ENODEV)
        return OW_NOT_FOUND;
    return error == EAGAIN ? OW_BUSY : ow_errno_to_status(error, OW_FAILED);
}

static ow_status open_file(void *arg) {
    open_request *self = arg;
    /* Owned by the job's scope, so that it is closed even if the caller has stopped waiting. */
    ow_open_file *open = allocate_owned_file(ow_current.scope);
    if (!open)
        return OW_NO_MEMORY;
    int error = EAGAIN;
    for (int attempts = 0; error == EAGAIN && attempts < MAX_ATTEMPTS; attempts++) {
        int directory = open_directory(self->directory);
        if (directory < 0)
            return ow_fail(ow_errno_to_status(errno, OW_FAILED),
                           "cannot open the directory \"%s\": %s", self->directory,
                           ow_errno_get_message(errno));
        /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
        open->fd = open_beneath(directory, self->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        error = open->fd < 0 ? errno : inspect_file(open, &self->file);
        if (error || !self->file.open)
            ow_file_close(open);
    }
    if (!error)
        return OW_OK;
    return ow_fail(ow_file_errno_to_status(error), "cannot read \"%s\" in \"%s\": %s", self->name,
                   self->directory,
                   error == EAGAIN ? "the file changed during every read attempt"
                                   : ow_errno_get_message(error));
}

ow_status ow_file_open(const char *directory, const char *name, ow_scope *owner, ow_file *file) {
    /* Copied, since the job may outlive the caller's stack. */
    ow_arena *arena = ow_current.scope->arena;
    open_request self = {ow_arena_copy(arena, ow_str_of(directory)),
                         ow_arena_copy(arena, ow_str_of(name))};
    if (!self.directory || !self.name)
        return OW_NO_MEMORY;
    OW_TRY(ow_run_on_file_pool(open_file, &self, sizeof self, "that opens a file"));
    *file = self.file;
    if (!file->open)
        return OW_OK;
    if (!(file->open = allocate_owned_file(owner)))
        return OW_NO_MEMORY;
    *file->open = *self.file.open;
    self.file.open->fd = -1;
    return OW_OK;
}

/* Within the timestamp granularity, a write could leave the file's times and ETag unchanged. */
static bool has_stable_timestamp(const ow_open_file *file) {
    struct stat file_stat;
    return fstat(file->fd, &file_stat) == 0 &&
           time(NULL) - file_stat.st_ctime >= MAX_TIMESTAMP_GRANULARITY_SECONDS;
}

/* sendfile looks up each page of its source, which takes a third of its time when they are small.
 * Linux before 6.1 rejects MADV_COLLAPSE. */
static void use_huge_pages(const ow_open_file *file) {
    /* glibc defines MADV_COLLAPSE only from 2.37. */
    enum { HUGE_PAGE_SIZE = 2 << 20, ADVICE_COLLAPSE = 25 };
    size_t size = file->size / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
           reservation_size = size + HUGE_PAGE_SIZE;
    char *reservation =
        size ? mmap(NULL, reservation_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
             : MAP_FAILED;
    if (reservation == MAP_FAILED)
        return;
    char *aligned = reservation + -(uintptr_t)reservation % HUGE_PAGE_SIZE;
    if (mmap(aligned, size, PROT_READ, MAP_SHARED | MAP_FIXED, file->fd, 0) == aligned)
        (void)madvise(aligned, size, ADVICE_COLLAPSE);
    munmap(reservation, reservation_size);
}

static ow_status copy_into_memory(void *arg) {
    ow_open_file *file = *(ow_open_file **)arg, copy = *file;
    if (!has_stable_timestamp(file))
        return OW_OK;
    copy.fd = memfd_create("outwait-file", MFD_CLOEXEC);
    copy.in_memory = true;
    bool is_complete =
        copy.fd >= 0 &&
        sendfile(copy.fd, file->fd, &(off_t){0}, file->size) == (ssize_t)file->size &&
        ow_file_is_unchanged(file);
    ow_file_close(is_complete ? file : &copy);
    if (is_complete) {
        use_huge_pages(&copy);
        *file = copy;
    }
    return OW_OK;
}

ow_status ow_file_load_into_memory(ow_open_file *file) {
    return ow_run_on_file_pool(copy_into_memory, &file, sizeof(ow_open_file *),
                               "that copies a file");
}

int ow_open_beneath(const char *directory, const char *name, int flags) {
    int fd = open_directory(directory);
    return fd < 0 ? fd : open_beneath(fd, name, (uint64_t)flags);
}
