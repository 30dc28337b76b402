/* The small value types that every other header uses. */
#ifndef OUTWAIT_TYPES_H
#define OUTWAIT_TYPES_H

#if !defined(__cplusplus) && __STDC_VERSION__ < 202311L
#error "Outwait needs C23: compile with GCC 16 or clang 22, and -std=gnu23"
#endif

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define OW_API extern "C" [[gnu::visibility("default")]]
#define OW_API_DATA OW_API
#else
#define OW_API [[gnu::visibility("default")]]
#define OW_API_DATA OW_API extern
#endif
#define OW_PRINTF(format_at, values_at) [[gnu::format(printf, format_at, values_at)]]

/* Disables a timeout. All times in the API are in milliseconds. */
#define OW_NO_TIMEOUT (-1)

/* A byte string that may contain NUL. Those that Outwait returns are also NUL-terminated. */
typedef struct ow_str {
    const char *data;
    size_t len;
} ow_str;

/* A header, a cookie, or a field of a query or form. */
typedef struct ow_entry {
    ow_str name, value;
} ow_entry;

/* Entries in the order in which they were sent. */
typedef struct ow_entries {
    const ow_entry *items;
    size_t count;
} ow_entries;

/* A tagged string or number, as used by URL templates and log fields. */
typedef struct ow_value {
    enum { OW_VALUE_TEXT, OW_VALUE_INT, OW_VALUE_UINT, OW_VALUE_DOUBLE, OW_VALUE_BOOL } type;
    union {
        ow_str text; /* `data` is NULL for a NULL string */
        int64_t integer;
        uint64_t natural;
        double real;
        bool truth;
    } as;
} ow_value;

#ifndef __cplusplus

/* Converts a C string, an ow_str, an integer, a double, a bool or nullptr (a NULL string) to an
 * ow_value. The literals `true` and `false` become the integers 1 and 0, like the result of a
 * comparison. */
#define OW_VALUE(x)                                                                                \
    _Generic((x),                                                                                  \
        char *: ow_value_text_,                                                                    \
        const char *: ow_value_text_,                                                              \
        typeof(nullptr): ow_value_text_,                                                           \
        ow_str: ow_value_str_,                                                                     \
        bool: OW_IS_BOOL_LITERAL_(x) ? ow_value_bit_ : ow_value_bool_,                             \
        float: ow_value_double_,                                                                   \
        double: ow_value_double_,                                                                  \
        unsigned long: ow_value_uint_,                                                             \
        unsigned long long: ow_value_uint_,                                                        \
        signed char: ow_value_int_,                                                                \
        unsigned char: ow_value_int_,                                                              \
        short: ow_value_int_,                                                                      \
        unsigned short: ow_value_int_,                                                             \
        int: ow_value_int_,                                                                        \
        unsigned: ow_value_int_,                                                                   \
        long: ow_value_int_,                                                                       \
        long long: ow_value_int_)(x)
#define OW_IS_BOOL_LITERAL_(x) __builtin_strstr(" true false (true) (false) ", " " #x " ")

/* Names that end in an underscore are internal to the macros, and not for direct use. */
static inline ow_value ow_value_str_(ow_str text) {
    return (ow_value){OW_VALUE_TEXT, {.text = text}};
}
static inline ow_value ow_value_text_(const char *text) {
    return ow_value_str_((ow_str){text, text ? __builtin_strlen(text) : 0});
}
static inline ow_value ow_value_int_(int64_t integer) {
    return (ow_value){OW_VALUE_INT, {.integer = integer}};
}
static inline ow_value ow_value_uint_(uint64_t natural) {
    return (ow_value){OW_VALUE_UINT, {.natural = natural}};
}
static inline ow_value ow_value_double_(double real) {
    return (ow_value){OW_VALUE_DOUBLE, {.real = real}};
}
static inline ow_value ow_value_bit_(bool bit) {
    return ow_value_int_(bit);
}
static inline ow_value ow_value_bool_(bool truth) {
    return (ow_value){OW_VALUE_BOOL, {.truth = truth}};
}

/* Expands to a `type` with three members: `text`, an array of `item` that `make` builds from up to
 * 64 further arguments, and their count. The expansion of `make` ends with a comma. */
#define OW_TEXT_AND_VALUES_(type, item, make, text, ...)                                           \
    ((type){text, (const item[]){OW_MAP_64_(make, __VA_ARGS__)},                                   \
            sizeof((char[]){OW_MAP_64_(OW_ZERO_ITEM_, __VA_ARGS__) 0}) -                           \
                1} OW_REJECT_EXTRA_(OW_SKIP_32_(OW_SKIP_32_(__VA_ARGS__))))
#define OW_VALUE_ITEM_(x) OW_VALUE(x),
#define OW_ZERO_ITEM_(x) 0,

/* OW_MAP_N_ applies `f` to each of the first N arguments, and OW_SKIP_N_ expands to the rest. */
/* clang-format off */
#define OW_FIRST_(f, first, ...) f(first)
#define OW_REST_(first, ...) __VA_ARGS__
#define OW_SKIP_1_(...)  OW_REST_(__VA_ARGS__)
#define OW_SKIP_2_(...)  OW_SKIP_1_(OW_SKIP_1_(__VA_ARGS__))
#define OW_SKIP_4_(...)  OW_SKIP_2_(OW_SKIP_2_(__VA_ARGS__))
#define OW_SKIP_8_(...)  OW_SKIP_4_(OW_SKIP_4_(__VA_ARGS__))
#define OW_SKIP_16_(...) OW_SKIP_8_(OW_SKIP_8_(__VA_ARGS__))
#define OW_SKIP_32_(...) OW_SKIP_16_(OW_SKIP_16_(__VA_ARGS__))
#define OW_MAP_1_(f, ...)  __VA_OPT__(OW_FIRST_(f, __VA_ARGS__))
#define OW_MAP_2_(f, ...)  OW_MAP_1_(f, __VA_ARGS__) OW_MAP_1_(f, OW_SKIP_1_(__VA_ARGS__))
#define OW_MAP_4_(f, ...)  OW_MAP_2_(f, __VA_ARGS__) OW_MAP_2_(f, OW_SKIP_2_(__VA_ARGS__))
#define OW_MAP_8_(f, ...)  OW_MAP_4_(f, __VA_ARGS__) OW_MAP_4_(f, OW_SKIP_4_(__VA_ARGS__))
#define OW_MAP_16_(f, ...) OW_MAP_8_(f, __VA_ARGS__) OW_MAP_8_(f, OW_SKIP_8_(__VA_ARGS__))
#define OW_MAP_32_(f, ...) OW_MAP_16_(f, __VA_ARGS__) OW_MAP_16_(f, OW_SKIP_16_(__VA_ARGS__))
#define OW_MAP_64_(f, ...) OW_MAP_32_(f, __VA_ARGS__) OW_MAP_32_(f, OW_SKIP_32_(__VA_ARGS__))
#define OW_REJECT_EXTRA_(...) \
    __VA_OPT__(_Pragma("GCC error \"this macro takes at most 64 values; pass more in an array\""))
/* clang-format on */

/* Expands to two arguments: an array of `type` that holds the rest, and its length. */
#define OW_ARRAY_(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

#endif
#endif
