/* Decoding in place, which is safe because no escape is shorter than what it stands for. */
#include "format/json/escape.h"

#include "base/str.h"

enum {
    UNICODE_ESCAPE_LENGTH = 6, /* of \uXXXX */
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    SURROGATE_RANGE = 0x400,
    REPLACEMENT_CHARACTER = 0xFFFD,
};

/* The UTF-16 unit that `text` starts with, or -1. */
static int32_t peek_unit(ow_str text) {
    if (text.len < UNICODE_ESCAPE_LENGTH || text.data[0] != '\\' || text.data[1] != 'u')
        return -1;
    return ow_hex_parse(ow_str_skip(text, 2), 4);
}

static bool is_surrogate(int32_t unit, int32_t range_start) {
    return unit >= range_start && unit < range_start + SURROGATE_RANGE;
}

static int32_t take_unicode(ow_str *rest) {
    int32_t unit = peek_unit(*rest);
    if (unit < 0)
        return -1;
    *rest = ow_str_skip(*rest, UNICODE_ESCAPE_LENGTH);
    if (!is_surrogate(unit, HIGH_SURROGATE))
        return is_surrogate(unit, LOW_SURROGATE) ? REPLACEMENT_CHARACTER : unit;

    int32_t low = peek_unit(*rest);
    if (!is_surrogate(low, LOW_SURROGATE))
        return REPLACEMENT_CHARACTER;
    *rest = ow_str_skip(*rest, UNICODE_ESCAPE_LENGTH);
    return 0x10000 + (unit - HIGH_SURROGATE) * SURROGATE_RANGE + (low - LOW_SURROGATE);
}

/* Consumes the escape that `*rest` starts with and returns its code point; or returns -1. */
static int32_t take_escape(ow_str *rest) {
    static const unsigned char unescaped[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    int32_t code_point = rest->len > 1 ? unescaped[(unsigned char)rest->data[1]] : 0;
    if (!code_point)
        return take_unicode(rest);
    *rest = ow_str_skip(*rest, 2);
    return code_point;
}

static char *put_utf8(char *out, uint32_t code_point) {
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *out++ = (char)(lead[continuation_count] | code_point >> 6 * continuation_count);
    while (continuation_count--)
        *out++ = (char)(0x80 | (code_point >> 6 * continuation_count & 0x3F));
    return out;
}

/* Moves the bytes before the next backslash. */
static char *move_unescaped(char *out, ow_str *rest) {
    const char *backslash = memchr(rest->data, '\\', rest->len);
    size_t count = backslash ? (size_t)(backslash - rest->data) : rest->len;
    memmove(out, rest->data, count);
    *rest = ow_str_skip(*rest, count);
    return out + count;
}

bool ow_json_unescape(char *text, size_t *len) {
    ow_str rest = {text, *len};
    char *out = text;
    while (rest.len) {
        if (rest.data[0] != '\\') {
            out = move_unescaped(out, &rest);
            continue;
        }
        int32_t code_point = take_escape(&rest);
        if (code_point < 0) {
            *len -= rest.len;
            return false;
        }
        out = put_utf8(out, (uint32_t)code_point);
    }
    *out = '\0';
    *len = (size_t)(out - text);
    return true;
}
