/* Statements as futures: starting, abandoning and settling them, and reading their results. */
#include "sql/internal.h"

#include "async/trace.h"

#include "format/json/tree.h"

static bool may_take_effect(ow_sql_operation *operation) {
    if (ow_list_is_linked(&operation->done.link))
        return operation->status == OW_OK || operation->outcome_unknown;
    return operation->kind != OW_SQL_ROLLBACK && operation->source->driver->cancel(operation);
}

void ow_sql_call_cancel_operation(ow_sql_call *call) {
    ow_sql_operation *operation = call->operation;
    call->operation = NULL;
    if (!operation || !call->sent) {
        ow_sql_operation_discard(operation);
        return;
    }
    operation->call = NULL;
    call->future.outcome_unknown = may_take_effect(operation) && call->future.writes;
}

static void stop_call(ow_future *future, ow_status) {
    ow_sql_call_cancel_operation((ow_sql_call *)future);
}

static void describe_call(const ow_future *future, ow_buf *label) {
    const ow_sql_call *call = (const ow_sql_call *)future;
    ow_buf_printf(label, "database %s (%s)", call->source->component.name, call->label);
}

static void get_span_attributes(const ow_future *future, ow_span_attributes *out) {
    const ow_sql_call *call = (const ow_sql_call *)future;
    ow_str summary = ow_str_trim(ow_str_of(call->label));
    out->operation = (ow_str){summary.data, strcspn(summary.data, " (;")};
    out->target = ow_str_of(call->source->component.name);
    ow_span_attributes_add(out, "db.system.name", call->source->driver->system_name);
    ow_span_attributes_add(out, "db.operation.name", out->operation);
    ow_span_attributes_add(out, "db.query.summary", summary);
    ow_span_attributes_add(out, "peer.service", out->target);
}

static const ow_future_kind call_kind = {
    .stop = stop_call, .describe = describe_call, .get_span_attributes = get_span_attributes};

/* The label ends before any quoted literal, which could be a secret. */
static void set_label(ow_sql_call *call, const char *text) {
    size_t len = 0;
    for (; len < sizeof call->label - 1 && text[len] && text[len] != '\''; len++) {
        if (text[len] == '$' && !ow_is_digit(text[len + 1]))
            break;
        call->label[len] = (char)(ow_is_control(text[len]) ? ' ' : text[len]);
    }
}

ow_sql_call *ow_sql_call_new(const ow_database *db, const char *text, const char *caller) {
    if (!db) {
        if (!ow_current.scope || !ow_current.scope->cancelled)
            ow_fail_current_scope(
                OW_MISUSE, "%s was given NULL for a database, transaction or cursor", caller);
        return NULL;
    }
    ow_sql_call *call = ow_future_new(sizeof *call, &call_kind, caller);
    if (call) {
        call->source = db->source;
        set_label(call, text ? text : "");
    }
    return call;
}

bool ow_sql_call_prepare(ow_sql_call *call, ow_sql_operation_kind kind, ow_statement statement) {
    if (!ow_sql_call_is_pending(call))
        return false;
    call->operation = ow_sql_operation_new(call->source, kind, statement);
    if (!call->operation)
        ow_future_settle(&call->future, OW_NO_MEMORY);
    return call->operation != NULL;
}

void ow_sql_call_send(ow_sql_call *call) {
    call->sent = true;
    call->operation->call = call;
    call->operation->writes = call->future.writes;
    ow_sql_operation_send(call->operation, true);
}

void ow_sql_call_succeed(ow_sql_call *call) {
    if (!call->rows)
        call->rows = (ow_json *)ow_json_new_container(call->future.scope->arena, OW_JSON_ARRAY, 0);
    ow_future_settle(&call->future, call->rows ? OW_OK : OW_NO_MEMORY);
}

static void deliver_failure(ow_sql_call *call, ow_sql_operation *operation) {
    call->error_info.error = operation->error;
    if (operation->engine_message)
        call->error_info.message =
            ow_arena_copy(call->future.scope->arena, ow_str_of(operation->engine_message));
    memcpy(call->error_info.code, operation->code, sizeof operation->code);
    call->future.outcome_unknown = operation->outcome_unknown && operation->writes;
    ow_future_fail(&call->future, operation->status, "%s",
                   operation->message ? operation->message : ow_status_message(operation->status));
    ow_sql_operation_discard(operation);
}

void ow_sql_call_deliver(ow_sql_call *call) {
    ow_sql_operation *operation = call->operation;
    call->operation = NULL;
    operation->call = NULL;
    if (operation->status != OW_OK) {
        deliver_failure(call, operation);
        return;
    }
    call->changed_row_count = operation->changed_row_count;
    call->has_write = operation->has_write;
    if (operation->rows.last_row) {
        call->rows = &operation->rows.row_array->head;
        ow_arena_merge(call->future.scope->arena, operation->rows.arena);
        operation->rows.arena = NULL;
    }
    ow_sql_operation_reset(operation);
    if (operation->connection || operation->has_more)
        *call->operation_slot = operation;
    else
        ow_sql_operation_discard(operation);
    ow_sql_call_succeed(call);
}

bool ow_sql_call_prepare_statement(ow_sql_call *call, ow_statement statement, bool in_transaction) {
    if (!ow_sql_call_is_pending(call))
        return false;
    ow_status status;
    const char *error = ow_sql_check_statement(statement, in_transaction, &status);
    if (error)
        ow_future_fail(&call->future, status, "%s", error);
    return ow_sql_call_prepare(call, OW_SQL_STATEMENT, statement);
}

void ow_sql_call_reject(ow_sql_call *call, const char *misuse) {
    ow_sql_call_cancel_operation(call);
    ow_future_fail(&call->future, OW_MISUSE, "%s", misuse);
}

ow_future *ow_sql_run_with(ow_database *db, ow_statement statement, const ow_sql_options *options) {
    ow_sql_call *call = ow_sql_call_new(db, statement.text, "ow_sql");
    struct ow_transaction *transaction = db ? db->transaction : NULL;
    bool is_shared = options && options->shared, is_write = options && options->writes;
    if (call && transaction) {
        call->future.writes = is_write;
    } else if (call) {
        is_write |= ow_sql_may_write(statement.text ? statement.text : "");
        call->future.is_likely_read = !is_write;
        call->future.writes = is_write || (call->source->driver->reads_may_write && !is_shared);
    }
    bool accepted = ow_sql_call_prepare_statement(call, statement, transaction != NULL);
    if (transaction) {
        ow_transaction_add_call(transaction, call);
    } else if (accepted && is_write && is_shared) {
        ow_sql_call_reject(call, "a shared statement must only read");
    } else if (accepted) {
        call->operation->shared = is_shared;
        ow_sql_call_send(call);
    }
    return (ow_future *)call;
}

static const ow_sql_call *get_result(const ow_future *future, const char *caller) {
    static const ow_sql_call empty_result;
    return ow_future_check_readable(future, &call_kind, caller) ? (const ow_sql_call *)future
                                                                : &empty_result;
}

ow_json *ow_result_rows(const ow_future *statement) {
    return get_result(statement, __func__)->rows;
}

ow_json *ow_result_row(const ow_future *statement) {
    return ow_json_at(get_result(statement, __func__)->rows, 0);
}

int64_t ow_result_changed(const ow_future *statement) {
    return get_result(statement, __func__)->changed_row_count;
}

ow_sql_error ow_result_sql_error(const ow_future *statement) {
    return get_result(statement, __func__)->error_info.error;
}

const char *ow_result_sql_code(const ow_future *statement) {
    return get_result(statement, __func__)->error_info.code;
}

const char *ow_result_sql_message(const ow_future *statement) {
    const char *message = get_result(statement, __func__)->error_info.message;
    return message ? message : "";
}
