/* Opening a connection, and keeping its prepared statements. */
#include "drivers/sqlite/connection.h"

#include <stdlib.h>

enum { MAX_CACHED_STATEMENTS = 128, STEPS_BETWEEN_CHECKS = 1000, LOCK_POLL_MS = 1 };

typedef struct {
    ow_list link;
    sqlite3_stmt *statement;
    size_t len;
    char text[];
} cached_statement;

static int is_cancelled(void *arg) {
    const ow_sqlite_connection *self = arg;
    return self->phase && *self->phase == OW_SQLITE_CANCELLED;
}

/* Another process has the lock. Only the operation's deadline ends the wait. */
static int wait_for_lock(void *arg, int) {
    const ow_sqlite_connection *self = arg;
    if (!self->phase || is_cancelled(arg))
        return false;
    sqlite3_sleep(LOCK_POLL_MS);
    return true;
}

static int on_commit(void *arg) {
    const ow_sqlite_connection *self = arg;
    return self->phase && !ow_sqlite_enter_phase(self->phase, OW_SQLITE_COMMITTING);
}

static ow_sql_error classify_error(int code) {
    if (code == SQLITE_CONSTRAINT_UNIQUE || code == SQLITE_CONSTRAINT_PRIMARYKEY ||
        code == SQLITE_CONSTRAINT_ROWID)
        return OW_SQL_UNIQUE;
    return (code & 0xff) == SQLITE_CONSTRAINT ? OW_SQL_CONSTRAINT : OW_SQL_OTHER;
}

void ow_sqlite_report_error(const ow_sqlite_connection *self, ow_sql_operation *operation) {
    int code = sqlite3_extended_errcode(self->handle);
    char digits[sizeof operation->code];
    (void)snprintf(digits, sizeof digits, "%u", (unsigned short)code);
    const char *message = sqlite3_errmsg(self->handle);
    bool may_quote_value = code == SQLITE_ERROR && self->current && operation->value_count;
    if (code == SQLITE_NOMEM)
        ow_sql_fail(operation, OW_NO_MEMORY, "SQLite ran out of memory");
    else
        ow_sql_set_engine_error(operation, classify_error(code), digits, message,
                                may_quote_value ? ow_sql_cut_before_values(message).len
                                                : strlen(message));
}

static int check_wal(void *arg, int, char **values, char **) {
    const ow_sqlite_connection *self = arg;
    return !ow_sqlite_is_in_memory(self->path) && strcmp(values[0], "wal") != 0;
}

/* Returns NULL, or a static error message. */
static const char *configure_connection(ow_sqlite_connection *self) {
    sqlite3_busy_handler(self->handle, wait_for_lock, self);
    sqlite3_progress_handler(self->handle, STEPS_BETWEEN_CHECKS, is_cancelled, self);
    /* When two connections switch a new file to WAL at once, SQLite returns SQLITE_BUSY without
     * calling the busy handler. */
    int code;
    do
        code = sqlite3_exec(self->handle, "PRAGMA journal_mode = WAL", check_wal, self, NULL);
    while (code == SQLITE_BUSY && wait_for_lock(self, 0));
    if (code == SQLITE_ABORT)
        return "journal_mode cannot be set to WAL";
    if (code == SQLITE_OK)
        code = sqlite3_exec(self->handle,
                            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                            "PRAGMA journal_size_limit = 67108864",
                            NULL, NULL, NULL);
    if (code == SQLITE_OK)
        code = ow_sqlite_replace_functions(self);
    if (code == SQLITE_OK && self->is_read_only)
        code = sqlite3_exec(self->handle, "PRAGMA query_only = ON", NULL, NULL, NULL);
    /* Last, since switching to WAL is itself a commit, and not the operation's. */
    sqlite3_commit_hook(self->handle, on_commit, self);
    return code == SQLITE_OK ? NULL : sqlite3_errstr(code);
}

bool ow_sqlite_open(ow_sqlite_connection *self, ow_sql_operation *operation) {
    if (self->handle) {
        /* PRAGMA busy_timeout may have installed a busy handler that ignores the deadline. */
        sqlite3_busy_handler(self->handle, wait_for_lock, self);
        return true;
    }
    ow_list_init(&self->cache);
    int code =
        sqlite3_open_v2(self->path, &self->handle,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    const char *error = code == SQLITE_OK ? configure_connection(self) : sqlite3_errstr(code);
    if (!error)
        return true;
    ow_sql_fail(operation, OW_FAILED, "cannot open %s: %s", self->path, error);
    ow_sqlite_close(self);
    return false;
}

static void evict_oldest(ow_sqlite_connection *self) {
    cached_statement *oldest =
        OW_CONTAINER_OF(ow_list_pop_front(&self->cache), cached_statement, link);
    self->cached_count--;
    sqlite3_finalize(oldest->statement);
    free(oldest);
}

void ow_sqlite_close(ow_sqlite_connection *self) {
    while (self->cached_count)
        evict_oldest(self);
    sqlite3_close(self->handle);
    self->handle = NULL;
    self->needs_reopen = false;
}

static bool is_blank(const ow_sqlite_connection *self, const char *rest) {
    sqlite3_stmt *next = NULL;
    bool blank = sqlite3_prepare_v2(self->handle, rest, -1, &next, NULL) == SQLITE_OK && !next;
    sqlite3_finalize(next);
    return blank;
}

static cached_statement *compile_statement(ow_sqlite_connection *self, ow_sql_operation *operation,
                                           ow_str text) {
    cached_statement *entry = calloc(1, sizeof *entry + text.len);
    const char *rest = NULL;
    if (!entry)
        ow_sql_fail(operation, OW_NO_MEMORY, "out of memory preparing the statement");
    else if (sqlite3_prepare_v3(self->handle, text.data, -1, SQLITE_PREPARE_PERSISTENT,
                                &entry->statement, &rest) != SQLITE_OK)
        ow_sqlite_report_error(self, operation);
    else if (!entry->statement || (*rest && !is_blank(self, rest))) {
        ow_sql_fail(operation, OW_MISUSE, "a call takes exactly one statement");
        /* Merely preparing a PRAGMA applies it, and a dump starts by turning foreign_keys off. */
        sqlite3_exec(self->handle, "PRAGMA foreign_keys = ON", NULL, NULL, NULL);
    } else {
        entry->len = text.len;
        memcpy(entry->text, text.data, text.len);
        return entry;
    }
    sqlite3_finalize(entry ? entry->statement : NULL);
    free(entry);
    return NULL;
}

static cached_statement *find_statement(ow_sqlite_connection *self, ow_str text) {
    for (ow_list *link = self->cache.prev; link != &self->cache; link = link->prev) {
        cached_statement *entry = OW_CONTAINER_OF(link, cached_statement, link);
        if (ow_str_equal((ow_str){entry->text, entry->len}, text))
            return entry;
    }
    return NULL;
}

sqlite3_stmt *ow_sqlite_prepare(ow_sqlite_connection *self, ow_sql_operation *operation,
                                ow_str text) {
    cached_statement *entry = find_statement(self, text);
    if (entry)
        ow_list_remove(&entry->link);
    else if (!(entry = compile_statement(self, operation, text)))
        return NULL;
    else if (++self->cached_count > MAX_CACHED_STATEMENTS)
        evict_oldest(self);
    ow_list_push_back(&self->cache, &entry->link);
    return entry->statement;
}
