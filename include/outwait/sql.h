/* SQL, with one API for SQLite and PostgreSQL. Each statement is a future of its rows.
 *
 * A call runs one statement. Its parameters are bound to $1, $2 and so on, and are never
 * interpolated into the SQL. All arguments are copied. A constraint violation or a serialization
 * failure fails with OW_CONFLICT, a full queue with OW_BUSY, a result over the size limit with
 * OW_REPLY_TOO_LARGE, and any other engine error with OW_FAILED. */
#ifndef OUTWAIT_SQL_H
#define OUTWAIT_SQL_H

#include <outwait/app.h>
#include <outwait/future.h>
#include <outwait/json.h>

/* A handle that runs statements: a database, or a transaction on one. */
typedef struct ow_database ow_database;

/* Each registers a driver and its URL scheme. They are in separate libraries: outwait::sqlite and
 * outwait::postgres. Call them from `main`. */
OW_API void ow_app_sqlite(ow_app *app);
OW_API void ow_app_postgres(ow_app *app);

/* Declares a database, whose URL is the setting "database.NAME.url". Call it from `main`; any loop
 * may use the result. */
OW_API ow_database *ow_app_database(ow_app *app, const char *name);

/* A parameter to bind. Text whose `data` is NULL binds SQL NULL. */
typedef struct ow_sql_value {
    ow_value value;
    bool is_bytes; /* the text is a BLOB or a bytea */
} ow_sql_value;

/* A statement's text and parameters. For more than 64, fill an array with OW_SQL_VALUE. */
typedef struct ow_statement {
    const char *text;
    const ow_sql_value *values;
    size_t count;
} ow_statement;

/* Builds a statement from its text and up to 64 values: strings, ow_strs, numbers, bools, NULL,
 * nullptr or ow_sql_bytes. The result is valid only in the enclosing block, so pass it directly to
 * a call. */
#define ow_statement(...) OW_TEXT_AND_VALUES_(ow_statement, ow_sql_value, OW_SQL_ITEM_, __VA_ARGS__)

typedef struct ow_sql_options {
    /* For a short read: lets PostgreSQL batch it in one round trip with other requests' reads. It
     * makes the statement read-only on both engines. It has no effect in a transaction. */
    bool shared;
    /* Treats the statement as a write regardless of its first keyword, so SQLite runs it on the
     * writer connection. */
    bool writes;
} ow_sql_options;

/* Starts a statement. The arguments after `db` are those of ow_statement.
 *     ow_future *user = ow_sql(db, "SELECT name FROM users WHERE id = $1", id); */
#define ow_sql(db, ...) ow_sql_run_with(db, ow_statement(__VA_ARGS__), NULL)

/* Like ow_sql, with options.
 *     ow_sql_run(db, ow_statement("SELECT name FROM users WHERE id = $1", id), .shared = true) */
#define ow_sql_run(db, statement, ...)                                                             \
    ow_sql_run_with(db, statement, &(ow_sql_options){__VA_ARGS__})
OW_API ow_future *ow_sql_run_with(ow_database *db, ow_statement statement,
                                  const ow_sql_options *options);

/* Returns the rows, as an array of objects keyed by column name; NULL if the statement failed. SQL
 * NULL is null, and numbers keep full precision. A BLOB is a string: ow_json_to_str returns its raw
 * bytes, and JSON output encodes it in base64. PostgreSQL's json, jsonb and arrays are parsed, and
 * its timestamps are in RFC 3339. Its numeric, and every other type but boolean, is a string. */
OW_API ow_json *ow_result_rows(const ow_future *statement);

/* Returns the first row; NULL if there is none. */
OW_API ow_json *ow_result_row(const ow_future *statement);

/* Returns the number of rows that an INSERT, UPDATE or DELETE affected; otherwise 0. */
OW_API int64_t ow_result_changed(const ow_future *statement);

/* The class of an engine error, common to both engines. */
typedef enum ow_sql_error {
    OW_SQL_NO_ERROR,      /* success, or a failure that the engine did not report */
    OW_SQL_UNIQUE,        /* a unique constraint or a primary key */
    OW_SQL_CONSTRAINT,    /* a foreign key, NOT NULL, CHECK or another constraint */
    OW_SQL_SERIALIZATION, /* or a deadlock: retrying the whole transaction may succeed */
    OW_SQL_OTHER,
} ow_sql_error;

/* Return the error's class, and the engine's own code: an SQLSTATE, SQLite's extended result code
 * in decimal, or "". */
OW_API ow_sql_error ow_result_sql_error(const ow_future *statement);
OW_API const char *ow_result_sql_code(const ow_future *statement);

/* Returns the engine's complete message, or "". It may quote a bound value, so ow_result_error and
 * the log have only the part that cannot. It lives as long as the future. */
OW_API const char *ow_result_sql_message(const ow_future *statement);

typedef struct ow_transaction_options {
    bool serializable; /* always so on SQLite; if false, the server's default isolation level */
} ow_transaction_options;

/* Starts a transaction, which accepts statements immediately and runs them in order on one
 * connection. The first that fails or is cancelled rolls it back, and fails the remaining
 * statements and the commit in the same way, so it is enough to await the commit. It also rolls
 * back as soon as the current scope ends or is cancelled. Use it in that scope or a nested one. */
#define ow_sql_begin(db, ...) ow_sql_begin_with(db, &(ow_transaction_options){__VA_ARGS__})
OW_API ow_database *ow_sql_begin_with(ow_database *db, const ow_transaction_options *options);

/* Returns the future of the transaction's BEGIN. Await it to know that the transaction has acquired
 * its connection. */
OW_API ow_future *ow_sql_begun(ow_database *transaction);

/* Each ends the transaction, after the preceding statements. A commit is never retried: after a
 * failure, check ow_result_outcome_unknown. Rolling back a failed transaction succeeds. */
OW_API ow_future *ow_sql_commit(ow_database *transaction);
OW_API ow_future *ow_sql_rollback(ow_database *transaction);

/* Streams the rows of one query, of any size, in batches. */
typedef struct ow_cursor ow_cursor;

/* Creates a cursor for a query, outside any transaction. The arguments are those of ow_sql. It
 * holds a connection from its first batch until its last, or until the current scope ends. */
#define ow_sql_cursor(db, ...) ow_sql_cursor_with(db, ow_statement(__VA_ARGS__))
OW_API ow_cursor *ow_sql_cursor_with(ow_database *db, ow_statement statement);

/* Starts fetching the next batch, of up to 1,000 rows or about 256 KiB. ow_result_rows returns the
 * batch, and the current scope owns it. An empty batch marks the end. There is no prefetching. */
OW_API ow_future *ow_sql_next(ow_cursor *cursor);

/* Calls `fn(row, arg)` for each row, and stops at the first failure. `fn` may suspend. Each batch
 * has its own scope (see ow_within), so memory use is constant. Suspends. */
OW_API [[nodiscard]] ow_status ow_sql_each(ow_cursor *cursor,
                                           ow_status (*fn)(ow_json *row, void *arg), void *arg);

#ifndef __cplusplus

/* Marks bytes to be bound as a BLOB or a bytea. */
static inline ow_sql_value ow_sql_bytes(ow_str bytes) {
    return (ow_sql_value){ow_value_str_(bytes), true};
}

/* Converts any value that ow_statement accepts to an ow_sql_value. */
#define OW_SQL_VALUE(x)                                                                            \
    _Generic((x), ow_sql_value: (x), default: ow_sql_plain_(OW_VALUE(OW_SQL_PLAIN_(x))))

#define OW_SQL_ITEM_(x) OW_SQL_VALUE(x),
static inline ow_sql_value ow_sql_plain_(ow_value value) {
    return (ow_sql_value){value, false};
}
/* Every branch of a _Generic must compile, whatever the type of `x`. */
#define OW_SQL_PLAIN_(x) _Generic((x), ow_sql_value: 0, void *: OW_SQL_NULL_(x), default: (x))
#define OW_SQL_NULL_(x) (const char *)_Generic((x), void *: (x), default: NULL)
#endif

#endif
