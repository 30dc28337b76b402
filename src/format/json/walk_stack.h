/* An explicit stack of the containers that a tree walk is inside. Walks use it instead of
 * recursing, so that they take the same few bytes of a task's stack at any depth. */
#pragma once

#include "format/json/tree.h"

typedef struct ow_json_walk_frame {
    const ow_json *origin; /* what `container` is a copy of, or else the container itself */
    ow_json_container *container;
    uint32_t next; /* the slot to visit */
} ow_json_walk_frame;

typedef struct ow_json_walk_stack {
    ow_json_walk_frame *frames; /* `inline_frames`, or a block of OW_JSON_MAX_DEPTH frames */
    size_t depth;
    size_t block_size; /* 0 while there is no block */
    ow_json_walk_frame inline_frames[8];
} ow_json_walk_stack;

bool ow_json_walk_stack_grow(ow_json_walk_stack *stack);
void ow_json_walk_stack_free(ow_json_walk_stack *stack);

static inline void ow_json_walk_stack_init(ow_json_walk_stack *stack) {
    stack->frames = stack->inline_frames;
    stack->depth = stack->block_size = 0;
}

/* The innermost container's frame. Valid until the next push. */
static inline ow_json_walk_frame *ow_json_walk_stack_peek(ow_json_walk_stack *stack) {
    return &stack->frames[stack->depth - 1];
}

/* Brent's algorithm: a walk in a cycle soon revisits the container that it entered at the latest
 * depth that is a power of two. The depth limit alone would allow 512 iterations of the cycle. */
static inline bool ow_json_walk_stack_has_cycle(const ow_json_walk_stack *stack,
                                                const ow_json *origin) {
    if (!stack->depth)
        return false;
    size_t checkpoint = (size_t)1 << (63 - __builtin_clzl(stack->depth));
    return stack->frames[checkpoint - 1].origin == origin;
}

/* Returns OW_OK, OW_NO_MEMORY, or OW_MISUSE for a cycle or a depth over OW_JSON_MAX_DEPTH. */
static inline ow_status ow_json_walk_stack_push(ow_json_walk_stack *stack, const ow_json *container,
                                                const ow_json *origin) {
    if (stack->depth == OW_JSON_MAX_DEPTH || ow_json_walk_stack_has_cycle(stack, origin))
        return OW_MISUSE;
    if (stack->depth == OW_ARRAY_SIZE(stack->inline_frames) && !ow_json_walk_stack_grow(stack))
        return OW_NO_MEMORY;
    stack->frames[stack->depth++] =
        (ow_json_walk_frame){origin, ow_json_as_container(container), 0};
    return OW_OK;
}
