/* Large results on SQLite, buffered and streamed. */
#include "drivers/sqlite_fixture.h"

#include <malloc.h>
#include <time.h>

enum { LARGE_ROW_COUNT = 100000 };

static double measure_cpu_seconds(int row_count) {
    clock_t start = clock();
    CHECK_INT(ow_json_count(ow_result_rows(await_success(ow_sql(db, SELECT_NUMBERS, row_count)))),
              row_count);
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* Twenty times the rows: quadratic time would be 400 times as long. */
APP_TEST(a_hundred_thousand_rows_take_linear_time, declare_file_database) {
    double baseline_seconds = measure_cpu_seconds(LARGE_ROW_COUNT / 20);
    CHECK(measure_cpu_seconds(LARGE_ROW_COUNT) < 120 * baseline_seconds);
}

typedef struct {
    int64_t row_count;
    size_t baseline_bytes, peak_bytes; /* bytes from malloc; 0 under a sanitizer */
} row_stats;

static ow_status count_row(ow_json *row, void *arg) {
    row_stats *self = arg;
    int64_t number = 0;
    CHECK(ow_json_to_int(ow_json_get(row, "i"), &number) && number == ++self->row_count);
    if (number % 5000 == 0) {
        struct mallinfo2 heap = mallinfo2();
        size_t used = heap.uordblks + heap.hblkhd;
        self->baseline_bytes = self->baseline_bytes ? self->baseline_bytes : used;
        self->peak_bytes = used > self->peak_bytes ? used : self->peak_bytes;
    }
    return OW_OK;
}

APP_TEST(a_hundred_thousand_rows_stream_in_constant_memory, declare_small_limits) {
    row_stats stats = {0};
    CHECK_OK(ow_sql_each(ow_sql_cursor(db, SELECT_NUMBERS, LARGE_ROW_COUNT), count_row, &stats));
    CHECK_INT(stats.row_count, LARGE_ROW_COUNT);
    CHECK(stats.peak_bytes - stats.baseline_bytes < 1000000);
}

APP_TEST(batches_are_fetched_on_demand_and_end_with_an_empty_one, declare_small_limits) {
    ow_cursor *cursor = ow_sql_cursor(db, SELECT_NUMBERS, 1500);
    ow_future *first = ow_sql_next(cursor);
    CHECK_SETTLES_WITH(ow_sql_next(cursor), OW_MISUSE);
    CHECK_INT(ow_json_count(ow_result_rows(await_success(first))), 1000);
    CHECK_IDS(""); /* the one thread is free */
    CHECK_SETTLES_WITH(ow_sql_next(ow_sql_cursor(db, "SELECT 1")), OW_BUSY);
    CHECK_INT(ow_json_count(ow_result_rows(await_success(ow_sql_next(cursor)))), 500);
    CHECK_ROWS(ow_sql_next(cursor), "[]");
    CHECK_ROWS(ow_sql_next(ow_sql_cursor(db, "SELECT 1 AS a")), "[{\"a\":1}]");
}

static ow_status stop_iteration(ow_json *, void *) {
    return OW_NOT_FOUND;
}

static ow_status abandon_cursor(void *during_fetch) {
    ow_cursor *cursor = ow_sql_cursor(db, INFINITE_CTE "SELECT i FROM n");
    OW_TRY(ow_await(ow_sql_next(cursor)));
    if (during_fetch)
        ow_sql_next(cursor);
    return OW_OK;
}

/* An in-memory database has one connection, so each insert shows that the cursor released it. */
APP_TEST(an_abandoned_cursor_releases_its_connection, declare_memory_database) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, abandon_cursor, NULL));
    await_success(insert_row(db, 1));
    CHECK_OK(ow_within(OW_NO_TIMEOUT, abandon_cursor, db));
    await_success(insert_row(db, 2));
    CHECK_STATUS(
        ow_sql_each(ow_sql_cursor(db, SELECT_NUMBERS, LARGE_ROW_COUNT), stop_iteration, NULL),
        OW_NOT_FOUND);
    await_success(insert_row(db, 3));
}

APP_TEST(in_memory_nothing_waits_for_an_idle_cursor, declare_memory_database) {
    ow_cursor *cursor = ow_sql_cursor(db, SELECT_NUMBERS, 1500);
    ow_future *batch = ow_sql_next(cursor), *queued = insert_row(db, 1);
    await_success(batch);
    CHECK_SETTLES_WITH(queued, OW_BUSY);
    CHECK_CONTAINS(ow_result_error(queued), "an open cursor");
    CHECK_SETTLES_WITH(insert_row(db, 2), OW_BUSY);
    await_success(ow_sql_next(cursor));
    await_success(insert_row(db, 3));
    CHECK_IDS("3");
}

APP_TEST(a_cursor_that_fails_never_looks_finished, declare_file_database) {
    ow_cursor *cursor = ow_sql_cursor(db, "SELECT * FROM missing");
    CHECK_SETTLES_WITH(ow_sql_next(cursor), OW_FAILED);
    CHECK_SETTLES_WITH(ow_sql_next(cursor), OW_FAILED);
    CHECK_STATUS(ow_sql_each(ow_sql_cursor(db, "DELETE FROM t"), stop_iteration, NULL), OW_MISUSE);
    CHECK_CONTAINS(ow_error(), "a cursor must only read");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sqlite_test(a_hundred_thousand_rows_take_linear_time),
        sqlite_test(a_hundred_thousand_rows_stream_in_constant_memory),
        sqlite_test(batches_are_fetched_on_demand_and_end_with_an_empty_one),
        sqlite_test(an_abandoned_cursor_releases_its_connection),
        sqlite_test(in_memory_nothing_waits_for_an_idle_cursor),
        sqlite_test(a_cursor_that_fails_never_looks_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
