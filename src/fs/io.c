/* Loops over pread and write that retry after a partial transfer or EINTR. */
#include "fs/io.h"

#include "base/str.h"

#include <errno.h>
#include <unistd.h>

ssize_t ow_read_all(int fd, char *into, size_t size, uint64_t offset) {
    size_t len = 0;
    for (ssize_t count = 1; count && len < size; len += (size_t)count)
        if ((count = TEMP_FAILURE_RETRY(pread(fd, into + len, size - len, (off_t)(offset + len)))) <
            0)
            return -1;
    return (ssize_t)len;
}

int ow_write_all(int fd, ow_str bytes) {
    while (bytes.len) {
        ssize_t count = write(fd, bytes.data, bytes.len);
        if (count < 0 && errno != EINTR)
            return errno;
        bytes = ow_str_skip(bytes, (size_t)OW_MAX(count, 0));
    }
    return 0;
}
