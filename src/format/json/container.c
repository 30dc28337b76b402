/* The memory of arrays and objects. A full slot array doubles, and the old array stays in the
 * arena. */
#include "format/json/tree.h"

enum {
    MAX_UNINDEXED_SLOTS = 64, /* up to 32 members, comparing keys is quicker than hashing them */
    MAX_SLOTS = 1 << 30,
};

/* A power of two, and at least twice the members, so that an index is never over half full. */
static uint32_t get_bucket_count(ow_json_type type, size_t capacity) {
    if (type != OW_JSON_OBJECT || capacity <= MAX_UNINDEXED_SLOTS)
        return 0;
    return 2U << (31 - __builtin_clz((uint32_t)capacity - 1));
}

static size_t get_allocation_size(size_t capacity, uint32_t bucket_count) {
    return capacity * sizeof(ow_json *) + bucket_count * sizeof(uint32_t);
}

ow_json_container *ow_json_new_container(ow_arena *arena, ow_json_type type, size_t capacity) {
    if (capacity > MAX_SLOTS)
        return NULL;
    uint32_t bucket_count = get_bucket_count(type, capacity);
    ow_json_container *container =
        ow_arena_alloc(arena, sizeof *container + get_allocation_size(capacity, bucket_count));
    if (!container)
        return NULL;
    *container = (ow_json_container){.head = {.arena = arena, .type = (uint8_t)type},
                                     .slots = (ow_json **)(container + 1),
                                     .capacity = (uint32_t)capacity,
                                     .bucket_count = bucket_count};
    return container;
}

bool ow_json_grow(ow_json_container *container) {
    size_t size = container->head.size;
    size_t capacity = OW_MAX(2 * size, OW_JSON_INITIAL_SLOTS);
    if (capacity > MAX_SLOTS)
        return false;
    uint32_t bucket_count = get_bucket_count(container->head.type, capacity);
    ow_json **slots = ow_arena_alloc(ow_json_get_arena(&container->head),
                                     get_allocation_size(capacity, bucket_count));
    if (!slots)
        return false;
    container->slots = memcpy(slots, container->slots, size * sizeof(ow_json *));
    container->capacity = (uint32_t)capacity;
    container->bucket_count = bucket_count;
    ow_json_build_index(container);
    return true;
}
