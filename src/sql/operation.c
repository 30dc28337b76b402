/* An operation's lifecycle: copied from a statement, sent to its driver, completed, discarded. */
#include "sql/internal.h"

void *ow_sql_arena_new(ow_arena **arena, size_t size) {
    *arena = ow_arena_new(size);
    return *arena ? memset(*arena + 1, 0, size) : NULL;
}

static bool copy_statement(ow_sql_operation *operation, ow_statement statement) {
    operation->text = ow_str_of(statement.text);
    operation->text.data = ow_arena_copy(operation->arena, operation->text);
    if (!operation->text.data || !statement.count)
        return operation->text.data != NULL;
    ow_sql_value *values = ow_arena_alloc(operation->arena, statement.count * sizeof *values);
    if (!values)
        return false;
    for (size_t i = 0; i < statement.count; i++) {
        values[i] = statement.values[i];
        ow_str *text = &values[i].value.as.text;
        if (values[i].value.type != OW_VALUE_TEXT || !text->data)
            continue;
        text->data = ow_arena_copy(operation->arena, *text);
        if (!text->data)
            return false;
    }
    operation->values = values;
    operation->value_count = statement.count;
    return true;
}

ow_sql_operation *ow_sql_operation_new(const ow_sql_source *source, ow_sql_operation_kind kind,
                                       ow_statement statement) {
    ow_arena *arena;
    ow_sql_operation *operation =
        ow_sql_arena_new(&arena, sizeof *operation + source->driver->state_size);
    if (!operation)
        return NULL;
    operation->engine = source->engine;
    operation->kind = kind;
    operation->arena = arena;
    operation->state = operation + 1;
    operation->source = source;
    if (copy_statement(operation, statement))
        return operation;
    ow_arena_release(arena);
    return NULL;
}

void ow_sql_operation_send(ow_sql_operation *operation, bool is_needed) {
    const ow_sql_driver *driver = operation->source->driver;
    ow_loop_ref();
    ow_current.loop->external_operation_count++;
    if (operation->has_more) {
        operation->has_more = false;
        driver->resume(operation, is_needed);
    } else {
        driver->start(operation);
    }
}

/* Reuses `operation` as the ROLLBACK, so that cleanup allocates no memory. */
static void send_rollback(ow_sql_operation *operation) {
    operation->kind = OW_SQL_ROLLBACK;
    operation->text = OW_STR("ROLLBACK");
    operation->value_count = 0;
    operation->serializable = false;
    memset(operation->state, 0, operation->source->driver->state_size);
    ow_sql_operation_send(operation, false);
}

void ow_sql_operation_discard(ow_sql_operation *operation) {
    if (!operation)
        return;
    ow_sql_operation_reset(operation);
    if (operation->has_more)
        ow_sql_operation_send(operation, false);
    else if (operation->connection)
        send_rollback(operation);
    else
        ow_arena_release(operation->arena);
}

static void on_done(ow_loop_callback *done) {
    ow_sql_operation *operation = OW_CONTAINER_OF(done, ow_sql_operation, done);
    if (operation->kind == OW_SQL_COMMIT || operation->kind == OW_SQL_ROLLBACK)
        operation->connection = NULL;
    if (operation->call)
        ow_sql_call_deliver(operation->call);
    else
        ow_sql_operation_discard(operation);
    ow_current.loop->external_operation_count--;
    ow_loop_unref();
}

void ow_sql_operation_complete(ow_sql_operation *operation) {
    ow_loop_queue_internal(&operation->done, on_done);
}

void ow_sql_fail(ow_sql_operation *operation, ow_status status, const char *format, ...) {
    if (operation->status != OW_OK)
        return;
    ow_buf message = {0};
    va_list values;
    va_start(values, format);
    ow_buf_vprintf(&message, format, values);
    va_end(values);
    operation->status = status;
    operation->message = ow_buf_finish(&message, operation->arena).data;
}

ow_str ow_sql_cut_before_values(const char *message) {
    ow_str words = {message, 0};
    for (char c;
         (c = message[words.len]) && !ow_is_digit(c) && (ow_is_alnum(c) || ow_is_one_of(c, " _,"));)
        words.len++;
    return words;
}

/* The loggable text could itself contain a bound value, if the message does not quote it. */
static bool contains_bound_text(const ow_sql_operation *operation, ow_str text) {
    for (size_t i = 0; i < operation->value_count; i++) {
        const ow_value *value = &operation->values[i].value;
        if (value->type == OW_VALUE_TEXT && value->as.text.len > 2 &&
            memmem(text.data, text.len, value->as.text.data, value->as.text.len))
            return true;
    }
    return false;
}

void ow_sql_set_engine_error(ow_sql_operation *operation, ow_sql_error error, const char *code,
                             const char *message, size_t loggable_length) {
    if (operation->status != OW_OK)
        return;
    ow_status status = error == OW_SQL_OTHER ? OW_FAILED : OW_CONFLICT;
    ow_str loggable = {message, loggable_length};
    if (error == OW_SQL_OTHER && contains_bound_text(operation, loggable))
        loggable.len = 0;
    bool is_complete = !message[loggable.len];
    loggable = ow_str_trim(loggable);
    if (!is_complete)
        ow_sql_fail(operation, status,
                    "%.*s%s[code %s; ow_result_sql_message has the rest, which may quote a value]",
                    OW_STR_ARGS(loggable), loggable.len ? " " : "", code);
    else
        ow_sql_fail(operation, status, "%s", message);
    operation->engine_message = ow_arena_copy(operation->arena, ow_str_of(message));
    operation->error = error;
    (void)snprintf(operation->code, sizeof operation->code, "%s", code);
}

void ow_sql_operation_reset(ow_sql_operation *operation) {
    if (operation->rows.arena)
        ow_arena_release(operation->rows.arena);
    operation->rows = (ow_sql_rows){0};
    operation->status = OW_OK;
    operation->error = OW_SQL_NO_ERROR;
    operation->code[0] = '\0';
    operation->message = operation->engine_message = NULL;
    operation->outcome_unknown = false;
    operation->changed_row_count = 0;
}
