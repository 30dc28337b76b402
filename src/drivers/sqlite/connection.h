/* One SQLite connection. Everything here blocks, and one thread at a time uses a connection. */
#pragma once

#include "sql/driver.h"

#include <sqlite3.h>
#include <stdatomic.h>

/* An operation leaves RUNNING once, by whichever comes first of its commit and its cancellation. So
 * a cancelled write is known to have been undone, unless its commit had begun. */
typedef enum ow_sqlite_phase {
    OW_SQLITE_RUNNING,
    OW_SQLITE_CANCELLED,
    OW_SQLITE_COMMITTING,
} ow_sqlite_phase;

/* Moves from RUNNING to `next`. Returns whether the phase is now `next`. Any thread. */
static inline bool ow_sqlite_enter_phase(atomic_int *phase, ow_sqlite_phase next) {
    int expected = OW_SQLITE_RUNNING;
    return atomic_compare_exchange_strong(phase, &expected, (int)next) || expected == (int)next;
}

typedef struct ow_sqlite_connection {
    ow_list link; /* among the idle readers */
    const char *path;
    bool is_read_only;
    bool needs_reopen; /* once no operation holds the connection */
    sqlite3 *handle;   /* NULL until its first operation */
    /* The phase of the running operation, or NULL. It is the only way to interrupt the connection,
     * so a late cancellation cannot reach the next operation. */
    atomic_int *phase;
    ow_sql_operation *operation; /* the latest */
    int64_t baseline_changes;    /* rows changed before the current transaction or lone statement */
    sqlite3_stmt *current;       /* being stepped, or paused between a stream's batches */
    ow_list cache;               /* prepared statements, most recently used last */
    size_t cached_count;
} ow_sqlite_connection;

static inline bool ow_sqlite_is_in_memory(const char *path) {
    return strcmp(path, ":memory:") == 0;
}

/* Opens the connection unless it is open. False after failing the operation. */
bool ow_sqlite_open(ow_sqlite_connection *self, ow_sql_operation *operation);
void ow_sqlite_close(ow_sqlite_connection *self);

/* functions.c. The first replaces the SQL functions that report earlier writes, and returns
 * SQLite's code. The second makes those functions ignore the writes before the operation that is
 * about to start. */
int ow_sqlite_replace_functions(ow_sqlite_connection *self);
void ow_sqlite_reset_write_counters(ow_sqlite_connection *self);

/* The prepared form of `text`, which the connection keeps. NULL after failing the operation. */
sqlite3_stmt *ow_sqlite_prepare(ow_sqlite_connection *self, ow_sql_operation *operation,
                                ow_str text);

/* Fails the operation with the connection's latest error. */
OW_COLD void ow_sqlite_report_error(const ow_sqlite_connection *self, ow_sql_operation *operation);

/* Runs an operation, or the next batch of a stream. Returns whether the operation keeps the
 * connection. */
bool ow_sqlite_run_operation(ow_sqlite_connection *self, ow_sql_operation *operation,
                             atomic_int *phase);
