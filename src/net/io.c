/* Conversion of errno values to messages, statuses and I/O results. */
#include "net/io.h"

#include <errno.h>
#include <string.h>

const char *ow_errno_get_message(int error) {
    const char *reason = strerrordesc_np(error);
    return reason ? reason : "unknown system error";
}

ow_io ow_io_from_syscall(ssize_t count, ow_io_result would_block) {
    if (count >= 0)
        return (ow_io){count ? OW_IO_DONE : OW_IO_EOF, {(size_t)count}};
    if (errno == EAGAIN || errno == EINTR)
        return (ow_io){would_block, {0}};
    return (ow_io){OW_IO_FAILED, {.reason = ow_errno_get_message(errno)}};
}

ow_status ow_errno_to_status(int error, ow_status fallback) {
    if (error == EMFILE || error == ENFILE)
        return OW_BUSY;
    return error == ENOMEM || error == ENOBUFS ? OW_NO_MEMORY : fallback;
}
