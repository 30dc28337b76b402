/* Arenas. Blocks start small, since a suspended request retains its blocks, and grow with the
 * arena's total size. */
#include "base/memory/arena.h"

#include "base/memory/block.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK_SIZE = 1024, ALIGNMENT = alignof(max_align_t) };

/* A block's header: at the start of the block or, for an adopted block, elsewhere in the arena. */
typedef struct ow_arena_block {
    struct ow_arena_block *next;
    void *memory;
    size_t size : 63, adopted : 1;
} ow_arena_block;

static void link_block(ow_arena *arena, ow_arena_block *block, void *memory, size_t size) {
    *block = (ow_arena_block){arena->blocks, memory, size & PTRDIFF_MAX};
    arena->blocks = block;
}

#if OW_ASAN
void *ow_arena_alloc_slow(ow_arena *arena, size_t size) {
    ow_arena_block *block = malloc(sizeof *block);
    void *memory = block && size <= PTRDIFF_MAX ? ow_block_resize(NULL, 0, size) : NULL;
    if (memory)
        link_block(arena, block, memory, size);
    else
        free(block);
    return memory;
}
#else
/* The second block is the smallest, since many requests only just outgrow the first. */
static size_t get_default_block_size(const ow_arena *arena) {
    if (arena->blocks && !arena->blocks->next)
        return OW_BLOCK_MIN;
    size_t size = FIRST_BLOCK_SIZE;
    while (size * 2 <= OW_MIN(arena->shared_size, OW_BLOCK_SMALL))
        size *= 2;
    return size;
}

void *ow_arena_alloc_slow(ow_arena *arena, size_t size) {
    if (size > PTRDIFF_MAX)
        return NULL;
    size = size ? (size + 7) & ~(size_t)7 : 8;

    size_t block_size = OW_MAX(sizeof(ow_arena_block) + size, get_default_block_size(arena));
    ow_arena_block *block = ow_block_alloc(&block_size);
    if (!block)
        return NULL;
    link_block(arena, block, block, block_size);

    char *memory = (char *)(block + 1);
    size_t available = block_size - sizeof *block - size;
    if (available > arena->available) {
        arena->next = memory + size;
        arena->available = available;
        arena->shared_size += block_size;
    }
    return memory;
}
#endif

void *ow_arena_alloc_aligned(ow_arena *arena, size_t size) {
    size_t padding = OW_ASAN ? 0 : ALIGNMENT - 8;
    char *memory = size <= PTRDIFF_MAX ? ow_arena_alloc(arena, size + padding) : NULL;
    if (!memory)
        return NULL;
    return memset(memory + -(uintptr_t)memory % ALIGNMENT, 0, size);
}

char *ow_arena_copy(ow_arena *arena, ow_str text) {
    char *copy = ow_arena_alloc(arena, text.len + 1);
    if (!copy)
        return NULL;
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}

bool ow_arena_adopt(ow_arena *arena, void *block, size_t size) {
    ow_arena_block *entry = OW_ASAN ? malloc(sizeof *entry) : ow_arena_alloc(arena, sizeof *entry);
    if (!entry)
        return false;
    link_block(arena, entry, block, size);
    entry->adopted = true;
    return true;
}

static const ow_arena_block *find_block(const ow_arena *arena, const void *byte) {
    for (const ow_arena_block *block = arena->blocks; block; block = block->next)
        if ((uintptr_t)byte - (uintptr_t)block->memory < block->size)
            return block;
    return NULL;
}

bool ow_arena_contains(const ow_arena *arena, const void *byte) {
    return find_block(arena, byte) != NULL;
}

bool ow_arena_is_adopted(const ow_arena *arena, const void *byte) {
    const ow_arena_block *block = find_block(arena, byte);
    return block && block->adopted;
}

size_t ow_arena_get_size(const ow_arena *arena) {
    size_t size = 0;
    for (const ow_arena_block *block = arena->blocks; block; block = block->next)
        size += block->size;
    return size;
}

void ow_arena_merge(ow_arena *arena, ow_arena *other) {
    ow_arena_block **end = &other->blocks;
    while (*end)
        end = &(*end)->next;
    *end = arena->blocks;
    arena->blocks = other->blocks;
    *other = (ow_arena){.merged_into = arena};
}

void ow_arena_release(ow_arena *arena) {
    /* Newest first, so an adopted block's entry is read before the block that holds it is
     * released. */
    for (ow_arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        ow_block_release(block->memory, block->size);
        if (OW_ASAN)
            free(block);
    }
}
