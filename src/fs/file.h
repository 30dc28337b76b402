/* Files for responses. Nothing here touches the disk on a loop. */
#pragma once

#include "async/scope.h"
#include "http/conditions.h"

/* Up to this size a file is read at once, since copying it costs less than sendfile does. */
constexpr size_t OW_SMALL_FILE_SIZE = 16 * 1024;

/* A descriptor, and the file's size and modification time when it was opened. */
typedef struct ow_open_file {
    int fd;         /* -1 once closed */
    bool in_memory; /* a copy that requests share: it never changes, and a loop may read it */
    uint64_t size;
    struct timespec modified;
} ow_open_file;

typedef struct ow_file {
    bool is_directory; /* then nothing else is set */
    uint64_t size;
    ow_validators validators;
    ow_str content;     /* of a small file */
    ow_open_file *open; /* of a large file, or NULL */
} ow_file;

/* Opens the regular file or directory `name` under `directory`, which neither `..` nor a symbolic
 * link can escape. OW_NOT_FOUND if `name` resolves to anything else. `content` is in the current
 * scope's memory, and `open` lasts as long as `owner`. Suspends, unless it is called on a pool
 * thread. */
ow_status ow_file_open(const char *directory, const char *name, ow_scope *owner, ow_file *file);

/* Replaces the descriptor with that of an in-memory copy, if a copy can be made. Suspends. */
ow_status ow_file_load_into_memory(ow_open_file *file);

/* Closes an ow_open_file, as a cleanup. */
void ow_file_close_off_loop(void *arg);

/* The rest may block, and are not for loops. */

/* Why no file can be opened under `directory`, as static text; or NULL. */
const char *ow_check_directory(const char *directory);

/* Whether nothing has written to the file since it was opened. */
bool ow_file_is_unchanged(const ow_open_file *file);

/* Closes synchronously, so the owner's cleanup needs no pool thread. Idempotent. */
void ow_file_close(ow_open_file *file);

/* As open(2), for a name that cannot escape `directory`. */
int ow_open_beneath(const char *directory, const char *name, int flags);

/* What an errno from opening or reading a file means for a request. Any thread. */
ow_status ow_file_errno_to_status(int error);
