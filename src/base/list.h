/* An intrusive circular list. One type is both the head and the link. A link that is in no list
 * is all zeros, so zeroed structs need no set-up; a head needs ow_list_init. */
#pragma once

#include "base/common.h"

typedef struct ow_list {
    struct ow_list *next, *prev;
} ow_list;

/* The body must not unlink `link`. */
#define OW_LIST_FOR_EACH(link, head)                                                               \
    for (ow_list *link = (head)->next; (link) != (head); (link) = (link)->next)

static inline void ow_list_init(ow_list *head) {
    head->next = head->prev = head;
}

static inline bool ow_list_is_empty(const ow_list *head) {
    return head->next == head;
}

static inline bool ow_list_is_linked(const ow_list *link) {
    return link->next != NULL;
}

static inline void ow_list_push_back(ow_list *head, ow_list *link) {
    link->next = head;
    link->prev = head->prev;
    head->prev->next = link;
    head->prev = link;
}

static inline void ow_list_push_front(ow_list *head, ow_list *link) {
    ow_list_push_back(head->next, link);
}

/* A no-op for a link that is in no list. */
static inline void ow_list_remove(ow_list *link) {
    if (!link->next)
        return;
    link->next->prev = link->prev;
    link->prev->next = link->next;
    link->next = link->prev = NULL;
}

/* Unlinks and returns the first link, or NULL. */
static inline ow_list *ow_list_pop_front(ow_list *head) {
    ow_list *link = head->next;
    if (link == head)
        return NULL;
    head->next = link->next;
    link->next->prev = head;
    link->next = link->prev = NULL;
    return link;
}

/* Moves every link of `from` to the back of `to`. */
static inline void ow_list_splice_back(ow_list *to, ow_list *from) {
    if (ow_list_is_empty(from))
        return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    ow_list_init(from);
}
