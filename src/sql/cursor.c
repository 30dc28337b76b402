/* Cursors: one operation, sent to the driver once per batch. Like a transaction, a cursor is a
 * pending future of its scope, so that the scope's end releases its connection immediately. */
#include "sql/internal.h"

#include <outwait/scope.h>

struct ow_cursor {
    ow_future open; /* settles as the read ends */
    ow_database database;
    ow_sql_call *statement_call; /* holds the statement's label, and its error if it was rejected */
    ow_sql_operation *idle_operation; /* between batches */
    ow_sql_call *fetch_call;
};

static void stop_cursor(ow_future *open, ow_status reason) {
    ow_cursor *self = (ow_cursor *)open;
    ow_sql_operation_discard(self->idle_operation);
    self->idle_operation = NULL;
    if (self->fetch_call) {
        ow_list_remove(&self->fetch_call->observer.link);
        ow_future_cancel(&self->fetch_call->future, reason);
        self->fetch_call = NULL;
    }
}

static void take_operation(ow_cursor *self) {
    self->idle_operation = self->statement_call->operation;
    self->idle_operation->is_streaming = true;
    self->statement_call->operation = NULL;
    ow_sql_call_succeed(self->statement_call);
}

ow_cursor *ow_sql_cursor_with(ow_database *db, ow_statement statement) {
    static const ow_future_kind kind = {.stop = stop_cursor};
    ow_sql_call *first = ow_sql_call_new(db, statement.text, "ow_sql_cursor");
    ow_cursor *self = first ? ow_future_new(sizeof *self, &kind, "ow_sql_cursor") : NULL;
    if (!self)
        return NULL;
    self->database.source = db->source;
    self->statement_call = first;
    if (ow_sql_call_prepare_statement(first, statement, false)) {
        if (db->transaction)
            ow_sql_call_reject(first, "a cursor cannot be part of a transaction");
        else if (ow_sql_may_write(statement.text))
            ow_sql_call_reject(first, "a cursor must only read");
        else
            take_operation(self);
    }
    if (first->future.status != OW_OK)
        ow_future_cancel(&self->open, first->future.status);
    return self;
}

static void on_fetched(ow_observer *, ow_future *future) {
    ow_cursor *self = ((ow_sql_call *)future)->owner;
    self->fetch_call = NULL;
    if (future->status != OW_OK || !self->idle_operation)
        ow_future_cancel(&self->open, future->status);
}

static void fetch_batch(ow_cursor *self, ow_sql_call *call) {
    call->owner = self;
    call->operation_slot = &self->idle_operation;
    call->operation = self->idle_operation;
    self->idle_operation = NULL;
    self->fetch_call = call;
    ow_future_observe(&call->future, &call->observer, on_fetched);
    ow_sql_call_send(call);
}

static void repeat_final_status(const ow_cursor *self, ow_sql_call *call) {
    if (self->open.status == OW_OK) {
        ow_sql_call_succeed(call);
        return;
    }
    const char *error = self->statement_call->future.error;
    if (error)
        call->future.error = ow_arena_copy(call->future.scope->arena, ow_str_of(error));
    ow_future_settle(&call->future, self->open.status);
}

ow_future *ow_sql_next(ow_cursor *cursor) {
    ow_sql_call *call =
        cursor ? ow_sql_call_new(&cursor->database, cursor->statement_call->label, __func__)
               : ow_sql_call_new(NULL, NULL, __func__);
    if (!cursor || !ow_sql_call_is_pending(call))
        return (ow_future *)call;
    if (cursor->open.scope->loop != ow_current.loop)
        ow_sql_call_reject(call, "the cursor belongs to another loop");
    else if (cursor->fetch_call)
        ow_sql_call_reject(call, "await the previous batch before calling ow_sql_next again");
    else if (cursor->idle_operation)
        fetch_batch(cursor, call);
    else
        repeat_final_status(cursor, call);
    return &call->future;
}

typedef struct {
    ow_cursor *cursor;
    ow_status (*fn)(ow_json *row, void *arg);
    void *arg;
} row_callback;

static ow_status process_batch(void *arg) {
    const row_callback *self = arg;
    ow_future *batch = ow_sql_next(self->cursor);
    OW_TRY(ow_await(batch));
    const ow_json *rows = ow_result_rows(batch);
    for (size_t i = 0; i < ow_json_count(rows); i++)
        OW_TRY(self->fn(ow_json_at(rows, i), self->arg));
    return OW_OK;
}

ow_status ow_sql_each(ow_cursor *cursor, ow_status (*fn)(ow_json *row, void *arg), void *arg) {
    row_callback self = {cursor, fn, arg};
    ow_status status;
    do
        status = ow_within(OW_NO_TIMEOUT, process_batch, &self);
    while (status == OW_OK && cursor->idle_operation);
    if (status == OW_OK)
        return cursor->open.status;
    ow_cancel((ow_future *)cursor);
    return status;
}
