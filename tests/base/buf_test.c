/* Growing buffers. */
/* wrap: malloc calloc realloc */
#include "base/check.h"
#include "base/failing_allocator.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void fill_buffer(ow_buf *buf, size_t count) {
    for (size_t i = 0; i < count; i++)
        ow_buf_add_char(buf, (char)('a' + i % 23));
}

static void content_survives_growth_and_the_move_to_an_arena(void **) {
    const size_t sizes[] = {0, 511, 512, 4095, 4096, 65535, 65536, 300000};
    ow_arena arena = {0};
    for (size_t i = 0; i < OW_ARRAY_SIZE(sizes); i++) {
        ow_buf buf = {0};
        fill_buffer(&buf, sizes[i]);
        ow_str text = ow_buf_finish(&buf, &arena);
        assert_int_equal(text.len, sizes[i]);
        assert_int_equal(strlen(text.data), sizes[i]);
        for (size_t j = 0; j < text.len; j++)
            assert_int_equal(text.data[j], 'a' + j % 23);
        assert_null(buf.data);
    }
    ow_arena_release(&arena);
}

static void a_borrowed_array_is_replaced_once_it_is_outgrown(void **) {
    char storage[5000];
    ow_arena arena = {0};
    for (size_t size = sizeof storage - 2; size < sizeof storage + 2; size++) {
        ow_buf buf = OW_BUF_FROM_ARRAY(storage);
        fill_buffer(&buf, size);
        assert_int_equal(buf.data == storage, size < sizeof storage);
        ow_str text = ow_buf_finish(&buf, &arena);
        memset(storage, 0, sizeof storage);
        assert_int_equal(strlen(text.data), size);
    }
    ow_arena_release(&arena);
}

static void integers_are_written_to_their_limits(void **) {
    ow_buf buf = {0};
    ow_buf_add_int(&buf, INT64_MIN);
    assert_buf(&buf, "-9223372036854775808");
    ow_buf_add_uint(&buf, UINT64_MAX);
    assert_buf(&buf, "18446744073709551615");
    ow_buf_add_int(&buf, 0);
    assert_buf(&buf, "0");
}

static void a_double_gets_the_digits_that_it_needs(void **) {
    ow_buf buf = {0};
    ow_buf_add_double(&buf, 0.1);
    assert_buf(&buf, "0.1");
    ow_buf_add_double(&buf, 0.1 + 0.2);
    assert_buf(&buf, "0.30000000000000004");
    ow_buf_add_double(&buf, -1.7976931348623157e308);
    assert_buf(&buf, "-1.7976931348623157e+308");
}

static void a_double_is_formatted_as_by_printf(void **) {
    const char *const texts[] = {"0",
                                 "-0",
                                 "100000",
                                 "0.0001",
                                 "9.9e-05",
                                 "999999999999999",
                                 "1e+15",
                                 "1.23456789012345e+15",
                                 "-1234567890123456",
                                 "1234567890123456.5",
                                 "-1.234567890123456e+16",
                                 "12345678901234568",
                                 "1.2345678901234568e+17",
                                 "5e-324",
                                 "-2.2250738585072014e-308",
                                 "-0.00012345678901234567",
                                 "inf",
                                 "-inf",
                                 "nan"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(texts); i++) {
        ow_buf buf = {0};
        ow_buf_add_double(&buf, strtod(texts[i], NULL));
        assert_buf(&buf, texts[i]);
    }
}

static void assert_shortest(double number) {
    char expected[32];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(expected, sizeof expected, "%.*g", digits, number);
        if (strtod(expected, NULL) == number)
            break;
    }
    ow_buf buf = {0};
    ow_buf_add_double(&buf, number);
    assert_buf(&buf, expected);
}

static void assert_shortest_around(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    for (uint64_t adjacent_bits = bits - 2; adjacent_bits <= bits + 2; adjacent_bits++) {
        memcpy(&number, &adjacent_bits, sizeof number);
        assert_shortest(number);
    }
}

static void a_double_has_the_fewest_digits_that_round_trip(void **) {
    unsigned short seed[3] = {1, 2, 3};
    for (int exponent = 0; exponent < 70; exponent++) {
        double power = 0x1p-16 * (double)((unsigned __int128)1 << exponent);
        assert_shortest_around(power);
        for (int i = 0; i < 300; i++)
            assert_shortest_around(power * (1 + erand48(seed)));
    }
    for (int64_t power = 1; power <= INT64_C(10000000000000000); power *= 10) {
        assert_shortest_around((double)power / 1e5);
        assert_shortest_around((double)power);
        for (int i = 0; i < 300; i++)
            assert_shortest_around((double)(nrand48(seed) + 1) / (double)power);
    }
}

OW_PRINTF(1, 2) static void assert_as_libc(const char *format, ...) {
    char expected[200] = "> ";
    va_list values, values_copy;
    va_start(values, format);
    va_copy(values_copy, values);
    (void)vsnprintf(expected + 2, sizeof expected - 2, format, values);
    ow_buf buf = {0};
    ow_buf_add(&buf, OW_STR("> "));
    ow_buf_vprintf(&buf, format, values_copy);
    va_end(values_copy);
    va_end(values);
    assert_string_equal(buf.data, expected);
    assert_buf(&buf, expected);
}

static void printf_writes_what_the_c_library_does(void **) {
    const char unterminated[] = {'a', 'b'};
    assert_as_libc("%s", "");
    assert_as_libc("no conversion");
    assert_as_libc("<%s%d> %u.", "%d", INT_MIN, UINT_MAX);
    assert_as_libc("%ld %lu %zd %zu", LONG_MIN, ULONG_MAX, (ssize_t)-1, SIZE_MAX);
    assert_as_libc("%.*s|%.*s|%.*s|%.*s", 2, unterminated, 9, "short", -1, "whole", 0, "none");
    assert_as_libc("%s %d, then %5d %lld %lx %.2f %.3s 100%%", "a", 1, 2, 3LL, 255UL, .5, "abcd");
    for (unsigned long power = 1, digits = 1; digits <= 20; power *= 10, digits++)
        assert_as_libc("%lu %lu %lu", power - 1, power, power / 7);
    assert_as_libc("%s%ls", "narrow ", L"wide");
}

static void printf_is_not_truncated_at_the_capacity_boundary(void **) {
    for (int width = 505; width < 520; width++) {
        ow_buf buf = {0};
        ow_buf_printf(&buf, "%*d", width, 7);
        assert_int_equal(buf.len, width);
        assert_int_equal(buf.data[width - 1], '7');
        ow_buf_free(&buf);
    }
}

static void an_append_failure_persists_until_finish(void **) {
    ow_arena arena = {0};
    for (int allocation = 1; allocation <= 10; allocation++) {
        ow_buf buf = {0};
        failing_allocation = allocation;
        fill_buffer(&buf, 300000);
        assert_null(ow_buf_finish(&buf, &arena).data);
    }
    ow_arena_release(&arena);
}

static void an_overflowing_size_is_rejected(void **) {
    ow_buf buf = {0};
    fill_buffer(&buf, 10);
    assert_null(ow_buf_reserve(&buf, SIZE_MAX - 4));
    assert_true(buf.failed);
    ow_buf_free(&buf);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(content_survives_growth_and_the_move_to_an_arena),
        cmocka_unit_test(a_borrowed_array_is_replaced_once_it_is_outgrown),
        cmocka_unit_test(integers_are_written_to_their_limits),
        cmocka_unit_test(a_double_gets_the_digits_that_it_needs),
        cmocka_unit_test(a_double_is_formatted_as_by_printf),
        cmocka_unit_test(a_double_has_the_fewest_digits_that_round_trip),
        cmocka_unit_test(printf_writes_what_the_c_library_does),
        cmocka_unit_test(printf_is_not_truncated_at_the_capacity_boundary),
        cmocka_unit_test(an_append_failure_persists_until_finish),
        cmocka_unit_test(an_overflowing_size_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
