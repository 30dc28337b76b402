/* The memory layout of JSON values.
 *
 * Everything that a container holds is in the container's arena, except the two booleans, which are
 * static. Only containers ever change, and reading changes nothing, so a tree that nobody writes
 * can be read from any number of threads. */
#pragma once

#include "format/json/json.h"

/* A string's or number's bytes follow this, with a NUL after them. */
struct ow_json {
    ow_arena *arena;              /* NULL for a boolean */
    uint32_t size;                /* the bytes of text, the slots in use, or a boolean's value */
    uint8_t type;                 /* an ow_json_type */
    bool may_have_duplicate_keys; /* an object whose keys came from parsed text */
    bool is_bytes;                /* a string of binary data, which is written in base64 */
};

/* An array has one slot for each element. An object has two for each member: its key, which is a
 * string, and then its value. */
typedef struct ow_json_container {
    ow_json head;
    ow_json **slots;
    uint32_t capacity;     /* in slots */
    uint32_t bucket_count; /* the size of the index that follows a large object's slots, or 0 */
} ow_json_container;

static inline ow_arena *ow_json_get_arena(const ow_json *value) {
    return ow_arena_get_owner(value->arena);
}

static inline bool ow_json_is_container(const ow_json *value) {
    return value && value->type >= OW_JSON_ARRAY;
}

static inline ow_json_container *ow_json_as_container(const ow_json *value) {
    return (ow_json_container *)value;
}

static inline ow_str ow_json_get_text(const ow_json *value) {
    return (ow_str){(const char *)(value + 1), value->size};
}

/* Each function below that allocates returns NULL or false for lack of memory. */

static inline ow_json *ow_json_new_text(ow_arena *arena, ow_json_type type, ow_str text) {
    ow_json *value = NULL;
    if (text.len <= UINT32_MAX)
        value = ow_arena_alloc(arena, sizeof *value + text.len + 1);
    if (!value)
        return NULL;
    *value = (ow_json){.arena = arena, .size = (uint32_t)text.len, .type = (uint8_t)type};
    char *bytes = memcpy(value + 1, text.data, text.len);
    bytes[text.len] = '\0';
    return value;
}

/* The initial capacity, when the size is not known. */
enum { OW_JSON_INITIAL_SLOTS = 8 };

/* An empty container with `capacity` slots. */
ow_json_container *ow_json_new_container(ow_arena *arena, ow_json_type type, size_t capacity);

bool ow_json_grow(ow_json_container *container);

/* Ensures capacity for one more element or member. */
static inline bool ow_json_reserve_slot(ow_json_container *container) {
    /* An object's size and capacity are both even. */
    return container->head.size < container->capacity || ow_json_grow(container);
}

/* Builds an object's index, if `bucket_count` is not 0, once its slots have been filled
 * directly. */
void ow_json_build_index(ow_json_container *object);

static inline ow_str ow_json_get_key(const ow_json_container *object, uint32_t value_slot) {
    return ow_json_get_text(object->slots[value_slot - 1]);
}

static inline bool ow_json_has_key(const ow_json_container *object, uint32_t value_slot,
                                   ow_str key) {
    return ow_str_equal(ow_json_get_key(object, value_slot), key);
}

ow_json **ow_json_find_indexed(const ow_json_container *object, ow_str key);

/* The slot of the value of the last member with `key`, or NULL. */
static inline ow_json **ow_json_find(const ow_json_container *object, ow_str key) {
    if (object->bucket_count)
        return ow_json_find_indexed(object, key);
    for (uint32_t end = object->head.size; end; end -= 2)
        if (ow_json_has_key(object, end - 1, key))
            return &object->slots[end - 1];
    return NULL;
}

/* Sets a member to `value`, which the object's arena must own. */
bool ow_json_put(ow_json_container *object, ow_str key, ow_json *value);

/* Replaces `*value` with a deep copy in `arena`. Fails as ow_json_append does. */
ow_status ow_json_deep_copy(ow_arena *arena, ow_json **value);
