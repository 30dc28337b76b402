/* The demo's database: SQLite, in memory unless database.store.url names a file. The file carries
 * the version of its format, and each start brings it up to date in one transaction. */
#include "demo.h"

ow_database *store;

/* A released migration is never edited: a change is a new one, with the next version. */
static const struct {
    int version;
    const char *sql;
} migrations[] = {
    {1, "CREATE TABLE member (email TEXT PRIMARY KEY COLLATE NOCASE, name TEXT NOT NULL,"
        " age INTEGER, news BOOLEAN NOT NULL)"},
    {1, "CREATE TABLE tip (product TEXT PRIMARY KEY, text TEXT NOT NULL)"},
    {1, "INSERT INTO tip VALUES ('1', 'Keep it dry.'), ('2', 'Three minutes for a soft yolk.')"},
};
enum { MIGRATION_COUNT = sizeof migrations / sizeof *migrations };

static ow_status upgrade(void *) {
    ow_database *change = ow_sql_begin(store);
    ow_future *asked = ow_sql(change, "PRAGMA user_version");
    OW_TRY(ow_await(asked));
    int64_t found = 0;
    int latest = migrations[MIGRATION_COUNT - 1].version;
    if (!ow_json_to_int(ow_json_at(ow_result_row(asked), 0), &found) || found > latest)
        return ow_fail(OW_FAILED,
                       "the database has format %d, and this demo knows formats up to %d: run a "
                       "newer demo, or set database.store.url to another file",
                       (int)found, latest);
    for (int i = 0; i < MIGRATION_COUNT; i++)
        if (migrations[i].version > found)
            ow_sql(change, migrations[i].sql);
    ow_sql(change, ow_format("PRAGMA user_version = %d", latest)); /* a pragma binds no values */
    return ow_await(ow_sql_commit(change));
}

void add_store(ow_app *app) {
    ow_app_sqlite(app);
    ow_app_default(app, "database.store.url", "sqlite::memory:");
    store = ow_app_database(app, "store");
    ow_app_on_start(app, upgrade, NULL);
}
