/* Finding the state that SQL sets, whatever its quoting and comments. */
#include "drivers/postgres/scanner.h"

#include "base/check.h"

static ow_pg_scan scan_sql(const char *text) {
    return ow_pg_scan_text(ow_str_of(text));
}

static void assert_effect(ow_pg_effect expected, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (scan_sql(texts[i]).effect != expected)
            fail_msg("%s: expected effect %d, got %d", texts[i], expected,
                     scan_sql(texts[i]).effect);
}

#define assert_effects(expected, ...) assert_effect(expected, OW_ARRAY_(const char *, __VA_ARGS__))

static void session_state_is_found(void **) {
    assert_effects(OW_PG_SESSION_STATE, "SET app.tenant = 'a'", "set SESSION role x",
                   "/* a /* nested */ comment */ SET ROLE x", "-- it's\nSET search_path TO x",
                   "SELECT pg_catalog.set_config('a.b', lower($1), false)",
                   "SELECT set_config($1, $2, $3)",
                   "SELECT $$it's$$, E'\\'', 'a''b', \"set_config\"('a.b', 'c', false)",
                   "SELECT set_config('a.b', set_config('a.c', 'd', true), false)",
                   "SELECT pg_try_advisory_lock(1)", "CREATE TEMP TABLE x (n int)",
                   "SELECT 1 INTO TEMPORARY x", "CREATE TABLE pg_temp.x ()",
                   "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "PREPARE p AS SELECT 1",
                   "DO $x$BEGIN IF true THEN SET ROLE x; END IF; END$x$",
                   "BEGIN EXECUTE format('SET ROLE %I', name); END");
}

static void transaction_state_is_distinguished_from_session_state(void **) {
    assert_effects(OW_PG_TRANSACTION_STATE, "SET LOCAL app.tenant = 'a'",
                   "SET TRANSACTION READ ONLY", "SELECT set_config('a.b', coalesce($1, ''), TRUE)",
                   "SELECT pg_advisory_xact_lock(1)",
                   "BEGIN EXECUTE 'SET LOCAL ROLE ' || name; END");
}

static void other_uses_of_the_keywords_set_nothing(void **) {
    assert_effects(OW_PG_NO_STATE, "", "'", "$", "$a$", "/*", "E'\\", "UPDATE t SET temp = 1",
                   "INSERT INTO t VALUES ('set role x') ON CONFLICT (n) DO UPDATE SET n = 2",
                   "SELECT 1 /* set_config('a', 'b', false) */",
                   "CREATE TEMP TABLE x (n int) ON COMMIT DROP",
                   "CREATE FUNCTION f() RETURNS void AS $$ SET ROLE x $$ LANGUAGE sql",
                   "BEGIN EXECUTE 'UPDATE t SET n = 1'; END");
}

static void only_literals_are_excluded_from_the_key(void **) {
    assert_true(scan_sql("SELECT f(1, 'a')").words_key == scan_sql("SELECT f(22, $1)").words_key);
    assert_false(scan_sql("SELECT f(1)").words_key == scan_sql("SELECT g(1)").words_key);
    assert_false(scan_sql("DO $$f()$$").words_key == scan_sql("DO $$g()$$").words_key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(session_state_is_found),
        cmocka_unit_test(transaction_state_is_distinguished_from_session_state),
        cmocka_unit_test(other_uses_of_the_keywords_set_nothing),
        cmocka_unit_test(only_literals_are_excluded_from_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
