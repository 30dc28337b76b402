/* Blocks, cached by each loop thread in one free list per size class. Small classes are powers of
 * two. Each doubling above them has several classes, so that a block is at most an eighth larger
 * than requested. */
#include "base/memory/block.h"

#include "base/memory/free_list.h"
#include "base/memory/heap.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SMALL_CLASS_COUNT = 9,
    CLASSES_PER_DOUBLING = 8,
    SIZE_CLASS_COUNT = SMALL_CLASS_COUNT + 9 * CLASSES_PER_DOUBLING,
    MAX_TRIM_BLOCKS = 16384,
    MAX_TRIM_BYTES = 16 << 20,
};
static_assert(OW_BLOCK_MIN << (SMALL_CLASS_COUNT - 1) == OW_BLOCK_SMALL, "one list for each size");
static_assert(OW_BLOCK_SMALL << (SIZE_CLASS_COUNT - SMALL_CLASS_COUNT) / CLASSES_PER_DOUBLING ==
                  OW_BLOCK_MAX,
              "the last size class is OW_BLOCK_MAX");

static thread_local struct {
    bool enabled;
    size_t freed; /* bytes of cached blocks freed, since a trim last reported them */
    ow_free_list free_lists[SIZE_CLASS_COUNT];
    /* Blocks allocated on this thread and not yet released. Caching more than that would accumulate
     * other threads' blocks. */
    size_t in_use_counts[SIZE_CLASS_COUNT];
} cache;

/* Counted where malloc and free are called, which a steady load does not reach. */
static atomic_size_t allocated_bytes, limit = SIZE_MAX;

size_t ow_blocks_get_allocated_bytes(void) {
    return atomic_load_explicit(&allocated_bytes, memory_order_relaxed);
}

size_t ow_blocks_get_limit(void) {
    return atomic_load_explicit(&limit, memory_order_relaxed);
}

void ow_blocks_set_limit(size_t bytes) {
    atomic_store_explicit(&limit, bytes, memory_order_relaxed);
}

static void subtract_allocated(size_t size) {
    atomic_fetch_sub_explicit(&allocated_bytes, size, memory_order_relaxed);
}

static bool is_within_limit(size_t extra) {
    return extra <= ow_blocks_get_limit() &&
           ow_blocks_get_allocated_bytes() <= ow_blocks_get_limit() - extra;
}

bool ow_blocks_ensure_available(size_t extra) {
    if (is_within_limit(extra))
        return true;
    ow_blocks_clear_cache();
    return is_within_limit(extra);
}

void *ow_block_resize(void *block, size_t size, size_t new_size) {
    size_t extra = new_size - size;
    if (new_size > OW_BLOCK_SMALL && !ow_blocks_ensure_available(extra))
        return NULL;
    void *grown = block ? realloc(block, new_size) : malloc(new_size);
    if (grown)
        atomic_fetch_add_explicit(&allocated_bytes, extra, memory_order_relaxed);
    /* The smaller blocks that the buffer outgrew would starve the next request. */
    else if (new_size > OW_BLOCK_SMALL)
        ow_blocks_clear_cache();
    return grown;
}

static unsigned count_doublings(size_t from, size_t to) {
    return to <= from ? 0 : 64 - (unsigned)__builtin_clzl((to - 1) / from);
}

static unsigned get_size_class(size_t size) {
    if (size <= OW_BLOCK_SMALL)
        return count_doublings(OW_BLOCK_MIN, size);
    unsigned doubling = count_doublings(OW_BLOCK_SMALL, size) - 1;
    size_t step = OW_BLOCK_SMALL / CLASSES_PER_DOUBLING << doubling;
    return SMALL_CLASS_COUNT + doubling * CLASSES_PER_DOUBLING + (unsigned)((size - 1) / step) -
           CLASSES_PER_DOUBLING;
}

static size_t get_class_size(unsigned index) {
    if (index < SMALL_CLASS_COUNT)
        return OW_BLOCK_MIN << index;
    index -= SMALL_CLASS_COUNT;
    return (OW_BLOCK_SMALL / CLASSES_PER_DOUBLING << index / CLASSES_PER_DOUBLING) *
           (CLASSES_PER_DOUBLING + 1 + index % CLASSES_PER_DOUBLING);
}

void *ow_block_alloc(size_t *size) {
    if (*size > OW_BLOCK_MAX)
        return ow_block_resize(NULL, 0, *size);
    unsigned index = get_size_class(*size);
    *size = get_class_size(index);
    void *block = ow_free_list_pop(&cache.free_lists[index]);
    block = block ? block : ow_block_resize(NULL, 0, *size);
    cache.in_use_counts[index] += block != NULL;
    return block;
}

bool ow_block_is_cached(size_t size) {
    return size <= OW_BLOCK_MAX && cache.free_lists[get_size_class(size)].count;
}

void ow_block_free(void *block, size_t size) {
    free(block);
    subtract_allocated(size);
}

void ow_block_release(void *block, size_t size) {
    unsigned index = get_size_class(size);
    if (!cache.enabled || size > OW_BLOCK_MAX || !cache.in_use_counts[index]) {
        ow_block_free(block, size);
        return;
    }
    cache.in_use_counts[index]--;
    ow_free_list_push(&cache.free_lists[index], block);
}

static void free_cached_block(unsigned index) {
    size_t size = get_class_size(index);
    void *block = ow_free_list_pop(&cache.free_lists[index]);
    if (size > OW_BLOCK_SMALL)
        ow_heap_release(block, size);
    else
        free(block);
    cache.freed += size;
    subtract_allocated(size);
}

void ow_blocks_clear_cache(void) {
    for (unsigned i = 0; i < SIZE_CLASS_COUNT; i++)
        while (cache.free_lists[i].count)
            free_cached_block(i);
}

void ow_blocks_enable_cache(bool enabled) {
    cache.enabled = enabled && !OW_ASAN; /* reuse would hide a use after free */
    if (!enabled)
        ow_blocks_clear_cache();
}

bool ow_blocks_trim_cache(size_t *freed) {
    bool has_more = false;
    size_t freed_target = cache.freed + MAX_TRIM_BYTES;
    for (unsigned i = 0; i < SIZE_CLASS_COUNT; i++) {
        size_t unused_count = ow_free_list_take_min_count(&cache.free_lists[i]), count = 0;
        for (; count < OW_MIN(unused_count, MAX_TRIM_BLOCKS) && cache.freed < freed_target; count++)
            free_cached_block(i);
        has_more |= count < unused_count;
    }
    *freed += cache.freed;
    cache.freed = 0;
    return has_more;
}
