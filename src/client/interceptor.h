/* Interceptors: an upstream's steps between a call and its dispatch. One is given the call's
 * dispatch before that has started, and does one of three things:
 *
 * - It changes the request: it points `request` at a copy, and passes the dispatch on.
 * - It ends the dispatch itself, through its `events`.
 * - It sets `cancel`, keeps its state in the unused `attempt.state`, and passes on dispatches of
 * its own. */
#pragma once

#include "client/upstream/dispatch.h"

typedef struct ow_interceptor {
    struct ow_interceptor *next;
    void (*intercept)(const struct ow_interceptor *self, ow_dispatch *dispatch);
} ow_interceptor;

/* Passes a dispatch to `next`, or starts it if that is NULL. */
static inline void ow_interceptor_forward(const ow_interceptor *next, ow_dispatch *dispatch) {
    if (next)
        next->intercept(next, dispatch);
    else
        ow_dispatch_start(dispatch);
}

/* authorization.c: adds this Authorization header to each request that has none. NULL for lack of
 * memory. */
ow_interceptor *ow_authorization_interceptor_new(ow_arena *arena, ow_str value);

/* hedge.c: sends a slow, safe request a second time. It must be the last interceptor. NULL for lack
 * of memory. */
ow_interceptor *ow_hedge_interceptor_new(ow_arena *arena, size_t loop_count);
