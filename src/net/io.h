/* The result of one read, write or handshake attempt, on a socket or through TLS. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

typedef enum ow_io_result {
    OW_IO_DONE,
    OW_IO_WANTS_READ,
    OW_IO_WANTS_WRITE,
    OW_IO_EOF,
    OW_IO_FAILED,
} ow_io_result;

typedef struct ow_io {
    ow_io_result result;
    union {
        size_t count;       /* OW_IO_DONE */
        const char *reason; /* OW_IO_FAILED; static */
    };
} ow_io;

/* The static message for an `errno` value. */
const char *ow_errno_get_message(int error);

/* Converts a socket call's return value, `count`, and the errno that it set. */
ow_io ow_io_from_syscall(ssize_t count, ow_io_result would_block);

/* OW_BUSY or OW_NO_MEMORY if `error` means exhausted descriptors or memory; else `fallback`. */
ow_status ow_errno_to_status(int error, ow_status fallback);
