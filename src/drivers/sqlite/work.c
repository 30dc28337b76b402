/* Running an operation on a connection: binding, stepping, and leaving no transaction open by
 * accident. */
#include "drivers/sqlite/connection.h"

#include <inttypes.h>
#include <math.h>

/* SQLite's integers are signed, so a larger one is bound as text, to avoid rounding. */
static int bind_uint(sqlite3_stmt *statement, int index, uint64_t number) {
    if (number <= INT64_MAX)
        return sqlite3_bind_int64(statement, index, (int64_t)number);
    char digits[sizeof "18446744073709551615"];
    int len = snprintf(digits, sizeof digits, "%" PRIu64, number);
    return sqlite3_bind_text(statement, index, digits, len, SQLITE_TRANSIENT);
}

static int bind_value(sqlite3_stmt *statement, int index, const ow_sql_value *bound) {
    const ow_value *value = &bound->value;
    switch (value->type) {
    case OW_VALUE_INT:
        return sqlite3_bind_int64(statement, index, value->as.integer);
    case OW_VALUE_UINT:
        return bind_uint(statement, index, value->as.natural);
    case OW_VALUE_DOUBLE:
        return sqlite3_bind_double(statement, index, value->as.real);
    case OW_VALUE_BOOL:
        return sqlite3_bind_int(statement, index, value->as.truth);
    case OW_VALUE_TEXT:
        break;
    }
    ow_str text = value->as.text; /* a NULL pointer binds NULL */
    if (bound->is_bytes)
        return sqlite3_bind_blob64(statement, index, text.data, text.len, SQLITE_STATIC);
    return sqlite3_bind_text64(statement, index, text.data, text.len, SQLITE_STATIC, SQLITE_UTF8);
}

/* To SQLite "$2" is a name, and parameters are numbered in the order of their first use. */
static bool bind_parameters(ow_sqlite_connection *self, ow_sql_operation *operation) {
    int count = sqlite3_bind_parameter_count(self->current);
    bool matches = (size_t)count == operation->value_count;
    for (int index = 1; matches && index <= count; index++) {
        const char *name = sqlite3_bind_parameter_name(self->current, index);
        int64_t number = 0;
        matches = name && name[0] == '$' && ow_str_to_int(ow_str_of(name + 1), &number) &&
                  number >= 1 && number <= count;
        if (matches &&
            bind_value(self->current, index, &operation->values[number - 1]) != SQLITE_OK) {
            ow_sqlite_report_error(self, operation);
            return false;
        }
    }
    if (!matches)
        ow_sql_fail(operation, OW_MISUSE,
                    "the statement was given %zu values: its parameters must be "
                    "exactly $1, $2 and so on, one per value",
                    operation->value_count);
    return matches;
}

static void name_columns(sqlite3_stmt *statement, ow_sql_operation *operation, int count) {
    ow_sql_set_column_count(operation, (size_t)count);
    for (int i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(statement, i);
        if (name)
            ow_sql_set_column_name(operation, (size_t)i, ow_str_of(name));
        else
            ow_sql_fail(operation, OW_NO_MEMORY, "out of memory for a column name");
    }
}

/* SQLite has no booleans, but a column that is declared as one reads as PostgreSQL's does. */
static void add_integer(sqlite3_stmt *statement, ow_sql_operation *operation, int column,
                        ow_buf *digits) {
    int64_t number = sqlite3_column_int64(statement, column);
    const char *type = number == 0 || number == 1 ? sqlite3_column_decltype(statement, column) : "";
    if (type && ow_str_starts_with_nocase(ow_str_of(type), OW_STR("bool")))
        ow_sql_add_bool(operation, number);
    else
        ow_buf_add_int(digits, number);
}

static void add_real(double number, ow_buf *digits) {
    if (isinf(number))
        ow_buf_add(digits, number > 0 ? OW_STR("Infinity") : OW_STR("-Infinity"));
    else
        ow_buf_add_double(digits, number);
}

static void add_bytes(sqlite3_stmt *statement, ow_sql_operation *operation, int column,
                      bool is_text) {
    const void *data = is_text ? (const void *)sqlite3_column_text(statement, column)
                               : sqlite3_column_blob(statement, column);
    if (!data && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
        ow_sql_fail(operation, OW_NO_MEMORY, "out of memory for a column value");
    ow_str bytes = {data, (size_t)sqlite3_column_bytes(statement, column)};
    (is_text ? ow_sql_add_text : ow_sql_add_bytes)(operation, bytes);
}

static void add_cell(sqlite3_stmt *statement, ow_sql_operation *operation, int column,
                     ow_buf *digits) {
    int type = sqlite3_column_type(statement, column);
    digits->len = 0;
    if (type == SQLITE_INTEGER)
        add_integer(statement, operation, column, digits);
    else if (type == SQLITE_FLOAT)
        add_real(sqlite3_column_double(statement, column), digits);
    else if (type == SQLITE_NULL)
        ow_sql_add_null(operation);
    else
        add_bytes(statement, operation, column, type == SQLITE_TEXT);
    if (digits->failed)
        ow_sql_fail(operation, OW_NO_MEMORY, "out of memory formatting a number");
    else if (digits->len)
        ow_sql_add_number(operation, ow_buf_as_str(digits));
}

static void add_row(sqlite3_stmt *statement, ow_sql_operation *operation, ow_buf *digits) {
    int count = sqlite3_column_count(statement);
    if (!ow_sql_has_columns(operation))
        name_columns(statement, operation, count);
    ow_sql_add_row(operation);
    for (int i = 0; i < count; i++)
        add_cell(statement, operation, i, digits);
}

static void step_statement(ow_sqlite_connection *self, ow_sql_operation *operation) {
    int64_t before = sqlite3_total_changes64(self->handle);
    ow_buf digits = {0};
    int code = SQLITE_ROW;
    while (operation->status == OW_OK && !operation->has_more &&
           (code = sqlite3_step(self->current)) == SQLITE_ROW) {
        add_row(self->current, operation, &digits);
        operation->has_more = ow_sql_is_batch_full(operation);
    }
    ow_buf_free(&digits);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        ow_sqlite_report_error(self, operation);
    else if (sqlite3_total_changes64(self->handle) != before) /* else the count is stale */
        operation->changed_row_count = sqlite3_changes64(self->handle);
}

static bool begin_statement(ow_sqlite_connection *self, ow_sql_operation *operation) {
    /* Taking the write lock first means that no later statement can lose a race for it. */
    ow_str text = operation->kind == OW_SQL_BEGIN ? OW_STR("BEGIN IMMEDIATE") : operation->text;
    if (!ow_sqlite_open(self, operation))
        return false;
    if (!operation->connection)
        ow_sqlite_reset_write_counters(self);
    self->current = ow_sqlite_prepare(self, operation, text);
    return self->current && bind_parameters(self, operation);
}

static void end_statement(ow_sqlite_connection *self, ow_sql_operation *operation) {
    /* Resetting a write whose rows were not all read would otherwise commit it. */
    if (operation->status != OW_OK)
        operation->outcome_unknown = !ow_sqlite_enter_phase(self->phase, OW_SQLITE_CANCELLED);
    if (!self->current)
        return;
    sqlite3_reset(self->current);
    sqlite3_clear_bindings(self->current);
    self->current = NULL;
}

static bool is_in_transaction(const ow_sqlite_connection *self) {
    return self->handle && !sqlite3_get_autocommit(self->handle);
}

/* Returns whether the operation keeps the connection. */
static bool settle_transaction(ow_sqlite_connection *self, ow_sql_operation *operation) {
    if (operation->kind == OW_SQL_BEGIN && operation->status == OW_OK)
        operation->connection = self;
    if (operation->connection &&
        (operation->kind == OW_SQL_BEGIN || operation->kind == OW_SQL_STATEMENT)) {
        if (!is_in_transaction(self))
            ow_sql_fail(operation, OW_MISUSE,
                        "the statement ended its transaction: use ow_sql_commit");
        return true;
    }
    if (!is_in_transaction(self))
        return false;
    if (operation->kind == OW_SQL_STATEMENT)
        ow_sql_fail(operation, OW_MISUSE, "the statement opened a transaction: use ow_sql_begin");
    if (sqlite3_exec(self->handle, "ROLLBACK", NULL, NULL, NULL) != SQLITE_OK)
        ow_sqlite_close(self);
    return false;
}

/* SQLite falls back to read-only if it cannot open a file for writing, even when the cause is a
 * lack of descriptors, and never retries. */
static bool was_denied_writing(const ow_sqlite_connection *self) {
    return self->handle && !self->is_read_only && !ow_sqlite_is_in_memory(self->path) &&
           sqlite3_errcode(self->handle) == SQLITE_READONLY;
}

bool ow_sqlite_run_operation(ow_sqlite_connection *self, ow_sql_operation *operation,
                             atomic_int *phase) {
    self->phase = phase;
    self->operation = operation;
    if (*phase == OW_SQLITE_CANCELLED)
        ow_sql_fail(operation, OW_CANCELLED, "statement cancelled");
    else if (operation->kind != OW_SQL_ROLLBACK &&
             (self->current || begin_statement(self, operation)))
        step_statement(self, operation);
    self->needs_reopen |= operation->status != OW_OK && was_denied_writing(self);
    if (!operation->has_more)
        end_statement(self, operation);
    self->phase = NULL;
    bool keeps_connection = operation->has_more || settle_transaction(self, operation);
    if (!keeps_connection && self->needs_reopen)
        ow_sqlite_close(self);
    return keeps_connection;
}
