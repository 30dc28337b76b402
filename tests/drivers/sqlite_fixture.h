/* Tests on an SQLite file of their own, which has a table t(id, name). */
#pragma once

#include "support/app_check.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An infinite recursive CTE. INFINITE_READ never ends and returns no row. */
#define INFINITE_CTE "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
#define INFINITE_READ INFINITE_CTE "SELECT count(*) FROM n"
#define SELECT_NUMBERS                                                                             \
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) "                \
    "SELECT i, 'row ' || i AS name FROM n"

static ow_database *db;
static char directory[64], path[96];

static inline ow_status create_table(void *) {
    return ow_await(ow_sql(db, "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT NOT NULL)"));
}

static inline void declare_file_database(ow_app *app) {
    ow_app_sqlite(app);
    ow_app_default(app, "database.main.url", ow_format("sqlite:%s", path));
    db = ow_app_database(app, "main");
    ow_app_on_start(app, create_table, NULL);
}

static inline void declare_memory_database(ow_app *app) {
    declare_file_database(app);
    ow_app_default(app, "database.main.url", "sqlite::memory:");
}

static inline void declare_small_limits(ow_app *app) {
    declare_file_database(app);
    ow_app_default(app, "database.main.readers", "1");
    ow_app_default(app, "database.main.queue", "2");
    ow_app_default(app, "database.main.cursors", "1");
    ow_app_default(app, "database.main.result_limit", "1M");
}

static inline int create_directory(void **) {
    (void)snprintf(directory, sizeof directory, "/tmp/outwait-sqlite-XXXXXX");
    if (!mkdtemp(directory))
        return -1;
    (void)snprintf(path, sizeof path, "%s/test.db", directory);
    return 0;
}

/* Fails if a connection was left open, since the WAL file would still exist. */
static inline int remove_directory(void **) {
    (void)unlink(path);
    return rmdir(directory);
}

#define sqlite_test(name) cmocka_unit_test_setup_teardown(name, create_directory, remove_directory)

#define CHECK_ROWS(future, json)                                                                   \
    CHECK_TEXT(ow_json_write(ow_result_rows(await_success(future))).data, json)
#define CHECK_SETTLES_WITH(future, status)                                                         \
    CHECK_STATUS(ow_result_status(await_settled(future)), status)
#define CHECK_IDS(ids)                                                                             \
    CHECK_ROWS(ow_sql(db, "SELECT ifnull(group_concat(id), '') AS ids FROM t"),                    \
               "[{\"ids\":\"" ids "\"}]")

static inline ow_future *insert_row(ow_database *database, int id) {
    return ow_sql(database, "INSERT INTO t VALUES ($1, 'x')", id);
}
