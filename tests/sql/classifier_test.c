/* Distinguishing a statement that may write, and so must never be sent twice, from a read. */
#include "sql/internal.h"

#include "base/check.h"

static void a_read_is_not_classified_as_a_write(void **) {
    assert_false(ow_sql_may_write("WITH n AS (SELECT 'into' AS t) SELECT t FROM n WHERE t = $1"));
}

static void postgresqls_quoting_cannot_hide_a_write(void **) {
    assert_true(ow_sql_may_write("WITH n AS (SELECT $$it's$$ t) INSERT INTO m SELECT t FROM n"));
    assert_true(ow_sql_may_write("WITH n AS (SELECT E'\\'' t) INSERT INTO m SELECT t FROM n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_is_not_classified_as_a_write),
        cmocka_unit_test(postgresqls_quoting_cannot_hide_a_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
