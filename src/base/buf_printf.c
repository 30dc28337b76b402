/* printf into a buffer. The set-up of vsnprintf costs more than most formats take to write, so a
 * simple format (only plain strings and integers) is written here, and any other by vsnprintf. */
#include "base/buf.h"

#include <stdio.h>

static_assert(sizeof(size_t) == sizeof(long), "%zu is read as %lu");

/* A negative `max_length` means no limit. */
static bool add_string(ow_buf *buf, const char *text, int max_length) {
    if (text)
        ow_buf_add(
            buf, (ow_str){text, max_length < 0 ? strlen(text) : strnlen(text, (size_t)max_length)});
    return text != NULL;
}

/* Writes the conversion that follows a %, and returns where it ends; or NULL if it is not
 * simple. */
static const char *add_conversion(ow_buf *buf, const char *at, va_list *values) {
    if (at[0] == '.' && at[1] == '*' && at[2] == 's') {
        int max_length = va_arg(*values, int);
        return add_string(buf, va_arg(*values, const char *), max_length) ? at + 3 : NULL;
    }
    if (*at == 's')
        return add_string(buf, va_arg(*values, const char *), -1) ? at + 1 : NULL;
    bool is_long = *at == 'l' || *at == 'z';
    at += is_long;
    if (*at == 'd')
        ow_buf_add_int(buf, is_long ? va_arg(*values, long) : va_arg(*values, int));
    else if (*at == 'u')
        ow_buf_add_uint(buf, is_long ? va_arg(*values, unsigned long) : va_arg(*values, unsigned));
    else
        return NULL;
    return at + 1;
}

/* False if `format` is not simple, in which case part of it may have been written. */
static bool add_simple_format(ow_buf *buf, const char *format, va_list *values) {
    while (format) {
        const char *percent = strchrnul(format, '%');
        ow_buf_add(buf, (ow_str){format, (size_t)(percent - format)});
        if (!*percent)
            return true;
        format = add_conversion(buf, percent + 1, values);
    }
    return false;
}

OW_PRINTF(2, 0) static void add_with_vsnprintf(ow_buf *buf, const char *format, va_list values) {
    size_t needed = 0;
    for (char *end; (end = ow_buf_reserve(buf, needed));) {
        va_list values_copy;
        va_copy(values_copy, values);
        int count = vsnprintf(end, buf->cap - buf->len, format, values_copy);
        va_end(values_copy);
        if (count < 0) {
            buf->failed = true;
            return;
        }
        needed = (size_t)count;
        if (needed < buf->cap - buf->len) {
            buf->len += needed;
            return;
        }
    }
}

void ow_buf_vprintf(ow_buf *buf, const char *format, va_list values) {
    size_t start = buf->len;
    va_list copy;
    va_copy(copy, values);
    bool is_simple = add_simple_format(buf, format, &copy);
    va_end(copy);
    if (!is_simple) {
        buf->len = start;
        add_with_vsnprintf(buf, format, values);
    } else if (!buf->failed) {
        buf->data[buf->len] = '\0';
    }
}

void ow_buf_printf(ow_buf *buf, const char *format, ...) {
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(buf, format, values);
    va_end(values);
}
