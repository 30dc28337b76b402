/* Serializes a tree as compact JSON text. */
#include "base/quote.h"
#include "format/base64.h"
#include "format/json/walk_stack.h"

[[gnu::noinline]] static void add_quoted_base64(ow_buf *out, ow_str bytes) {
    ow_buf_add_char(out, '"');
    ow_buf_add_base64(out, bytes);
    ow_buf_add_char(out, '"');
}

/* Writes all of a scalar, or the start of a container. */
static ow_status begin_value(ow_buf *out, ow_json_walk_stack *stack, const ow_json *value) {
    switch (value ? (ow_json_type)value->type : OW_JSON_NULL) {
    case OW_JSON_NULL:
        ow_buf_add(out, OW_STR("null"));
        break;
    case OW_JSON_BOOL:
        ow_buf_add(out, value->size ? OW_STR("true") : OW_STR("false"));
        break;
    case OW_JSON_NUMBER:
        ow_buf_add(out, ow_json_get_text(value));
        break;
    case OW_JSON_STRING:
        if (value->is_bytes)
            add_quoted_base64(out, ow_json_get_text(value));
        else
            ow_buf_add_quoted(out, ow_json_get_text(value));
        break;
    case OW_JSON_ARRAY:
    case OW_JSON_OBJECT:
        ow_buf_add_char(out, value->type == OW_JSON_ARRAY ? '[' : '{');
        return ow_json_walk_stack_push(stack, value, value);
    }
    return OW_OK;
}

/* Closes the containers that are finished, writes what precedes the next value, and returns that
 * value's slot; or NULL at the end of the tree. */
static ow_json *const *advance_to_next_slot(ow_buf *out, ow_json_walk_stack *stack) {
    for (; stack->depth; stack->depth--) {
        ow_json_walk_frame *frame = ow_json_walk_stack_peek(stack);
        const ow_json_container *container = frame->container;
        bool is_object = container->head.type == OW_JSON_OBJECT;
        if (frame->next == container->head.size) {
            ow_buf_add_char(out, is_object ? '}' : ']');
            continue;
        }
        if (frame->next)
            ow_buf_add_char(out, ',');
        if (is_object) {
            ow_buf_add_quoted(out, ow_json_get_text(container->slots[frame->next++]));
            ow_buf_add_char(out, ':');
        }
        return &container->slots[frame->next++];
    }
    return NULL;
}

static ow_status write_tree(ow_buf *out, ow_json_walk_stack *stack, const ow_json *value) {
    for (;;) {
        OW_TRY(begin_value(out, stack, value));
        ow_json *const *slot = advance_to_next_slot(out, stack);
        if (out->failed)
            return OW_NO_MEMORY;
        if (!slot)
            return OW_OK;
        value = *slot;
    }
}

OW_FLATTEN ow_status ow_json_append(ow_buf *out, const ow_json *value) {
    ow_json_walk_stack stack;
    ow_json_walk_stack_init(&stack);
    ow_status status = write_tree(out, &stack, value);
    ow_json_walk_stack_free(&stack);
    return status;
}
