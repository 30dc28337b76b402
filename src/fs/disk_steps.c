/* The system calls behind users' files. The first step on a file opens it. */
#include "fs/disk.h"
#include "fs/file.h"
#include "fs/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

int ow_disk_step_close(ow_disk_file *file) {
    if (*file->temporary_name)
        (void)unlinkat(file->parent_fd, file->temporary_name, 0);
    if (file->fd >= 0)
        close(file->fd);
    if (file->parent_fd >= 0)
        close(file->parent_fd);
    *file->temporary_name = '\0';
    file->fd = file->parent_fd = -1;
    return 0;
}

/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
static int open_to_read(ow_disk_file *file, struct stat *file_stat) {
    file->fd = ow_open_beneath(file->directory, file->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0 || fstat(file->fd, file_stat) != 0)
        return errno;
    return S_ISREG(file_stat->st_mode) ? 0 : ENXIO;
}

static int read_input(ow_disk_file *file, size_t size) {
    ssize_t count = ow_read_all(file->fd, file->input, size, file->input_offset);
    if (count < 0)
        return errno;
    file->input_len = (size_t)count;
    file->input_offset += file->input_len;
    file->input[file->input_len] = '\0';
    return 0;
}

int ow_disk_step_read_all(ow_disk_file *file) {
    struct stat file_stat = {0};
    int error = open_to_read(file, &file_stat);
    size_t size = (size_t)file_stat.st_size;
    if (error || size > file->max_size)
        return error ? error : EMSGSIZE;
    if (!size) /* files in /proc report a size of 0 */
        size = OW_MIN(file->max_size, OW_DISK_CHUNK_SIZE) + 1;
    file->input = ow_arena_alloc(&file->input_arena, size + 1);
    error = file->input ? read_input(file, size) : ENOMEM;
    if (!error && !file_stat.st_size && file->input_len == size)
        return EMSGSIZE;
    return error ? error : ow_disk_step_close(file);
}

int ow_disk_step_read_chunk(ow_disk_file *file) {
    int error = file->fd < 0 ? open_to_read(file, &(struct stat){0}) : 0;
    return error ? error : read_input(file, OW_DISK_CHUNK_SIZE);
}

static const char *get_basename(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static int open_parent(ow_disk_file *file) {
    char path[PATH_MAX];
    int len = (int)(get_basename(file->name) - file->name);
    if (snprintf(path, sizeof path, "%.*s.", len, file->name) >= (int)sizeof path)
        return ENAMETOOLONG;
    file->parent_fd = ow_open_beneath(file->directory, path, O_RDONLY | O_DIRECTORY);
    return file->parent_fd < 0 ? errno : 0;
}

/* The name starts with a dot, which is_safe_name rejects, so the API cannot access the file. */
static int create_temporary(ow_disk_file *file, mode_t mode) {
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        return errno;
    (void)snprintf(file->temporary_name, sizeof file->temporary_name, ".outwait-%016" PRIx64,
                   random);
    file->fd = openat(file->parent_fd, file->temporary_name,
                      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd >= 0)
        return 0;
    *file->temporary_name = '\0';
    return errno;
}

/* Only root may change a file's owner. If the group cannot be preserved either, the group
 * permissions are cleared. */
static int inherit_permissions(int fd, const struct stat *old) {
    bool same_group =
        fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
    return fchmod(fd, old->st_mode & (same_group ? 0777 : 0707)) == 0 ? 0 : errno;
}

static int open_to_write(ow_disk_file *file) {
    struct stat old;
    int error = open_parent(file);
    if (error)
        return error;
    if (fstatat(file->parent_fd, get_basename(file->name), &old, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? create_temporary(file, 0666) : errno;
    error = S_ISREG(old.st_mode) ? create_temporary(file, 0600) : EEXIST;
    return error ? error : inherit_permissions(file->fd, &old);
}

int ow_disk_step_append(ow_disk_file *file) {
    int error = file->fd < 0 ? open_to_write(file) : 0;
    return error ? error : ow_write_all(file->fd, ow_buf_as_str(&file->output));
}

int ow_disk_step_commit(ow_disk_file *file) {
    int error = ow_disk_step_append(file);
    if (error || fsync(file->fd) != 0)
        return error ? error : errno;
    ow_disk_commit_state expected = OW_DISK_PENDING;
    if (!atomic_compare_exchange_strong(&file->commit_state, &expected, OW_DISK_RENAMING))
        return ECANCELED;
    if (renameat(file->parent_fd, file->temporary_name, file->parent_fd,
                 get_basename(file->name)) != 0)
        return errno;
    *file->temporary_name = '\0';
    file->renamed = true;
    return fsync(file->parent_fd) == 0 ? ow_disk_step_close(file) : errno;
}
