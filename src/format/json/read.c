/* Builds a tree from tokens. The scan has counted what each container holds, so every value is
 * allocated once, at its final size. */
#include "base/utf8.h"
#include "format/json/escape.h"
#include "format/json/number.h"
#include "format/json/scan.h"
#include "format/json/walk_stack.h"

typedef struct reader {
    ow_arena *arena;
    ow_str text;
    size_t backslash; /* no string from the latest one up to this offset holds an escape */
    ow_json_error *error;
    ow_json_walk_stack stack;
} reader;

static ow_status set_error(reader *r, const char *reason, size_t offset) {
    *r->error = (ow_json_error){reason, offset};
    return OW_BAD_INPUT;
}

static size_t find_backslash(ow_str text, size_t from) {
    const char *found = memchr(text.data + from, '\\', text.len - from);
    return found ? (size_t)(found - text.data) : text.len;
}

static ow_status read_string(reader *r, ow_json_token token, ow_json **slot) {
    size_t start = token.offset + 1, len = token.size - 2;
    ow_json *string =
        ow_json_new_text(r->arena, OW_JSON_STRING, (ow_str){r->text.data + start, len});
    if (!string)
        return OW_NO_MEMORY;
    *slot = string;
    if (r->backslash >= start + len)
        return OW_OK;

    r->backslash = find_backslash(r->text, start + len);
    if (!ow_json_unescape((char *)(string + 1), &len))
        return set_error(r, "a string contains an invalid escape", start + len);
    string->size = (uint32_t)len;
    return OW_OK;
}

static ow_status read_literal(reader *r, ow_json_token token, ow_json **slot) {
    ow_str literal = {r->text.data + token.offset, token.size};
    if (ow_json_is_number(literal)) {
        *slot = ow_json_new_text(r->arena, OW_JSON_NUMBER, literal);
        return *slot ? OW_OK : OW_NO_MEMORY;
    }
    if (ow_str_equal(literal, OW_STR("true")))
        *slot = ow_json_bool(true);
    else if (ow_str_equal(literal, OW_STR("false")))
        *slot = ow_json_bool(false);
    else if (ow_str_equal(literal, OW_STR("null")))
        *slot = NULL;
    else
        return set_error(r, "a value without quotes must be a number, true, false or null",
                         token.offset);
    return OW_OK;
}

static ow_status open_container(reader *r, ow_json_type type, size_t size, ow_json **slot) {
    ow_json_container *container = ow_json_new_container(r->arena, type, size);
    if (!container)
        return OW_NO_MEMORY;
    container->head.may_have_duplicate_keys = type == OW_JSON_OBJECT;
    *slot = &container->head;
    return ow_json_walk_stack_push(&r->stack, *slot, *slot);
}

static ow_status read_token(reader *r, ow_json_token token, ow_json **slot) {
    switch (r->text.data[token.offset]) {
    case '"':
        return read_string(r, token, slot);
    case '[':
        return open_container(r, OW_JSON_ARRAY, token.size, slot);
    case '{':
        return open_container(r, OW_JSON_OBJECT, token.size, slot);
    default:
        return read_literal(r, token, slot);
    }
}

/* Pops the containers that are full, and returns the slot for the next token; or NULL once the tree
 * is complete. */
static ow_json **find_next_slot(ow_json_walk_stack *stack) {
    for (; stack->depth; stack->depth--) {
        ow_json_container *container = ow_json_walk_stack_peek(stack)->container;
        if (container->head.size < container->capacity)
            return &container->slots[container->head.size++];
        ow_json_build_index(container);
    }
    return NULL;
}

static ow_status build_tree(ow_arena *arena, ow_str text, const ow_json_token *token,
                            ow_json **root, ow_json_error *error) {
    reader r;
    r.arena = arena;
    r.text = text;
    r.backslash = find_backslash(text, 0);
    r.error = error;
    ow_json_walk_stack_init(&r.stack);

    ow_status status = OW_OK;
    for (ow_json **slot = root; slot; slot = find_next_slot(&r.stack)) {
        status = read_token(&r, *token++, slot);
        if (status != OW_OK)
            break;
    }
    ow_json_walk_stack_free(&r.stack);
    return status;
}

ow_status ow_json_read(ow_arena *arena, ow_str text, ow_json **value, ow_json_error *error) {
    size_t skipped = ow_utf8_get_bom_length(text);
    if (skipped)
        text = ow_str_skip(text, skipped);

    ow_buf tokens = {0};
    ow_status status = ow_json_scan(text, &tokens, error);
    if (status == OW_OK)
        status = build_tree(arena, text, (const void *)tokens.data, value, error);
    ow_buf_free(&tokens);
    if (status == OW_OK)
        return OW_OK;

    *value = NULL;
    if (status != OW_BAD_INPUT)
        *error = (ow_json_error){ow_status_message(status), SIZE_MAX};
    else if (error->offset != SIZE_MAX)
        error->offset += skipped;
    return status;
}
