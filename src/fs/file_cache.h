/* A short-lived file cache per loop, so that most requests need no pool thread. */
#pragma once

#include "fs/file.h"

/* As ow_file_open, on a loop, but a file may be up to 500 ms stale, and its `content` lasts only
 * until the task next suspends. `directory` must last as long as the loop. */
ow_status ow_file_open_cached(const char *directory, const char *name, ow_scope *owner,
                              ow_file *file);
