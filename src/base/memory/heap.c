/* The C library's heap. */
#include "base/memory/heap.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

ow_memory_usage ow_heap_get_memory_usage(void) {
    char line[256] = "", *next = line;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (ow_memory_usage){0};
    ssize_t count = read(fd, line, sizeof line - 1);
    close(fd);
    size_t page = count > 0 ? (size_t)getpagesize() : 0, mapped = strtoul(next, &next, 10);
    return (ow_memory_usage){mapped * page, strtoul(next, NULL, 10) * page};
}

void ow_heap_trim(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void ow_heap_release(void *memory, size_t size) {
    size_t page = (size_t)getpagesize(), padding = -(uintptr_t)memory % page;
    if (size > padding)
        (void)madvise((char *)memory + padding, (size - padding) / page * page, MADV_DONTNEED);
    free(memory);
}

/* glibc has no call for this. Chunks of CHUNK_SIZE are below the mmap threshold, and come from the
 * top of the heap unless a free chunk is large enough. */
void ow_heap_trim_top(void) {
    enum { CHUNK_SIZE = 96 * 1024 };
    void *chunks[4];
    for (size_t i = 0; i < OW_ARRAY_SIZE(chunks); i++)
        chunks[i] = malloc(CHUNK_SIZE);
    for (size_t i = 0; i < OW_ARRAY_SIZE(chunks); i++)
        if (chunks[i])
            ow_heap_release(chunks[i], CHUNK_SIZE);
}
