/* A growing byte buffer. A zeroed one is empty and holds no memory.
 *
 * Once an append fails for lack of memory, `failed` stays set and the content is not to be used,
 * so a run of appends needs one check at its end. */
#pragma once

#include "base/memory/arena.h"
#include "base/str.h"

#include <stdarg.h>

typedef struct ow_buf {
    char *data;
    size_t len, cap;
    bool failed;
    bool borrowed; /* `data` is the caller's */
} ow_buf;

/* An empty buffer that uses `array` until it outgrows it, and so takes no memory for short text. */
#define OW_BUF_FROM_ARRAY(array) ((ow_buf){.data = (array), .cap = sizeof(array), .borrowed = true})

/* A writable memory range. */
typedef struct ow_mutable_span {
    char *data;
    size_t size;
} ow_mutable_span;

/* ow_buf_grow at least doubles the capacity, and ow_buf_grow_to raises it to `cap`. Both return the
 * end of the content, or NULL. */
char *ow_buf_grow(ow_buf *buf, size_t extra);
char *ow_buf_grow_to(ow_buf *buf, size_t cap);

/* Reserves `extra` bytes and returns the end of the content, or NULL. The caller adds the number of
 * bytes that it writes to `len`. */
static inline char *ow_buf_reserve(ow_buf *buf, size_t extra) {
    return buf->cap - buf->len > extra ? buf->data + buf->len : ow_buf_grow(buf, extra);
}

static inline void ow_buf_add(ow_buf *buf, ow_str bytes) {
    char *end = ow_buf_reserve(buf, bytes.len);
    if (end && bytes.len) {
        memcpy(end, bytes.data, bytes.len);
        buf->len += bytes.len;
    }
}

static inline void ow_buf_add_char(ow_buf *buf, char c) {
    ow_buf_add(buf, (ow_str){&c, 1});
}

static inline ow_str ow_buf_as_str(const ow_buf *buf) {
    return (ow_str){buf->data, buf->len};
}

void ow_buf_add_uint(ow_buf *buf, uint64_t number);
void ow_buf_add_int(ow_buf *buf, int64_t number);

/* 16 hexadecimal digits. */
void ow_buf_add_hex(ow_buf *buf, uint64_t number);

/* The shortest text that reads back as `number`, with a `.` whatever the locale. */
void ow_buf_add_double(ow_buf *buf, double number);

/* Text as it is, a number in decimal, a bool as `true` or `false`. */
void ow_buf_add_value(ow_buf *buf, ow_value value);

/* A NUL follows the content, unless the buffer has failed. */
OW_PRINTF(2, 3) void ow_buf_printf(ow_buf *buf, const char *format, ...);
OW_PRINTF(2, 0) void ow_buf_vprintf(ow_buf *buf, const char *format, va_list values);

/* Moves the content to `arena`, with a NUL after it, and frees the buffer. Large content is
 * transferred without a copy. `data` is NULL if this or any append failed. */
ow_str ow_buf_finish(ow_buf *buf, ow_arena *arena);

/* Leaves the buffer zeroed. */
void ow_buf_free(ow_buf *buf);
