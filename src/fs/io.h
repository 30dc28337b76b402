/* Blocking reads and writes of a whole buffer. A loop may use them only on a file in memory. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

/* Reads `size` bytes from `offset`, or fewer if the file ends. Returns how many, or -1 with errno
 * set. */
ssize_t ow_read_all(int fd, char *into, size_t size, uint64_t offset);

/* Writes all of `bytes`, and returns 0 or an errno. */
int ow_write_all(int fd, ow_str bytes);
