/* The grammar of numbers, and their conversion. Integers are computed from the digits, never
 * through a double, so they are exact or rejected. */
#include "format/json/number.h"

#include "format/json/tree.h"

#include <math.h>
#include <stdckdint.h>

/* Exceeds the digit count of any text, so larger exponents can saturate here. */
constexpr int64_t MAX_EXPONENT = (int64_t)1 << 40;

typedef struct decimal {
    bool negative, exponent_negative;
    ow_str integer_part, fraction, exponent; /* digits */
} decimal;

static inline bool take_char(ow_str *rest, char c) {
    if (!rest->len || rest->data[0] != c)
        return false;
    *rest = ow_str_skip(*rest, 1);
    return true;
}

/* False if there are no digits. */
static inline bool take_digits(ow_str *rest, ow_str *digits) {
    size_t count = 0;
    while (count < rest->len && ow_is_digit(rest->data[count]))
        count++;
    *digits = (ow_str){rest->data, count};
    *rest = ow_str_skip(*rest, count);
    return count > 0;
}

static inline bool parse_decimal(ow_str text, decimal *number) {
    *number = (decimal){.negative = take_char(&text, '-')};
    if (!take_digits(&text, &number->integer_part))
        return false;
    if (number->integer_part.len > 1 && number->integer_part.data[0] == '0')
        return false;
    if (take_char(&text, '.') && !take_digits(&text, &number->fraction))
        return false;
    if (take_char(&text, 'e') || take_char(&text, 'E')) {
        number->exponent_negative = !take_char(&text, '+') && take_char(&text, '-');
        if (!take_digits(&text, &number->exponent))
            return false;
    }
    return text.len == 0;
}

bool ow_json_is_number(ow_str text) {
    decimal number;
    return parse_decimal(text, &number);
}

static int64_t get_exponent(const decimal *number) {
    int64_t exponent = 0;
    for (size_t i = 0; i < number->exponent.len && exponent < MAX_EXPONENT; i++)
        exponent = exponent * 10 + (number->exponent.data[i] - '0');
    return number->exponent_negative ? -exponent : exponent;
}

static bool append_digit(int64_t *integer, int digit) {
    return !ckd_mul(integer, *integer, 10) && !ckd_add(integer, *integer, digit);
}

/* Appends the digits that lie before the decimal point, of which `*digits_remaining` are left.
 * Digits after the point must be zeros. */
static bool append_digits(int64_t *integer, ow_str digits, bool negative,
                          int64_t *digits_remaining) {
    for (size_t i = 0; i < digits.len; i++) {
        int digit = digits.data[i] - '0';
        bool fits =
            (*digits_remaining)-- > 0 ? append_digit(integer, negative ? -digit : digit) : !digit;
        if (!fits)
            return false;
    }
    return true;
}

bool ow_json_to_int(const ow_json *value, int64_t *out) {
    decimal number;
    if (ow_json_type_of(value) != OW_JSON_NUMBER ||
        !parse_decimal(ow_json_get_text(value), &number))
        return false;

    int64_t integer = 0,
            digits_remaining = (int64_t)number.integer_part.len + get_exponent(&number);
    if (!append_digits(&integer, number.integer_part, number.negative, &digits_remaining) ||
        !append_digits(&integer, number.fraction, number.negative, &digits_remaining))
        return false;
    for (; digits_remaining > 0 && integer; digits_remaining--)
        if (!append_digit(&integer, 0))
            return false;
    *out = integer;
    return true;
}

bool ow_json_to_double(const ow_json *value, double *out) {
    if (ow_json_type_of(value) != OW_JSON_NUMBER)
        return false;
    double real = ow_str_to_double(ow_json_get_text(value));
    if (!isfinite(real))
        return false;
    *out = real;
    return true;
}
