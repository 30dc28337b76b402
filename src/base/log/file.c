/* Rotation needs no signal, which would have to reach the supervisor and every worker process: each
 * checks the path before it writes. The descriptor keeps its number, so writers need no lock. */
#include "base/log/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char log_path[PATH_MAX]; /* a copy, since a stalled writer outlives the settings */
static int log_fd = STDERR_FILENO;

/* O_NONBLOCK is for a named pipe, whose opening would otherwise wait for a reader. */
static int open_to_append(const char *path) {
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
}

bool ow_log_file_open(const char *path) {
    int fd = open_to_append(path);
    if (fd < 0)
        return false;
    if (*log_path)
        close(log_fd);
    (void)snprintf(log_path, sizeof log_path, "%s", path);
    log_fd = fd;
    return true;
}

int ow_log_file_get_fd(void) {
    return log_fd;
}

void ow_log_file_reopen_if_rotated(void) {
    struct stat path_stat, fd_stat;
    if (!*log_path || (stat(log_path, &path_stat) == 0 && fstat(log_fd, &fd_stat) == 0 &&
                       path_stat.st_dev == fd_stat.st_dev && path_stat.st_ino == fd_stat.st_ino))
        return;
    int fd = open_to_append(log_path);
    if (fd < 0) /* the old file is better than none */
        return;
    (void)dup3(fd, log_fd, O_CLOEXEC);
    close(fd);
}

void ow_log_file_close_other_fds(void) {
    if (log_fd > STDERR_FILENO)
        log_fd = dup2(log_fd, STDERR_FILENO + 1);
    closefrom(OW_MAX(log_fd, STDERR_FILENO) + 1);
}
