/* Pointer-and-length strings. */
#include "base/str.h"

#include <locale.h>
#include <math.h>
#include <stdckdint.h>
#include <stdlib.h>

bool ow_str_to_int(ow_str text, int64_t *out) {
    bool negative = text.len && text.data[0] == '-';
    if (negative || (text.len && text.data[0] == '+'))
        text = ow_str_skip(text, 1);
    if (!text.len)
        return false;

    int64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || ckd_mul(&value, value, 10) ||
            ckd_add(&value, value, negative ? -digit : digit))
            return false;
    }
    *out = value;
    return true;
}

double ow_str_to_double(ow_str text) {
    /* strtod would also take spaces, hexadecimal and "nan". */
    for (size_t i = 0; i < text.len; i++)
        if (!ow_is_one_of(text.data[i], "0123456789.+-eE"))
            return NAN;
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!c_locale)
        return NAN;
    char *end = NULL;
    double number = strtod_l(text.data, &end, c_locale);
    freelocale(c_locale);
    return text.len && end == text.data + text.len ? number : NAN;
}

bool ow_str_to_bool(ow_str text, bool *out) {
    static const char *const words[] = {"false", "true", "off", "on", "0", "1", "no", "yes"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(words); i++) {
        if (ow_str_equal_nocase(text, ow_str_of(words[i]))) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}
