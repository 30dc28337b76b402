/* Escaping. Text is copied in runs that need none, found eight bytes at a time, so the buffer
 * grows by what is written and not by the worst case. */
#include "base/quote.h"

#include "base/utf8.h"

#define BROADCAST_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Whether all eight bytes are printable ASCII other than `"` and `\`. Each term sets a byte's top
 * bit for one class of excluded bytes. A carry or borrow can propagate only out of an excluded
 * byte. */
static inline bool is_plain_word(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t control = word - BROADCAST_BYTE(' ');
    uint64_t past_tilde = word | (word + BROADCAST_BYTE(1));
    uint64_t quote = (word ^ BROADCAST_BYTE('"')) - BROADCAST_BYTE(1);
    uint64_t backslash = (word ^ BROADCAST_BYTE('\\')) - BROADCAST_BYTE(1);
    return !((control | past_tilde | quote | backslash) & BROADCAST_BYTE(0x80));
}

static inline bool is_plain_byte(char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static inline size_t measure_plain_prefix(ow_str text) {
    size_t at = 0;
    while (text.len - at >= 8 && is_plain_word(text.data + at))
        at += 8;
    if (at && text.len - at < 8 && is_plain_word(text.data + text.len - 8))
        return text.len;
    while (at < text.len && is_plain_byte(text.data[at]))
        at++;
    return at;
}

/* For code points past ASCII. */
static bool is_unsafe_for_display(uint32_t code) {
    return code < 0xA0 || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the prefix of `text` that needs no escaping. */
static size_t measure_verbatim_prefix(ow_str text, bool for_display) {
    ow_str rest = text;
    while (rest.len) {
        size_t length;
        if ((unsigned char)rest.data[0] < 0x80) {
            length = measure_plain_prefix(rest);
        } else {
            length = ow_utf8_get_sequence_length(rest);
            if (length && for_display && is_unsafe_for_display(ow_utf8_decode(rest.data, length)))
                break;
        }
        if (!length)
            break;
        rest = ow_str_skip(rest, length);
    }
    return text.len - rest.len;
}

/* Writes the escape for the first character of `text`, and returns that character's length. */
static size_t add_escape(ow_buf *out, ow_str text) {
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    size_t length = ow_utf8_get_sequence_length(text);
    if (!length) {
        ow_buf_add(out, OW_UTF8_REPLACEMENT);
        return 1;
    }
    uint32_t code = ow_utf8_decode(text.data, length);
    if (code < sizeof letters && letters[code]) {
        ow_buf_add(out, (ow_str){(char[]){'\\', letters[code]}, 2});
        return 1;
    }
    char escape[6] = {'\\', 'u'};
    for (size_t i = sizeof escape; i > 2; code >>= 4)
        escape[--i] = "0123456789abcdef"[code & 15];
    ow_buf_add(out, (ow_str){escape, sizeof escape});
    return length;
}

static void add_string_content(ow_buf *out, ow_str text, bool for_display) {
    while (text.len && !out->failed) {
        size_t length = measure_verbatim_prefix(text, for_display);
        if (length)
            ow_buf_add(out, (ow_str){text.data, length});
        else
            length = add_escape(out, text);
        text = ow_str_skip(text, length);
    }
}

void ow_buf_add_quoted(ow_buf *out, ow_str text) {
    char *end = ow_buf_reserve(out, text.len + 2);
    if (!end)
        return;
    size_t plain_length = measure_plain_prefix(text);
    end[0] = '"';
    if (plain_length)
        memcpy(end + 1, text.data, plain_length);
    out->len += 1 + plain_length;
    if (plain_length < text.len)
        add_string_content(out, ow_str_skip(text, plain_length), false);
    ow_buf_add_char(out, '"');
}

void ow_buf_add_escaped(ow_buf *out, ow_str text) {
    add_string_content(out, text, true);
}

static size_t measure_printable_prefix(ow_str text) {
    size_t at = measure_verbatim_prefix(text, true);
    while (at < text.len && (text.data[at] == '"' || text.data[at] == '\\'))
        at += 1 + measure_verbatim_prefix(ow_str_skip(text, at + 1), true);
    return at;
}

void ow_buf_add_printable(ow_buf *out, ow_str text) {
    while (text.len) {
        size_t length = measure_printable_prefix(text);
        ow_buf_add(out, (ow_str){text.data, length});
        text = ow_str_skip(text, length ? length : add_escape(out, text));
    }
}

bool ow_str_is_printable(ow_str text) {
    return measure_printable_prefix(text) == text.len;
}
