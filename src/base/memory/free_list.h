/* An intrusive free list with a low-water mark, so that objects left over from a burst can be freed
 * while those that a steady load reuses stay cached. */
#pragma once

#include "base/common.h"

typedef struct ow_free_node {
    struct ow_free_node *next;
} ow_free_node;

typedef struct ow_free_list {
    ow_free_node *top;
    size_t count;
    size_t min_count; /* the lowest `count` since ow_free_list_take_min_count */
} ow_free_list;

static inline void ow_free_list_push(ow_free_list *list, void *object) {
    ow_free_node *node = (ow_free_node *)object;
    node->next = list->top;
    list->top = node;
    list->count++;
}

static inline void *ow_free_list_pop(ow_free_list *list) {
    ow_free_node *node = list->top;
    if (!node)
        return NULL;
    list->top = node->next;
    if (--list->count < list->min_count)
        list->min_count = list->count;
    return node;
}

/* Returns and resets the low-water mark: the number of objects unused since the last call. */
static inline size_t ow_free_list_take_min_count(ow_free_list *list) {
    size_t count = list->min_count;
    list->min_count = list->count;
    return count;
}
