/* Statements on SQLite: values, errors, limits and deadlines. */
#include "drivers/sqlite_fixture.h"
#include "support/values.h"

APP_TEST(values_are_returned_with_their_types_and_every_digit, declare_file_database) {
    CHECK_ROWS(ow_sql(db, "SELECT $2 AS b, $1 AS a, $3 AS c, $4 AS d, $5 AS e, $6 AS f, $1 AS g",
                      INT64_MIN, "'; DROP TABLE t; --", NULL, 0.1, UINT64_MAX, ""),
               "[{\"b\":\"'; DROP TABLE t; --\",\"a\":-9223372036854775808,\"c\":null,\"d\":0.1,"
               "\"e\":\"18446744073709551615\",\"f\":\"\",\"g\":-9223372036854775808}]");
    await_success(ow_sql(db, "CREATE TABLE u (flag BOOLEAN, data BLOB)"));
    ow_str bytes = {"a\0\xff", 3};
    ow_json *row = ow_result_row(await_success(ow_sql(
        db, "INSERT INTO u VALUES ($1, $2) RETURNING data", (bool)true, ow_sql_bytes(bytes))));
    ow_str returned = ow_json_to_str(ow_json_get(row, "data"));
    CHECK(returned.len == 3 && memcmp(returned.data, bytes.data, 3) == 0);
    CHECK_ROWS(ow_sql(db, "SELECT flag, typeof(data) AS type, x'' AS empty FROM u"),
               "[{\"flag\":true,\"type\":\"blob\",\"empty\":\"\"}]");
    CHECK_SETTLES_WITH(ow_sql(db, "SELECT $1", bytes), OW_BAD_INPUT);
}

APP_TEST(a_statement_binds_64_values_and_the_c23_constants, declare_memory_database) {
    const char *sum = "SELECT $1";
    for (int i = 2; i <= 64; i++)
        sum = ow_format("%s + $%d", sum, i);
    CHECK_ROWS(ow_sql(db, ow_format("%s AS sum", sum), VALUES_1_TO_64), "[{\"sum\":2080}]");
    CHECK_ROWS(ow_sql(db, "SELECT $1 AS a, $2 AS b, $3 AS c", true, false, nullptr),
               "[{\"a\":1,\"b\":0,\"c\":null}]");
}

static void check_earlier_writes_are_not_reported(void) {
    await_success(insert_row(db, 7));
    static const char *const statements[] = {"SELECT last_insert_rowid()", "SELECT changes()",
                                             "SELECT total_changes()",
                                             "INSERT INTO t VALUES (last_insert_rowid() + 1, 'x')"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(statements); i++) {
        ow_future *statement = ow_sql(db, statements[i]);
        CHECK_SETTLES_WITH(statement, OW_MISUSE);
        CHECK_CONTAINS(ow_result_error(statement), "RETURNING");
    }
    ow_database *tx = ow_sql_begin(db);
    CHECK_ROWS(ow_sql(tx, "SELECT changes() AS n"), "[{\"n\":0}]");
    insert_row(tx, 20);
    ow_sql(tx, "INSERT INTO t VALUES (30, 'a'), (40, 'b')");
    CHECK_ROWS(
        ow_sql(tx, "SELECT last_insert_rowid() AS id, changes() AS n, total_changes() AS total"),
        "[{\"id\":40,\"n\":2,\"total\":3}]");
    ow_sql(tx, "CREATE TABLE audit (id)");
    ow_sql(
        tx,
        "CREATE TRIGGER r AFTER INSERT ON t BEGIN INSERT INTO audit VALUES (last_insert_rowid()); END");
    await_success(ow_sql_commit(tx));
    await_success(insert_row(db, 50));
    CHECK_ROWS(ow_sql(db, "SELECT id FROM audit"), "[{\"id\":50}]");
}

APP_TEST(another_statements_rowid_is_not_reported_from_a_file, declare_file_database) {
    check_earlier_writes_are_not_reported();
}

APP_TEST(another_statements_rowid_is_not_reported_from_memory, declare_memory_database) {
    check_earlier_writes_are_not_reported();
}

APP_TEST(a_blob_is_base64_in_json_also_after_a_copy, declare_memory_database) {
    ow_json *outer = ow_json_array();
    OW_WHILE (!ow_json_count(outer))
        ow_json_push(outer, ow_result_row(await_success(ow_sql(db, "SELECT x'00ff10ff' AS b"))));
    CHECK_TEXT(ow_json_write(outer).data, "[{\"b\":\"AP8Q/w==\"}]");
}

APP_TEST(an_error_does_not_quote_a_bound_value, declare_memory_database) {
    ow_future *statement = ow_sql(db, "SELECT json_extract('{}', $1)", "hush");
    CHECK_SETTLES_WITH(statement, OW_FAILED);
    CHECK(!strstr(ow_result_error(statement), "hush"));
    CHECK_CONTAINS(ow_result_sql_message(statement), "hush");
}

APP_TEST(a_wide_row_takes_its_values_from_an_array, declare_file_database) {
    enum { COLUMN_COUNT = 50 };
    ow_sql_value values[COLUMN_COUNT];
    const char *text = "SELECT 0 AS c0";
    for (int i = 1; i <= COLUMN_COUNT; i++) {
        values[i - 1] = OW_SQL_VALUE(i * 10);
        text = ow_format("%s, $%d AS c%d", text, i, i);
    }
    ow_future *wide = await_success(ow_sql_run(db, ((ow_statement){text, values, COLUMN_COUNT})));
    CHECK_TEXT(ow_json_to_str(ow_json_get(ow_result_row(wide), "c47")).data, "470");
}

APP_TEST(a_pragma_cannot_replace_the_deadline_aware_busy_handler, declare_memory_database) {
    CHECK_ROWS(ow_sql(db, "PRAGMA busy_timeout = 60000"), "[{\"timeout\":60000}]");
    CHECK_ROWS(ow_sql(db, "PRAGMA busy_timeout"), "[{\"timeout\":0}]");
}

APP_TEST(only_a_write_counts_changed_rows, declare_memory_database) {
    CHECK_INT(
        ow_result_changed(await_success(ow_sql(db, "INSERT INTO t VALUES (1, 'a'), (2, 'b')"))), 2);
    ow_future *none = await_success(ow_sql(db, "SELECT * FROM t WHERE id = 3"));
    CHECK_INT(ow_result_changed(none), 0);
    CHECK(!ow_result_row(none));
    CHECK_ROWS(none, "[]");
}

APP_TEST(errors_have_a_class_a_code_and_a_message, declare_file_database) {
    await_success(insert_row(db, 1));
    ow_future *duplicate = insert_row(db, 1),
              *invalid = ow_sql(db, "SELECT x FROM t WHERE name = 'secret'");
    CHECK_SETTLES_WITH(duplicate, OW_CONFLICT);
    CHECK_INT(ow_result_sql_error(duplicate), OW_SQL_UNIQUE);
    CHECK_TEXT(ow_result_sql_code(duplicate), "1555");
    CHECK(!ow_result_outcome_unknown(duplicate));
    CHECK_SETTLES_WITH(invalid, OW_FAILED);
    CHECK_TEXT(ow_result_error(invalid),
               "database main (SELECT x FROM t WHERE name = ): no such column: x");
    await_success(ow_sql(db, "CREATE TABLE child (parent REFERENCES t)"));
    CHECK_SETTLES_WITH(await_settled(ow_sql(db, "PRAGMA foreign_keys = OFF; DROP TABLE t")),
                       OW_MISUSE);
    ow_future *orphan = await_settled(ow_sql(db, "INSERT INTO child VALUES (9)"));
    CHECK_INT(ow_result_sql_error(orphan), OW_SQL_CONSTRAINT);
}

APP_TEST(a_malformed_call_is_rejected_and_changes_nothing, declare_file_database) {
    const char *const texts[] = {
        NULL,          " -- ",
        "BEGIN",       " /* x */ ; begin immediate",
        "SAVEPOINT s", "COMMIT",
        "SELECT $1",   "INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        CHECK_SETTLES_WITH(ow_sql(db, texts[i]), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql(db, "SELECT 1", 1), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql(db, "SELECT ?", 1), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql(db, "SELECT $2", 1), OW_MISUSE);
    CHECK_SETTLES_WITH(
        ow_sql_run(db, ow_statement("WITH a AS (SELECT 1) DELETE FROM t"), .shared = true),
        OW_MISUSE);
    CHECK_ROWS(ow_sql_run(db, ow_statement("SELECT 1 AS a; -- fine"), .shared = true),
               "[{\"a\":1}]");
    CHECK_IDS("");
}

APP_TEST(cached_statements_are_evicted_and_follow_the_schema, declare_small_limits) {
    await_success(insert_row(db, 1));
    for (int i = 0; i < 300; i++)
        CHECK_ROWS(ow_sql(db, ow_format("SELECT %d AS n", i)), ow_format("[{\"n\":%d}]", i));
    CHECK_ROWS(ow_sql(db, "SELECT * FROM t"), "[{\"id\":1,\"name\":\"x\"}]");
    await_success(ow_sql(db, "ALTER TABLE t ADD more"));
    CHECK_ROWS(ow_sql(db, "SELECT * FROM t"), "[{\"id\":1,\"name\":\"x\",\"more\":null}]");
}

APP_TEST(the_writer_is_durable_and_uses_wal, declare_file_database) {
    CHECK_ROWS(ow_sql(db, "PRAGMA synchronous"), "[{\"synchronous\":2}]");
    CHECK_ROWS(ow_sql(db, "PRAGMA journal_mode"), "[{\"journal_mode\":\"wal\"}]");
}

APP_TEST(a_deadline_interrupts_a_statement_and_not_the_next, declare_small_limits) {
    CHECK_SETTLES_WITH(ow_timeout(ow_sql(db, INFINITE_READ), 20), OW_TIMEOUT);
    for (int i = 0; i < 100; i++) {
        ow_future *dropped = ow_sql(db, SELECT_NUMBERS, i), *next = ow_sql(db, SELECT_NUMBERS, 300);
        usleep((unsigned)i * 3);
        ow_cancel(dropped);
        CHECK_INT(ow_json_count(ow_result_rows(await_success(next))), 300);
    }
}

APP_TEST(an_interrupted_write_is_known_to_be_rolled_back, declare_file_database) {
    ow_future *write = ow_sql(db, INFINITE_CTE "INSERT INTO t SELECT i, 'x' FROM n WHERE i < 5");
    CHECK_SETTLES_WITH(ow_timeout(write, 20), OW_TIMEOUT);
    CHECK(!ow_result_outcome_unknown(write));
    await_success(insert_row(db, 7));
    CHECK_IDS("7");
}

APP_TEST(a_cancelled_write_that_took_effect_reports_outcome_unknown, declare_memory_database) {
    ow_json *stored_row = NULL;
    for (int id = 0; id < 20 || (!stored_row && id < 200); id++) {
        ow_future *write = insert_row(db, id);
        if (id)
            usleep((unsigned)(id * id));
        ow_cancel(write);
        stored_row = ow_result_row(await_success(ow_sql(db, "SELECT id FROM t WHERE id = $1", id)));
        CHECK_INT(ow_result_outcome_unknown(write), stored_row != NULL);
    }
    CHECK(stored_row != NULL);
}

APP_TEST(a_full_queue_rejects_at_once_and_a_cancelled_waiter_frees_its_slot, declare_small_limits) {
    ow_future *reads[3];
    for (int i = 0; i < 3; i++)
        reads[i] = ow_sql(db, INFINITE_READ);
    CHECK_SETTLES_WITH(ow_sql(db, "SELECT 1"), OW_BUSY);
    for (int i = 2; i >= 0; i--)
        ow_cancel(reads[i]);

    ow_database *holder = ow_sql_begin(db);
    ow_future *first = insert_row(db, 1), *second = insert_row(db, 2);
    CHECK_SETTLES_WITH(insert_row(db, 3), OW_BUSY);
    ow_cancel(first);
    CHECK_OK(ow_await_all(second, insert_row(db, 4), ow_sql_commit(holder)));
    CHECK_IDS("2,4");
}

APP_TEST(a_result_over_the_limit_fails_and_rolls_back_its_write, declare_small_limits) {
    CHECK_SETTLES_WITH(ow_sql(db, SELECT_NUMBERS, 100000), OW_REPLY_TOO_LARGE);
    ow_future *write = ow_sql(db, "INSERT INTO t VALUES (1, 'x') RETURNING zeroblob(2000000)");
    CHECK_SETTLES_WITH(write, OW_REPLY_TOO_LARGE);
    CHECK(!ow_result_outcome_unknown(write));
    CHECK_IDS("");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sqlite_test(values_are_returned_with_their_types_and_every_digit),
        sqlite_test(a_statement_binds_64_values_and_the_c23_constants),
        sqlite_test(another_statements_rowid_is_not_reported_from_a_file),
        sqlite_test(another_statements_rowid_is_not_reported_from_memory),
        sqlite_test(a_blob_is_base64_in_json_also_after_a_copy),
        sqlite_test(an_error_does_not_quote_a_bound_value),
        sqlite_test(a_wide_row_takes_its_values_from_an_array),
        sqlite_test(a_pragma_cannot_replace_the_deadline_aware_busy_handler),
        sqlite_test(only_a_write_counts_changed_rows),
        sqlite_test(errors_have_a_class_a_code_and_a_message),
        sqlite_test(a_malformed_call_is_rejected_and_changes_nothing),
        sqlite_test(cached_statements_are_evicted_and_follow_the_schema),
        sqlite_test(the_writer_is_durable_and_uses_wal),
        sqlite_test(a_deadline_interrupts_a_statement_and_not_the_next),
        sqlite_test(an_interrupted_write_is_known_to_be_rolled_back),
        sqlite_test(a_cancelled_write_that_took_effect_reports_outcome_unknown),
        sqlite_test(a_full_queue_rejects_at_once_and_a_cancelled_waiter_frees_its_slot),
        sqlite_test(a_result_over_the_limit_fails_and_rolls_back_its_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
