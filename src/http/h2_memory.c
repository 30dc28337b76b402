/* nghttp2 allocates several times for each stream. Those allocations are small, and come from the
 * loop's block cache; the few large ones last as long as a session, and would only be rounded up
 * there.
 *
 * When nghttp2 1.52 has no memory to schedule a DATA frame, it frees the frame, and then reads and
 * frees it again with the session. So after a failure nothing is freed until the session is
 * gone. */
#include "http/h2.h"

#include "base/memory/block.h"

#include <stdckdint.h>
#include <stdlib.h>

enum { MAX_BLOCK_SIZE = 1024 };

typedef struct ow_h2_allocation {
    alignas(max_align_t) size_t size; /* with this prefix */
    struct ow_h2_allocation *next; /* NULL until in `deferred_frees`; the last points to itself */
} allocation_header;

static void *h2_malloc(size_t size, void *owner) {
    allocation_header *header = NULL;
    if (!ckd_add(&size, size, sizeof(allocation_header)))
        header = size <= MAX_BLOCK_SIZE ? ow_block_alloc(&size) : malloc(size);
    if (!header) {
        ((ow_h2_memory *)owner)->alloc_failed = true;
        return NULL;
    }
    *header = (allocation_header){size};
    return header + 1;
}

static void release_allocation(allocation_header *header) {
    if (header->size <= MAX_BLOCK_SIZE)
        ow_block_release(header, header->size);
    else
        free(header);
}

static void h2_free(void *memory, void *owner) {
    if (!memory)
        return;
    ow_h2_memory *self = owner;
    allocation_header *header = (allocation_header *)memory - 1;
    if (!self->alloc_failed) {
        release_allocation(header);
    } else if (!header->next) {
        header->next = self->deferred_frees ? self->deferred_frees : header;
        self->deferred_frees = header;
    }
}

static void *h2_calloc(size_t count, size_t size, void *owner) {
    void *memory = ckd_mul(&size, count, size) ? NULL : h2_malloc(size, owner);
    return memory ? memset(memory, 0, size) : NULL;
}

static void *h2_realloc(void *old, size_t size, void *owner) {
    void *memory = h2_malloc(size, owner);
    if (memory && old) {
        memcpy(memory, old,
               OW_MIN(size, ((allocation_header *)old - 1)->size - sizeof(allocation_header)));
        h2_free(old, owner);
    }
    return memory;
}

nghttp2_mem ow_h2_make_allocator(ow_h2_memory *memory) {
    return (nghttp2_mem){memory, h2_malloc, h2_free, h2_calloc, h2_realloc};
}

void ow_h2_memory_free(ow_h2_memory *memory) {
    for (allocation_header *header; (header = memory->deferred_frees); release_allocation(header))
        memory->deferred_frees = header->next == header ? NULL : header->next;
}
