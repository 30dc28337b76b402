/* The pairing heap of timers. */
#include "async/timer.h"

static void add_child(ow_timer *parent, ow_timer *child) {
    child->next = parent->child;
    child->prev = parent;
    if (child->next)
        child->next->prev = child;
    parent->child = child;
}

/* Joins two heaps. The result's `next` and `prev` are the caller's to set. */
static ow_timer *meld_heaps(ow_timer *a, ow_timer *b) {
    if (!a || !b)
        return a ? a : b;
    if (b->key < a->key) {
        add_child(b, a);
        return b;
    }
    add_child(a, b);
    return a;
}

/* Joins a list of siblings: in pairs from the front, then the pairs from the back. */
static ow_timer *meld_siblings(ow_timer *sibling) {
    ow_timer *pairs = NULL, *heap = NULL;
    while (sibling) {
        ow_timer *a = sibling, *b = a->next;
        sibling = b ? b->next : NULL;
        a = meld_heaps(a, b);
        a->next = pairs;
        pairs = a;
    }
    while (pairs) {
        ow_timer *pair = pairs;
        pairs = pair->next;
        heap = meld_heaps(heap, pair);
    }
    return heap;
}

void ow_timer_stop(ow_timer *timer) {
    if (!timer->prev)
        return;
    /* Its children are no earlier than its parent, so their heap can replace it. */
    ow_timer *replacement = meld_siblings(timer->child);
    if (replacement) {
        replacement->next = timer->next;
        if (replacement->next)
            replacement->next->prev = replacement;
    } else {
        replacement = timer->next;
    }
    if (replacement)
        replacement->prev = timer->prev;
    if (timer->prev->child == timer)
        timer->prev->child = replacement;
    else
        timer->prev->next = replacement;
    timer->child = timer->next = timer->prev = NULL;
}

void ow_timer_start(ow_timer_heap *timers, ow_timer *timer, ow_time deadline,
                    void (*on_expired)(ow_timer *)) {
    timer->deadline = deadline;
    timer->on_expired = on_expired;
    if (timer->prev && timer->key <= deadline)
        return;
    ow_timer_stop(timer);
    if (deadline == OW_NEVER)
        return;
    timer->key = deadline;
    ow_timer *top = meld_heaps(timers->sentinel.child, timer);
    timers->sentinel.child = NULL;
    add_child(&timers->sentinel, top);
}

void ow_timer_heap_run_expired(ow_timer_heap *timers, ow_time now) {
    while (ow_timer_heap_get_next_deadline(timers) <= now) {
        ow_timer *timer = timers->sentinel.child;
        ow_timer_stop(timer);
        if (timer->deadline == timer->key)
            timer->on_expired(timer);
        else
            ow_timer_start(timers, timer, timer->deadline, timer->on_expired);
    }
}
