/* Users' files: disk.c makes futures on the loop, and disk_steps.c does their work on a thread.
 * While a step is in progress only that thread accesses the file, except for `commit_state`. */
#pragma once

#include "async/future.h"
#include "async/thread_pool.h"

#include <outwait/disk.h>

#include <stdatomic.h>

constexpr size_t OW_DISK_CHUNK_SIZE = 256 * 1024;

/* Cancelling and renaming race to leave OW_DISK_PENDING, so a cancelled write knows whether it may
 * still take effect. */
typedef enum ow_disk_commit_state {
    OW_DISK_PENDING,
    OW_DISK_CANCELLED,
    OW_DISK_RENAMING
} ow_disk_commit_state;

/* Returns 0 or an errno. */
typedef int ow_disk_step(ow_disk_file *file);

struct ow_disk_file {
    const char *directory, *name;
    bool writes;
    ow_scope *owner;
    ow_cleanup cleanup;
    ow_status failure; /* sticky; OW_CLOSED once it has been committed or closed */

    ow_work_item work;
    struct ow_disk_call *call; /* the future of the current step; NULL when closing */
    ow_disk_step *step;
    int error;
    _Atomic ow_disk_commit_state commit_state;

    int fd, parent_fd;       /* or -1; `parent_fd` is the directory of a file being written */
    char temporary_name[32]; /* the name in `parent_fd` until the commit, or "" */
    bool renamed;
    ow_buf output;
    size_t max_size;
    ow_arena input_arena; /* of `input` */
    char *input;
    size_t input_len;
    uint64_t input_offset; /* of the next chunk */
};

ow_disk_step ow_disk_step_read_all, ow_disk_step_read_chunk, ow_disk_step_append,
    ow_disk_step_commit;

/* Also removes an uncommitted temporary file. A no-op if the file is closed. */
ow_disk_step ow_disk_step_close;
