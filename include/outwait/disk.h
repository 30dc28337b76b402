/* Reading and writing files, on dedicated disk I/O threads.
 *
 * The program chooses `directory`. `name` may be untrusted, and may include
 * subdirectories but cannot escape `directory`. An empty path component, a component that starts
 * with a dot, or a control character fails with OW_BAD_INPUT, and a symbolic link that leads
 * outside fails with OW_NOT_FOUND. All arguments are copied. */
#ifndef OUTWAIT_DISK_H
#define OUTWAIT_DISK_H

#include <outwait/future.h>

/* Reads an entire regular file. Fails with OW_REPLY_TOO_LARGE if it exceeds `max_size` bytes. */
OW_API ow_future *ow_disk_read(const char *directory, const char *name, size_t max_size);

/* Creates or replaces a file atomically: readers see the old content or the new, never a partial
 * write. A successful write survives a power failure. A replaced file keeps its permissions. */
OW_API ow_future *ow_disk_write(const char *directory, const char *name, ow_str content);

/* A file that is read or written in chunks. It is usable in the current scope and nested scopes,
 * one operation at a time, and is closed with that scope. After one operation fails, all later ones
 * fail. */
typedef struct ow_disk_file ow_disk_file;

/* Each ow_disk_next reads a chunk of up to 256 KiB into the same buffer. An empty chunk marks the
 * end of the file. */
OW_API ow_disk_file *ow_disk_open(const char *directory, const char *name);
OW_API ow_future *ow_disk_next(ow_disk_file *file);

/* Like ow_disk_write, in chunks. Without a commit, the target is unchanged and no temporary file
 * remains. */
OW_API ow_disk_file *ow_disk_create(const char *directory, const char *name);
OW_API ow_future *ow_disk_append(ow_disk_file *file, ow_str chunk);
OW_API ow_future *ow_disk_commit(ow_disk_file *file);

/* Returns the bytes from ow_disk_read, which live as long as the future, or from ow_disk_next,
 * which are valid until the file's next operation. `data` is NULL after a failure. */
OW_API ow_str ow_result_bytes(const ow_future *read);

#endif
