/* last_insert_rowid(), changes() and total_changes() describe a connection, which requests share.
 * Here they describe the caller's own transaction or statement, and otherwise fail. */
#include "drivers/sqlite/connection.h"

constexpr int64_t NO_ROWID = INT64_MIN;

void ow_sqlite_reset_write_counters(ow_sqlite_connection *self) {
    sqlite3_set_last_insert_rowid(self->handle, NO_ROWID);
    self->baseline_changes = sqlite3_total_changes64(self->handle);
}

static void return_if_known(sqlite3_context *context, bool is_known, int64_t value,
                            const char *error) {
    const ow_sqlite_connection *self = sqlite3_user_data(context);
    if (is_known) {
        sqlite3_result_int64(context, value);
        return;
    }
    ow_sql_fail(self->operation, OW_MISUSE, "%s", error);
    sqlite3_result_error(context, error, -1);
}

static void get_last_rowid(sqlite3_context *context, int, sqlite3_value **) {
    int64_t rowid = sqlite3_last_insert_rowid(sqlite3_context_db_handle(context));
    return_if_known(context, rowid != NO_ROWID, rowid,
                    "last_insert_rowid() needs an earlier INSERT in the same transaction: "
                    "use INSERT ... RETURNING");
}

static void return_changes(sqlite3_context *context, bool is_total) {
    const ow_sqlite_connection *self = sqlite3_user_data(context);
    int64_t total = sqlite3_total_changes64(self->handle) - self->baseline_changes;
    return_if_known(context, total || self->operation->connection,
                    is_total || !total ? total : sqlite3_changes64(self->handle),
                    "changes() and total_changes() count only within a transaction: "
                    "use ow_result_changed or RETURNING");
}

static void get_changes(sqlite3_context *context, int, sqlite3_value **) {
    return_changes(context, false);
}

static void get_total_changes(sqlite3_context *context, int, sqlite3_value **) {
    return_changes(context, true);
}

int ow_sqlite_replace_functions(ow_sqlite_connection *self) {
    static const struct {
        const char *name;
        typeof(get_changes) *call;
    } functions[] = {{"last_insert_rowid", get_last_rowid},
                     {"changes", get_changes},
                     {"total_changes", get_total_changes}};
    int code = SQLITE_OK;
    for (size_t i = 0; code == SQLITE_OK && i < OW_ARRAY_SIZE(functions); i++)
        code = sqlite3_create_function(self->handle, functions[i].name, 0,
                                       SQLITE_UTF8 | SQLITE_INNOCUOUS, self, functions[i].call,
                                       NULL, NULL);
    return code;
}
