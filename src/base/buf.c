/* Growable buffers. Capacity always exceeds the reserved size by a byte, for a final NUL. */
#include "base/buf.h"

#include "base/memory/block.h"

enum { INITIAL_CAPACITY = 512, COPY_LIMIT = 4096 };

static void release_memory(const ow_buf *buf) {
    if (buf->data && !buf->borrowed)
        ow_block_release(buf->data, buf->cap);
}

char *ow_buf_grow_to(ow_buf *buf, size_t cap) {
    char *data = NULL;
    if (!buf->failed && cap < PTRDIFF_MAX) {
        if (buf->cap > OW_BLOCK_MAX && !buf->borrowed) {
            data = ow_block_resize(buf->data, buf->cap, cap);
        } else if ((data = ow_block_alloc(&cap)) && buf->data) {
            memcpy(data, buf->data, buf->len);
            release_memory(buf);
        }
    }
    if (!data) {
        buf->failed = true;
        return NULL;
    }
    buf->data = data;
    buf->cap = cap;
    buf->borrowed = false;
    return data + buf->len;
}

[[gnu::noinline]] char *ow_buf_grow(ow_buf *buf, size_t extra) {
    size_t needed = extra < PTRDIFF_MAX / 2 ? buf->len + extra + 1 : SIZE_MAX;
    return ow_buf_grow_to(buf, OW_MAX(needed, buf->cap ? buf->cap * 2 : INITIAL_CAPACITY));
}

void ow_buf_add_uint(ow_buf *buf, uint64_t number) {
    size_t count = ow_decimal_count_digits(number);
    char *digits = ow_buf_reserve(buf, count);
    if (!digits)
        return;
    buf->len += count;
    ow_decimal_write_digits(digits, count, number);
}

void ow_buf_add_int(ow_buf *buf, int64_t number) {
    if (number < 0)
        ow_buf_add_char(buf, '-');
    ow_buf_add_uint(buf, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void ow_buf_add_hex(ow_buf *buf, uint64_t number) {
    char digits[16];
    ow_hex_write(digits, number);
    ow_buf_add(buf, (ow_str){digits, sizeof digits});
}

void ow_buf_add_value(ow_buf *buf, ow_value value) {
    switch (value.type) {
    case OW_VALUE_TEXT:
        ow_buf_add(buf, value.as.text);
        break;
    case OW_VALUE_INT:
        ow_buf_add_int(buf, value.as.integer);
        break;
    case OW_VALUE_UINT:
        ow_buf_add_uint(buf, value.as.natural);
        break;
    case OW_VALUE_DOUBLE:
        ow_buf_add_double(buf, value.as.real);
        break;
    case OW_VALUE_BOOL:
        ow_buf_add(buf, value.as.truth ? OW_STR("true") : OW_STR("false"));
        break;
    }
}

ow_str ow_buf_finish(ow_buf *buf, ow_arena *arena) {
    ow_str text = {NULL, 0};
    if (!buf->failed && (buf->len < COPY_LIMIT || buf->borrowed)) {
        text.data = ow_arena_copy(arena, ow_buf_as_str(buf));
    } else if (!buf->failed && ow_arena_adopt(arena, buf->data, buf->cap)) {
        buf->data[buf->len] = '\0';
        text.data = buf->data;
        buf->data = NULL;
    }
    text.len = text.data ? buf->len : 0;
    ow_buf_free(buf);
    return text;
}

void ow_buf_free(ow_buf *buf) {
    release_memory(buf);
    *buf = (ow_buf){0};
}
