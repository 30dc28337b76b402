/* Blocks: the memory behind arenas and buffers.
 *
 * A loop's thread caches the blocks that it releases, by size class, so that a steady load calls no
 * malloc, and does not fault a large body's pages in anew each time. Every block is a malloc'd
 * pointer, so one may be freed on any thread. */
#pragma once

#include "base/common.h"

constexpr size_t OW_BLOCK_MIN = 256;
constexpr size_t OW_BLOCK_SMALL = 64 * 1024;
constexpr size_t OW_BLOCK_MAX = 32 << 20; /* the largest that is cached */

/* A block of at least `*size` bytes, whose real size is stored there; or NULL. */
void *ow_block_alloc(size_t *size);

/* Whether ow_block_alloc would reuse a block, and so need no more memory. */
bool ow_block_is_cached(size_t size);

/* Grows a block that is too large to cache or, if `block` is NULL, allocates exactly `new_size`
 * bytes. NULL on failure. */
void *ow_block_resize(void *block, size_t size, size_t new_size);

/* Frees a block of any size, and never caches it. */
void ow_block_free(void *block, size_t size);

/* Returns `block` to this thread's cache, or frees it. `size` is the block's real size. */
void ow_block_release(void *block, size_t size);

/* Enables this thread's block cache, or disables and empties it. */
void ow_blocks_enable_cache(bool enabled);

/* Frees a batch of the blocks that were not needed since the last call. True if more of them are
 * left. Adds to `*freed` the bytes of all cached blocks that have been freed since that call. */
bool ow_blocks_trim_cache(size_t *freed);
void ow_blocks_clear_cache(void);

/* The bytes in all the process's blocks, in use or cached. Allocating a block over OW_BLOCK_SMALL
 * fails if it would exceed the limit. Smaller blocks are exempt, so that an error response can
 * still be sent. */
size_t ow_blocks_get_allocated_bytes(void);
size_t ow_blocks_get_limit(void);
void ow_blocks_set_limit(size_t bytes);

/* Whether `extra` more bytes are within the limit. Empties this thread's cache if necessary. */
bool ow_blocks_ensure_available(size_t extra);
