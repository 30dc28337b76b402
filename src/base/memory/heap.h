/* The C library's heap. glibc keeps free pages until the heap is trimmed, so a process would grow
 * to the sum of every peak of every thread, libraries' allocations included. */
#pragma once

#include "base/common.h"

typedef struct ow_memory_usage {
    size_t mapped, resident;
} ow_memory_usage;

/* The process's memory, in bytes; zeros if /proc/self/statm cannot be read. */
ow_memory_usage ow_heap_get_memory_usage(void);

/* Returns the free pages of all threads to the kernel. Do not call it on a loop: its duration is
 * proportional to the heap's size. */
void ow_heap_trim(void);

/* Frees `memory`, and returns its pages to the kernel immediately. A trim would miss them at the
 * top of a thread's heap, where glibc keeps up to 64 MiB. */
void ow_heap_release(void *memory, size_t size);

/* Returns a few hundred KiB from the top of the calling thread's heap to the kernel. It is fast. */
void ow_heap_trim_top(void);
