/* Percent-encoding. Decoding never lengthens text, so the output is allocated once, up front. */
#include "format/form/urlencoded.h"

static bool is_unreserved(char c) {
    return ow_is_alnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
}

void ow_percent_encode(ow_buf *out, ow_str text) {
    static const char digits[] = "0123456789ABCDEF";
    char *end = ow_buf_reserve(out, 3 * text.len);
    if (!end)
        return;
    for (size_t i = 0; i < text.len; i++) {
        if (is_unreserved(text.data[i])) {
            *end++ = text.data[i];
            continue;
        }
        unsigned char byte = (unsigned char)text.data[i];
        *end++ = '%';
        *end++ = digits[byte >> 4];
        *end++ = digits[byte & 15];
    }
    out->len = (size_t)(end - out->data);
}

/* `out` has capacity for `text` and a NUL. */
static ow_str decode_into(char *out, ow_str text, bool plus_is_space) {
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        int32_t byte = c == '%' ? ow_hex_parse(ow_str_skip(text, i + 1), 2) : -1;
        if (byte >= 0) {
            c = (char)byte;
            i += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        out[len++] = c;
    }
    out[len] = '\0';
    return (ow_str){out, len};
}

ow_str ow_percent_decode(ow_arena *arena, ow_str text, bool plus_is_space) {
    char *out = ow_arena_alloc(arena, text.len + 1);
    return out ? decode_into(out, text, plus_is_space) : (ow_str){NULL, 0};
}

static size_t count_pairs(ow_str text) {
    size_t count = 0;
    while (text.len)
        count += ow_str_cut(&text, '&').len > 0;
    return count;
}

/* `out` has capacity for `encoded_pair` and a NUL; the name's NUL replaces the `=`. */
static ow_entry decode_pair(char *out, ow_str encoded_pair) {
    ow_str name = decode_into(out, ow_str_cut(&encoded_pair, '='), true);
    if (!encoded_pair.data)
        return (ow_entry){name, {out + name.len, 0}};
    return (ow_entry){name, decode_into(out + name.len + 1, encoded_pair, true)};
}

ow_status ow_urlencoded_parse(ow_arena *arena, ow_str text, ow_entries *pairs) {
    *pairs = (ow_entries){NULL, 0};
    size_t count = count_pairs(text);
    if (count > OW_MAX_FIELDS)
        return OW_BAD_INPUT;
    if (!count)
        return OW_OK;
    ow_entry *pair = ow_arena_alloc(arena, count * sizeof *pair + text.len + 1);
    if (!pair)
        return OW_NO_MEMORY;

    *pairs = (ow_entries){pair, count};
    for (char *out = (char *)(pair + count); text.len;) {
        ow_str encoded_pair = ow_str_cut(&text, '&');
        if (encoded_pair.len)
            *pair++ = decode_pair(out, encoded_pair);
        out += encoded_pair.len + 1;
    }
    return OW_OK;
}
