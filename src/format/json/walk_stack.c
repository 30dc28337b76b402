/* Allocates the frames of a walk stack that has outgrown `inline_frames`. */
#include "format/json/walk_stack.h"

#include "base/memory/block.h"

bool ow_json_walk_stack_grow(ow_json_walk_stack *stack) {
    if (stack->block_size)
        return true;
    size_t size = OW_JSON_MAX_DEPTH * sizeof *stack->frames;
    ow_json_walk_frame *frames = ow_block_alloc(&size);
    if (!frames)
        return false;
    stack->frames = memcpy(frames, stack->inline_frames, sizeof stack->inline_frames);
    stack->block_size = size;
    return true;
}

void ow_json_walk_stack_free(ow_json_walk_stack *stack) {
    if (stack->block_size)
        ow_block_release(stack->frames, stack->block_size);
}
