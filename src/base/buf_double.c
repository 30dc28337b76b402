/* Formats doubles as %g would, with the fewest digits that round-trip. The C library has no call
 * for that, so snprintf must be tried up to three times. Numbers that need no exponent, the common
 * case, are instead formatted here with exact integer arithmetic. */
#include "base/buf.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 uint128;

/* `fraction` is in units of 2^-`bits`, and the neighbouring doubles are two units away. Any text
 * that is less than `tolerance` from `fraction` parses back to the same double. A power of two has
 * a nearer neighbour below, but in our range its own digits end before the tolerance matters. */
static void add_fraction(ow_buf *buf, uint128 fraction, int bits) {
    const uint128 one = (uint128)1 << bits;
    char text[sizeof ".00012345678901234567"] = ".", *last = text;
    for (uint128 tolerance = 1; fraction >= tolerance && one - fraction >= tolerance;
         tolerance *= 10) {
        fraction *= 10;
        *++last = (char)('0' + (int)(fraction >> bits));
        fraction &= one - 1;
    }
    /* Rounding up cannot carry: had the digit been a 9, the one before would have been the last. */
    if (fraction > one / 2 || (fraction == one / 2 && *last & 1))
        ++*last;
    ow_buf_add(buf, (ow_str){text, (size_t)(last + 1 - text)});
}

static void add_positional(ow_buf *buf, double magnitude) {
    enum { FRACTION_BITS = DBL_MANT_DIG - 1, EXPONENT_BIAS = DBL_MAX_EXP - 1 };
    uint64_t word;
    memcpy(&word, &magnitude, sizeof word);
    const uint64_t implicit_bit = UINT64_C(1) << FRACTION_BITS;
    int bits = EXPONENT_BIAS + FRACTION_BITS + 1 - (int)(word >> FRACTION_BITS);
    uint128 fraction =
        (uint128)(word % implicit_bit + implicit_bit) * 2 & (((uint128)1 << bits) - 1);
    ow_buf_add_uint(buf, (uint64_t)magnitude);
    if (fraction)
        add_fraction(buf, fraction, bits);
}

static void add_with_snprintf(ow_buf *buf, double number) {
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    if (!c_locale) {
        buf->failed = true;
        return;
    }
    locale_t previous = uselocale(c_locale);
    char text[32];
    for (int digits = isnormal(number) ? DBL_DIG : 1; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    uselocale(previous);
    freelocale(c_locale);
    ow_buf_add(buf, ow_str_of(text));
}

void ow_buf_add_double(ow_buf *buf, double number) {
    double magnitude = fabs(number);
    if (magnitude != 0 && !(magnitude >= 1e-4 && magnitude < 1e15)) {
        add_with_snprintf(buf, number);
        return;
    }
    if (signbit(number))
        ow_buf_add_char(buf, '-');
    if (magnitude == 0)
        ow_buf_add_char(buf, '0');
    else
        add_positional(buf, magnitude);
}
