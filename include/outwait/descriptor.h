/* Awaiting a file descriptor, to integrate a library's non-blocking API with the event loop. */
#ifndef OUTWAIT_DESCRIPTOR_H
#define OUTWAIT_DESCRIPTOR_H

#include <outwait/future.h>

/* Return a future that succeeds once a read, or a write, would not block. That includes a closed
 * peer, which the read or write then reports. The caller must still handle EAGAIN.
 *
 * The caller keeps ownership of `fd`, which is set to non-blocking mode. It may have any number of
 * waits, and may be closed at any time: each wait holds a duplicate until it settles. A descriptor
 * that cannot be polled, such as a regular file (see disk.h), fails with OW_MISUSE. */
OW_API ow_future *ow_readable(int fd);
OW_API ow_future *ow_writable(int fd);

#endif
