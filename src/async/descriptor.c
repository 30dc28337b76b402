/* Readiness waits on the user's file descriptors. Each wait watches its own duplicate: the poller
 * allows one watch per descriptor number, and a number that the user has closed may already have
 * been reused by a connection. */
#include "async/future.h"
#include "async/loop.h"

#include <outwait/descriptor.h>

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    ow_future future;
    ow_watch duplicate;
    int fd;
    unsigned event;
} fd_wait;

static void stop_wait(ow_future *future, ow_status) {
    fd_wait *self = (fd_wait *)future;
    ow_loop_unwatch(&self->duplicate);
    close(self->duplicate.fd);
    future->scope->loop->external_operation_count--;
}

static void describe_wait(const ow_future *future, ow_buf *label) {
    const fd_wait *self = (const fd_wait *)future;
    ow_buf_printf(label, "%s descriptor %d", self->event == OW_READABLE ? "reading" : "writing",
                  self->fd);
}

/* An error counts as readiness: the caller's next read or write reports it. */
static void on_ready(ow_watch *watch, unsigned) {
    ow_future *future = &OW_CONTAINER_OF(watch, fd_wait, duplicate)->future;
    stop_wait(future, OW_OK);
    ow_future_settle(future, OW_OK);
}

static void start_wait(fd_wait *self) {
    struct stat file_stat;
    int duplicate = -1;
    if (fstat(self->fd, &file_stat) != 0) {
        ow_future_fail(&self->future, OW_MISUSE, "the descriptor is not open");
    } else if (S_ISREG(file_stat.st_mode)) {
        ow_future_fail(&self->future, OW_MISUSE,
                       "a regular file cannot be polled: use ow_disk_read");
    } else if ((duplicate = fcntl(self->fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        ow_future_fail(&self->future, OW_BUSY, "cannot duplicate the descriptor: %s",
                       strerrordesc_np(errno));
    } else if (ioctl(duplicate, FIONBIO, &(int){1}) != 0 ||
               !ow_loop_watch(&self->duplicate, duplicate, self->event, on_ready)) {
        int error = errno;
        bool is_resource_exhausted = error == ENOMEM || error == ENOSPC;
        close(duplicate);
        ow_future_fail(&self->future, is_resource_exhausted ? OW_NO_MEMORY : OW_MISUSE,
                       "the descriptor cannot be polled: %s", strerrordesc_np(error));
    } else {
        ow_current.loop->external_operation_count++;
    }
}

static ow_future *wait_for_fd(int fd, unsigned event, const char *caller) {
    static const ow_future_kind kind = {stop_wait, describe_wait};
    fd_wait *self = ow_future_new(sizeof *self, &kind, caller);
    if (!self)
        return NULL;
    self->fd = fd;
    self->event = event;
    if (ow_future_is_pending(&self->future))
        start_wait(self);
    return &self->future;
}

ow_future *ow_readable(int fd) {
    return wait_for_fd(fd, OW_READABLE, __func__);
}

ow_future *ow_writable(int fd) {
    return wait_for_fd(fd, OW_WRITABLE, __func__);
}
