/* The status table. */
#include "base/check.h"

static void a_status_has_a_name_a_code_and_a_message(void **) {
    assert_string_equal(ow_status_name(OW_TIMEOUT), "OW_TIMEOUT");
    assert_int_equal(ow_status_http(OW_TIMEOUT), 504);
    assert_string_equal(ow_status_message(OW_TIMEOUT), "the deadline passed");
}

static void an_integer_that_is_no_status_counts_as_a_failure(void **) {
    assert_int_equal(ow_status_http((ow_status)-1), 500);
    assert_string_equal(ow_status_name((ow_status)200), "OW_FAILED");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_status_has_a_name_a_code_and_a_message),
        cmocka_unit_test(an_integer_that_is_no_status_counts_as_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
