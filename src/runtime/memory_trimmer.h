/* Periodically frees a loop's unused cached memory, and trims the heap. */
#pragma once

#include "async/thread_pool.h"

/* Must stay valid while its loop runs. */
typedef struct ow_memory_trimmer {
    ow_timer timer;
    ow_work_item trim_work;
    ow_time next_trim_at;
    size_t freed_bytes; /* bytes of blocks, since the heap was last trimmed */
    bool after_burst;   /* the reason for the pending `trim_work` */
} ow_memory_trimmer;

void ow_memory_trimmer_start(ow_memory_trimmer *self);
