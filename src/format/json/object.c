/* Finding and setting an object's members.
 *
 * A small object is scanned. A large one has an index, an open hash table whose buckets hold the
 * slot number of a key's latest value; 0, which is a key's slot, marks an empty bucket. There are
 * no more slots than buckets, and the bits above a slot number hold those of the key's hash, so
 * that probing past another key's bucket rarely needs a key comparison. Writers maintain the index,
 * since readers must not modify the object. */
#include "format/hash.h"
#include "format/json/tree.h"

static uint32_t *get_index(const ow_json_container *object) {
    return (uint32_t *)(object->slots + object->capacity);
}

/* The bucket that holds `key`, or the empty one where it belongs. */
static uint32_t *find_bucket(const ow_json_container *object, ow_str key, uint32_t hash) {
    uint32_t *index = get_index(object), mask = object->bucket_count - 1, at = hash & mask;
    while (index[at] &&
           ((index[at] ^ hash) > mask || !ow_json_has_key(object, index[at] & mask, key)))
        at = (at + 1) & mask;
    return &index[at];
}

static uint32_t hash_key(ow_str key) {
    return (uint32_t)ow_hash(key);
}

static void index_member(ow_json_container *object, uint32_t value_slot, uint32_t hash) {
    *find_bucket(object, ow_json_get_key(object, value_slot), hash) =
        (hash & ~(object->bucket_count - 1)) | value_slot;
}

/* Prefetches buckets in batches, so that the cache misses of a large index overlap. */
void ow_json_build_index(ow_json_container *object) {
    enum { BATCH_SIZE = 32 };
    if (!object->bucket_count)
        return;
    memset(get_index(object), 0, object->bucket_count * sizeof(uint32_t));
    for (uint32_t first = 1; first < object->head.size; first += 2 * BATCH_SIZE) {
        uint32_t hashes[BATCH_SIZE],
            count = OW_MIN(BATCH_SIZE, (object->head.size - first + 1) / 2);
        for (uint32_t i = 0; i < count; i++) {
            hashes[i] = hash_key(ow_json_get_key(object, first + 2 * i));
            __builtin_prefetch(&get_index(object)[hashes[i] & (object->bucket_count - 1)]);
        }
        for (uint32_t i = 0; i < count; i++)
            index_member(object, first + 2 * i, hashes[i]);
    }
}

ow_json **ow_json_find_indexed(const ow_json_container *object, ow_str key) {
    uint32_t slot = *find_bucket(object, key, hash_key(key)) & (object->bucket_count - 1);
    return slot ? &object->slots[slot] : NULL;
}

static inline void add_member(ow_json_container *object, ow_json *key, ow_json *value) {
    object->slots[object->head.size++] = key;
    object->slots[object->head.size++] = value;
    if (object->bucket_count)
        index_member(object, object->head.size - 1, hash_key(ow_json_get_text(key)));
}

/* Leaves each key once, at its first position and with its last value, as JavaScript would have. */
OW_COLD static void merge_duplicate_keys(ow_json_container *object) {
    uint32_t size = object->head.size;
    object->head.size = 0;
    object->head.may_have_duplicate_keys = false;
    ow_json_build_index(object);
    for (uint32_t at = 0; at < size; at += 2) {
        ow_json **slot = ow_json_find(object, ow_json_get_text(object->slots[at]));
        if (slot)
            *slot = object->slots[at + 1];
        else
            add_member(object, object->slots[at], object->slots[at + 1]);
    }
}

bool ow_json_put(ow_json_container *object, ow_str key, ow_json *value) {
    ow_json **slot = ow_json_find(object, key);
    if (slot) {
        *slot = value;
        /* The old value must not survive in an earlier member: some readers take the first. */
        if (object->head.may_have_duplicate_keys)
            merge_duplicate_keys(object);
        return true;
    }
    ow_json *name = ow_json_new_text(ow_json_get_arena(&object->head), OW_JSON_STRING, key);
    if (!name || !ow_json_reserve_slot(object))
        return false;
    add_member(object, name, value);
    return true;
}
