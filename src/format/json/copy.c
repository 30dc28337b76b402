/* Deep copies. A container's copy starts with the original's slots, and the walk then replaces what
 * each of them holds. */
#include "format/json/walk_stack.h"

static ow_json *copy_container(ow_arena *arena, const ow_json *original) {
    ow_json_container *copy = ow_json_new_container(arena, original->type, original->size);
    if (!copy)
        return NULL;
    memcpy(copy->slots, ow_json_as_container(original)->slots, original->size * sizeof(ow_json *));
    copy->head.size = original->size;
    copy->head.may_have_duplicate_keys = original->may_have_duplicate_keys;
    ow_json_build_index(copy);
    return &copy->head;
}

static ow_status copy_slot(ow_arena *arena, ow_json_walk_stack *stack, ow_json **slot) {
    const ow_json *original = *slot;
    if (!original || !original->arena)
        return OW_OK;
    if (!ow_json_is_container(original)) {
        *slot = ow_json_new_text(arena, original->type, ow_json_get_text(original));
        if (!*slot)
            return OW_NO_MEMORY;
        (*slot)->is_bytes = original->is_bytes;
        return OW_OK;
    }
    *slot = copy_container(arena, original);
    return *slot ? ow_json_walk_stack_push(stack, *slot, original) : OW_NO_MEMORY;
}

ow_status ow_json_deep_copy(ow_arena *arena, ow_json **value) {
    ow_json_walk_stack stack;
    ow_json_walk_stack_init(&stack);
    ow_status status = copy_slot(arena, &stack, value);
    while (status == OW_OK && stack.depth) {
        ow_json_walk_frame *frame = ow_json_walk_stack_peek(&stack);
        if (frame->next < frame->container->head.size)
            status = copy_slot(arena, &stack, &frame->container->slots[frame->next++]);
        else
            stack.depth--;
    }
    ow_json_walk_stack_free(&stack);
    return status;
}
