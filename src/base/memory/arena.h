/* An arena: a bump allocator whose memory is released all at once.
 *
 * A zeroed arena is empty and ready. Under AddressSanitizer each allocation is its own malloc, so
 * that overruns and uses after release are caught. */
#pragma once

#include "base/common.h"

typedef struct ow_arena {
    char *next;
    size_t available; /* bytes at `next`; a multiple of 8 */
    struct ow_arena_block *blocks;
    struct ow_arena *merged_into; /* set by ow_arena_merge; otherwise NULL */
    size_t shared_size; /* the sum of the shared blocks' sizes, which sets the size of the next */
} ow_arena;

void *ow_arena_alloc_slow(ow_arena *arena, size_t size);

/* Uninitialized bytes, aligned to 8; or NULL. */
static inline void *ow_arena_alloc(ow_arena *arena, size_t size) {
    if (size - 1 >= arena->available) /* also for 0 */
        return ow_arena_alloc_slow(arena, size);
    size = (size + 7) & ~(size_t)7;
    void *memory = arena->next;
    arena->next += size;
    arena->available -= size;
    return memory;
}

/* A new arena that lives in its own memory, with `size` uninitialized bytes directly after it; or
 * NULL. */
static inline ow_arena *ow_arena_new(size_t size) {
    ow_arena first = {0};
    ow_arena *arena = (ow_arena *)ow_arena_alloc(&first, sizeof *arena + size);
    if (arena)
        *arena = first;
    return arena;
}

/* Zeroed bytes, aligned for any type; or NULL. For structs that users define. */
void *ow_arena_alloc_aligned(ow_arena *arena, size_t size);

/* A copy of `text` with a NUL after it; or NULL. */
char *ow_arena_copy(ow_arena *arena, ow_str text);

/* Takes ownership of a block (see block.h), whose content no longer changes. On false the caller
 * still owns it. */
bool ow_arena_adopt(ow_arena *arena, void *block, size_t size);

/* Whether `byte` is in one of the arena's blocks. Linear in their number. */
bool ow_arena_contains(const ow_arena *arena, const void *byte);

/* Whether `byte` is in an adopted block, and so is immutable while the arena lives. */
bool ow_arena_is_adopted(const ow_arena *arena, const void *byte);

/* The total size of the arena's blocks. Linear in their number. */
size_t ow_arena_get_size(const ow_arena *arena);

/* Moves all memory of `other` to `arena`. `other` must be stored in that memory, and must not be
 * released. */
void ow_arena_merge(ow_arena *arena, ow_arena *other);

/* The arena that now owns the allocations of `arena`. */
static inline ow_arena *ow_arena_get_owner(ow_arena *arena) {
    return arena && arena->merged_into ? arena->merged_into : arena;
}

/* Releases everything. The arena may itself live in its own memory; it is not usable afterwards. */
void ow_arena_release(ow_arena *arena);
