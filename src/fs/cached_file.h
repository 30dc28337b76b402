/* Copies of files in memory, which a loop's requests share. The loop sends from a copy with
 * sendfile, so it costs neither a thread nor a copy of the bytes. A copy is of one version,
 * identified by its ETag, so it is never stale. */
#pragma once

#include "fs/file.h"

/* The minimum lifetime of a copy after its creation or its latest lookup. */
constexpr int OW_CACHED_FILE_TTL_MS = 2000;

typedef struct ow_cached_file ow_cached_file;

/* The copy of that version of a large file, or NULL. */
ow_cached_file *ow_cached_file_find(const ow_file *file);

/* Makes a copy that replaces `file->open`. `*cached` is NULL, and `file->open` stays usable, if the
 * file is too large or too recently changed, or the loop's quota is exhausted. Suspends. */
ow_status ow_cached_file_new(const ow_file *file, ow_cached_file **cached);

/* References the copy for the lifetime of `owner`. NULL if out of memory. */
ow_open_file *ow_cached_file_acquire(ow_cached_file *cached, ow_scope *owner);

/* Releases all of this loop's copies, once its requests have ended. */
void ow_cached_files_clear(void);
