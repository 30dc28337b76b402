/* The hash is SipHash-1-3, under a key that is not known beforehand. */
#include "format/fixture.h"
#include "format/hash.h"

static const uint64_t zeros[2];

/* The values are those of CPython 3.11's hash of bytes under PYTHONHASHSEED=0. */
static void the_hash_agrees_with_another_implementation(void **) {
    assert_int_equal(ow_hash_keyed(zeros, OW_STR("a")), 0x407448d2b89b1813);
    assert_int_equal(ow_hash_keyed(zeros, OW_STR("12345678")), 0x3489982430560a87);
    assert_int_equal(ow_hash_keyed(zeros, OW_STR("\xFFsixteen bytes and more")),
                     0x50832607424ae66a);
}

static void the_process_has_a_key_of_its_own(void **) {
    assert_int_equal(ow_hash(OW_STR("a")), ow_hash(OW_STR("a")));
    assert_int_not_equal(ow_hash(OW_STR("a")), ow_hash_keyed(zeros, OW_STR("a")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hash_agrees_with_another_implementation),
        cmocka_unit_test(the_process_has_a_key_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
