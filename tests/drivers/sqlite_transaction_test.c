/* Transactions, on SQLite. A write that succeeds afterwards shows that none was left open. */
#include "drivers/sqlite_fixture.h"

APP_TEST(statements_run_in_order_and_are_visible_only_after_the_commit, declare_file_database) {
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, 1);
    ow_sql(tx, "SAVEPOINT s");
    insert_row(tx, 2);
    ow_sql(tx, "ROLLBACK TO s");
    CHECK_ROWS(ow_sql(tx, "SELECT id FROM t"), "[{\"id\":1}]");
    CHECK_OK(ow_result_status(ow_sql_begun(tx)));
    CHECK_IDS("");
    await_success(ow_sql_commit(tx));
    CHECK_IDS("1");
    CHECK_SETTLES_WITH(insert_row(tx, 3), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql_commit(db), OW_MISUSE);
}

APP_TEST(a_rollback_undoes_everything, declare_file_database) {
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, 1);
    CHECK_OK(ow_await_all(ow_sql_rollback(tx), insert_row(db, 2)));
    CHECK_IDS("2");
}

APP_TEST(the_first_failure_fails_the_commit_in_the_same_way, declare_file_database) {
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, 1);
    insert_row(tx, 1);
    insert_row(tx, 2);
    ow_future *commit = ow_sql_commit(tx);
    CHECK_SETTLES_WITH(commit, OW_CONFLICT);
    CHECK_INT(ow_result_sql_error(commit), OW_SQL_UNIQUE);
    CHECK_CONTAINS(ow_result_error(commit), "UNIQUE constraint failed");
    await_success(insert_row(db, 3));
    CHECK_IDS("3");
}

APP_TEST(a_statement_that_cannot_start_also_fails_the_transaction, declare_file_database) {
    ow_database *tx = ow_sql_begin(db), *other = ow_sql_begin(db);
    await_success(insert_row(tx, 1));
    ow_sql(tx, "COMMIT");
    CHECK_SETTLES_WITH(ow_sql_commit(tx), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql_commit(ow_sql_begin(other)), OW_MISUSE);
    CHECK_SETTLES_WITH(ow_sql(other, "nonsense"), OW_FAILED);
    CHECK_OK(ow_await_all(ow_sql_rollback(other), insert_row(db, 2)));
    CHECK_IDS("2");
}

APP_TEST(a_commit_that_a_deferred_constraint_rejects_is_rolled_back, declare_file_database) {
    await_success(
        ow_sql(db, "CREATE TABLE child (parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)"));
    ow_database *tx = ow_sql_begin(db);
    insert_row(tx, 1);
    await_success(ow_sql(tx, "INSERT INTO child VALUES (9)"));
    ow_future *commit = ow_sql_commit(tx);
    CHECK_SETTLES_WITH(commit, OW_CONFLICT);
    CHECK(!ow_result_outcome_unknown(commit));
    await_success(insert_row(db, 2));
    CHECK_IDS("2");
}

/* Returns at one of four points of a transaction. */
static ow_status abandon_transaction(void *arg) {
    int point = *(const int *)arg;
    ow_database *tx = ow_sql_begin(db);
    ow_future *written = insert_row(tx, 100);
    if (point == 1)
        return ow_await(ow_sql_begun(tx));
    if (point >= 2)
        OW_TRY(ow_await(written));
    if (point == 3)
        ow_sql(tx, INFINITE_READ);
    return OW_OK;
}

APP_TEST(a_scope_that_ends_at_any_point_rolls_back, declare_file_database) {
    for (int point = 0; point < 4; point++) {
        CHECK_STATUS(ow_within(OW_NO_TIMEOUT, abandon_transaction, &point), OW_MISUSE);
        await_success(insert_row(db, point));
    }
    CHECK_IDS("0,1,2,3");
}

static ow_status write_outside_transaction(void *) {
    return ow_await(insert_row(db, 2));
}

static ow_status exceed_deadline(void *) {
    insert_row(ow_sql_begin(db), 1);
    CHECK_STATUS(ow_sleep(OW_NO_TIMEOUT), OW_TIMEOUT);
    CHECK_OK(ow_shield(20000, write_outside_transaction, NULL));
    return OW_OK;
}

APP_TEST(a_deadline_rolls_back_while_its_scope_still_lives, declare_file_database) {
    CHECK_STATUS(ow_within(50, exceed_deadline, NULL), OW_TIMEOUT);
    CHECK_IDS("2");
}

static ow_status increment_id(void *) {
    ow_database *tx = ow_sql_begin(db);
    ow_future *read = ow_sql(tx, "SELECT id FROM t");
    OW_TRY(ow_await(read));
    int64_t id = 0;
    CHECK(ow_json_to_int(ow_json_get(ow_result_row(read), "id"), &id));
    ow_sql(tx, "UPDATE t SET id = $1", id + 1);
    return ow_await(ow_sql_commit(tx));
}

APP_TEST(concurrent_transactions_lose_no_update, declare_file_database) {
    await_success(insert_row(db, 0));
    ow_future *tasks[30];
    for (int i = 0; i < 30; i++)
        tasks[i] = ow_spawn(increment_id, &i);
    CHECK_OK(ow_await_all_of(tasks, 30));
    CHECK_IDS("30");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sqlite_test(statements_run_in_order_and_are_visible_only_after_the_commit),
        sqlite_test(a_rollback_undoes_everything),
        sqlite_test(the_first_failure_fails_the_commit_in_the_same_way),
        sqlite_test(a_statement_that_cannot_start_also_fails_the_transaction),
        sqlite_test(a_commit_that_a_deferred_constraint_rejects_is_rolled_back),
        sqlite_test(a_scope_that_ends_at_any_point_rolls_back),
        sqlite_test(a_deadline_rolls_back_while_its_scope_still_lives),
        sqlite_test(concurrent_transactions_lose_no_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
