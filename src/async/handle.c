/* The table of handles. Generations are never reused, so the table can be freed when it empties. */
#include "async/handle.h"

#include <pthread.h>
#include <stdlib.h>

enum { INITIAL_TABLE_SIZE = 256 };

typedef struct {
    uint64_t generation; /* 0 while free */
    const void *kind;
    union {
        void *object;
        uint32_t next_free;
    };
} slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_generation;
static struct table {
    slot *slots;
    uint32_t size, used;
    uint32_t first_free; /* `size` when there is none */
} table;

void ow_handles_lock(void) {
    pthread_mutex_lock(&lock);
}

void ow_handles_unlock(void) {
    pthread_mutex_unlock(&lock);
}

static bool grow_table(void) {
    uint32_t size = table.size ? table.size * 2 : INITIAL_TABLE_SIZE;
    slot *slots = size ? realloc(table.slots, size * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = table.size; i < size; i++)
        slots[i] = (slot){.next_free = i + 1};
    table.slots = slots;
    table.size = size;
    return true;
}

bool ow_handle_register(ow_handle *handle, const void *kind, void *object) {
    ow_handles_lock();
    bool has_free_slot = table.used < table.size || grow_table();
    if (has_free_slot) {
        *handle = (ow_handle){.generation = ++last_generation, .slot = table.first_free};
        table.first_free = table.slots[handle->slot].next_free;
        table.slots[handle->slot] = (slot){handle->generation, kind, {object}};
        table.used++;
    }
    ow_handles_unlock();
    return has_free_slot;
}

void *ow_handle_find(ow_handle handle, const void *kind) {
    if (handle.slot >= table.size)
        return NULL;
    const slot *found = &table.slots[handle.slot];
    return found->generation == handle.generation && found->kind == kind ? found->object : NULL;
}

void *ow_handle_unregister(ow_handle handle, const void *kind) {
    void *object = ow_handle_find(handle, kind);
    if (!object)
        return NULL;
    table.slots[handle.slot] = (slot){.next_free = table.first_free};
    table.first_free = handle.slot;
    if (--table.used == 0 && table.size > INITIAL_TABLE_SIZE) {
        free(table.slots);
        table = (struct table){0};
    }
    return object;
}
