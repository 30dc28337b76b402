/* UTF-8 as RFC 3629 defines it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "base/str.h"

#define OW_UTF8_REPLACEMENT OW_STR("\xEF\xBF\xBD")

static inline bool ow_utf8_is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The length of the valid sequence at the start of `text`, which is not empty; or 0. */
static inline size_t ow_utf8_get_sequence_length(ow_str text) {
    const unsigned char *bytes = (const unsigned char *)text.data;
    unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    size_t length = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    if (lead < 0xC2 || lead > 0xF4 || text.len < length)
        return 0;

    /* Four leads narrow the second byte's range, which is what excludes the forbidden values. */
    if ((lead == 0xE0 && bytes[1] < 0xA0) || (lead == 0xED && bytes[1] > 0x9F) ||
        (lead == 0xF0 && bytes[1] < 0x90) || (lead == 0xF4 && bytes[1] > 0x8F))
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!ow_utf8_is_continuation(text.data[i]))
            return 0;
    return length;
}

/* Of a sequence whose `length` came from ow_utf8_get_sequence_length. */
static inline uint32_t ow_utf8_decode(const char *sequence, size_t length) {
    uint32_t code = (unsigned char)sequence[0];
    if (length > 1)
        code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((unsigned char)sequence[i] & 0x3FU);
    return code;
}

/* How many bytes from the start of `text` are valid. */
static inline size_t ow_utf8_get_valid_length(ow_str text) {
    size_t at = 0;
    for (size_t length; at < text.len; at += length)
        if (!(length = ow_utf8_get_sequence_length((ow_str){text.data + at, text.len - at})))
            break;
    return at;
}

static inline bool ow_str_is_utf8(ow_str text) {
    return ow_utf8_get_valid_length(text) == text.len;
}

/* The length of the byte-order mark that `text` starts with, or 0. */
static inline size_t ow_utf8_get_bom_length(ow_str text) {
    ow_str bom = OW_STR("\xEF\xBB\xBF");
    return ow_str_starts_with(text, bom) ? bom.len : 0;
}

/* At most `limit` bytes from the start of `text`, not ending inside a sequence. */
static inline ow_str ow_utf8_truncate(ow_str text, size_t limit) {
    if (text.len <= limit)
        return text;
    for (int back = 0; back < 3 && limit && ow_utf8_is_continuation(text.data[limit]); back++)
        limit--;
    return (ow_str){text.data, limit};
}
