/* Pointer-and-length strings. Case means ASCII case, whatever the locale. */
#pragma once

#include "base/common.h"

#include <string.h>

/* An ow_str of a string literal. */
#define OW_STR(literal) ((ow_str){"" literal, sizeof(literal) - 1})

/* The two arguments of printf's "%.*s". */
#define OW_STR_ARGS(str) (int)(str).len, (str).data

static inline ow_str ow_str_of(const char *text) {
    return (ow_str){text, strlen(text)};
}

/* As ow_str_of, for text that may be NULL. */
static inline ow_str ow_str_or_empty(const char *text) {
    return ow_str_of(text ? text : "");
}

static inline ow_str ow_str_skip(ow_str text, size_t count) {
    return (ow_str){text.data + count, text.len - count};
}

static inline bool ow_str_equal(ow_str a, ow_str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool ow_str_starts_with(ow_str text, ow_str prefix) {
    return text.len >= prefix.len && ow_str_equal((ow_str){text.data, prefix.len}, prefix);
}

static inline bool ow_cstr_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline char ow_to_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline char ow_to_upper(char c) {
    return (char)(c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c);
}

static inline bool ow_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool ow_is_alnum(char c) {
    return ow_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool ow_is_control(char c) {
    return (unsigned char)c < ' ' || c == 0x7f;
}

static inline bool ow_is_one_of(char c, const char *set) {
    while (*set && *set != c)
        set++;
    return *set != '\0';
}

/* The value of a hexadecimal digit, or -1. */
static inline int ow_hex_parse_digit(char c) {
    if (ow_is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* The value of the first `count` bytes of `text`, at most 7; or -1 unless they are all digits. */
static inline int32_t ow_hex_parse(ow_str text, size_t count) {
    if (text.len < count)
        return -1;
    int32_t value = 0;
    for (size_t i = 0; i < count; i++) {
        int digit = ow_hex_parse_digit(text.data[i]);
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

/* Writes 16 lower-case digits, with no NUL, and returns where they end. */
static inline char *ow_hex_write(char *out, uint64_t number) {
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[number >> shift & 15];
    return out;
}

constexpr size_t OW_DECIMAL_SIZE = sizeof "18446744073709551615" - 1;

static inline size_t ow_decimal_count_digits(uint64_t number) {
    size_t count = 1;
    for (uint64_t next = 10; count < OW_DECIMAL_SIZE && number >= next; next *= 10)
        count++;
    return count;
}

/* Writes `count` digits, as ow_decimal_count_digits gave for `number`, with no NUL. */
static inline void ow_decimal_write_digits(char *digits, size_t count, uint64_t number) {
    for (; count > 1; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        digits[--count] = (char)('0' + pair % 10);
        digits[--count] = (char)('0' + pair / 10);
    }
    if (count)
        digits[0] = (char)('0' + number);
}

/* The number's digits, which are written to `buffer`, with no NUL. */
static inline ow_str ow_decimal_write(char buffer[OW_DECIMAL_SIZE], uint64_t number) {
    size_t count = ow_decimal_count_digits(number);
    ow_decimal_write_digits(buffer, count, number);
    return (ow_str){buffer, count};
}

static inline bool ow_str_equal_nocase(ow_str a, ow_str b) {
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (ow_to_lower(a.data[i]) != ow_to_lower(b.data[i]))
            return false;
    return true;
}

static inline bool ow_str_starts_with_nocase(ow_str text, ow_str prefix) {
    return text.len >= prefix.len && ow_str_equal_nocase((ow_str){text.data, prefix.len}, prefix);
}

static inline bool ow_str_ends_with_nocase(ow_str text, ow_str suffix) {
    return text.len >= suffix.len &&
           ow_str_equal_nocase(ow_str_skip(text, text.len - suffix.len), suffix);
}

/* Without one pair of double quotes around it, if it has them. */
static inline ow_str ow_str_unquote(ow_str text) {
    bool quoted = text.len >= 2 && text.data[0] == '"' && text.data[text.len - 1] == '"';
    return quoted ? (ow_str){text.data + 1, text.len - 2} : text;
}

/* Without the spaces and tabs at either end. */
static inline ow_str ow_str_trim(ow_str text) {
    while (text.len && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = ow_str_skip(text, 1);
    while (text.len && (text.data[text.len - 1] == ' ' || text.data[text.len - 1] == '\t'))
        text.len--;
    return text;
}

/* Returns what precedes the first `separator` in `*rest`, and leaves what follows it there. With
 * no separator it returns all of `*rest`, whose `data` becomes NULL. */
static inline ow_str ow_str_cut(ow_str *rest, char separator) {
    ow_str part = *rest;
    const char *at = part.len ? (const char *)memchr(part.data, separator, part.len) : NULL;
    if (!at) {
        *rest = (ow_str){NULL, 0};
        return part;
    }
    part.len = (size_t)(at - part.data);
    *rest = ow_str_skip(*rest, part.len + 1);
    return part;
}

/* For consecutive NUL-terminated strings: returns the string at `*next`, and advances `*next` past
 * its NUL. */
static inline ow_str ow_str_take_packed(const char **next) {
    ow_str text = ow_str_of(*next);
    *next += text.len + 1;
    return text;
}

/* Reads all of `text` as a decimal integer with an optional sign. False if it is not one, or does
 * not fit. */
bool ow_str_to_int(ow_str text, int64_t *out);

/* As ow_str_to_int, and false unless it is from `min` to `max`. */
static inline bool ow_str_to_int_in_range(ow_str text, int64_t min, int64_t max, int64_t *out) {
    return ow_str_to_int(text, out) && *out >= min && *out <= max;
}

/* Reads true, on, yes, 1 or their opposites, in any case. False if it is none of them. */
bool ow_str_to_bool(ow_str text, bool *out);

/* Reads all of `text`, which a NUL follows, as a decimal number with a `.` whatever the locale. NAN
 * if it is not one, and an infinity if it is too large. */
double ow_str_to_double(ow_str text);
