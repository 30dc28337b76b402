/* Internals of the SQL core: sources, calls and operations.
 *
 * A call is the future, in its scope's memory. Its operation has its own arena and one owner at a
 * time: the call, the driver, or the transaction or cursor that keeps it between calls. A reserved
 * connection belongs to an operation, so discarding operations is the only cleanup needed. */
#pragma once

#include "async/future.h"
#include "runtime/component.h"
#include "sql/driver.h"

struct ow_database {
    struct ow_sql_source *source;
    struct ow_transaction *transaction; /* NULL for the source itself */
};

/* A declared database. Nothing in it changes once the loops run. */
typedef struct ow_sql_source {
    ow_component component;
    ow_database database;
    const ow_sql_driver *driver;
    void *engine;
    size_t result_limit;
    ow_list *pins; /* by loop: the connections that are pinned to its scopes */
} ow_sql_source;

/* The engine's details of a failure. */
typedef struct ow_sql_error_info {
    ow_sql_error error;
    char code[sizeof((ow_sql_operation *)NULL)->code];
    const char *message; /* in the memory of the call's scope; or NULL */
} ow_sql_error_info;

typedef struct ow_sql_call {
    ow_future future;
    const ow_sql_source *source;
    ow_sql_operation *operation; /* while it is pending */
    bool sent;
    bool has_write; /* as its operation reported */

    /* For its transaction or cursor. */
    void *owner;
    /* Receives the operation after a success, if it still has a connection. */
    ow_sql_operation **operation_slot;
    ow_list link;
    ow_observer observer;

    ow_json *rows;
    int64_t changed_row_count;
    ow_sql_error_info error_info;
    char label[64];
} ow_sql_call;

/* A call with no operation, for the public function `caller`. NULL as for ow_future_new, and after
 * failing the scope if `db` is NULL. */
ow_sql_call *ow_sql_call_new(const ow_database *db, const char *text, const char *caller);

static inline bool ow_sql_call_is_pending(const ow_sql_call *call) {
    return call && ow_future_is_pending(&call->future);
}

/* Gives a call its operation. False if the call is NULL or has settled. */
bool ow_sql_call_prepare(ow_sql_call *call, ow_sql_operation_kind kind, ow_statement statement);

/* As ow_sql_call_prepare, for a user's statement: a bad one fails the call. */
bool ow_sql_call_prepare_statement(ow_sql_call *call, ow_statement statement, bool in_transaction);

/* Fails a pending call with OW_MISUSE. */
OW_COLD void ow_sql_call_reject(ow_sql_call *call, const char *misuse);

/* Passes the call's operation to the driver, to start or to resume. */
void ow_sql_call_send(ow_sql_call *call);

/* Cancels a pending call's operation, if it has one. The caller must settle `call`. */
void ow_sql_call_cancel_operation(ow_sql_call *call);

/* Settles a call, which has no operation, with no rows. */
void ow_sql_call_succeed(ow_sql_call *call);

/* Settles `call` with the result of its operation, and discards the operation or stores it in
 * `operation_slot`. */
void ow_sql_call_deliver(ow_sql_call *call);

/* A zeroed object at the start of a new arena, which is stored in `*arena`. */
void *ow_sql_arena_new(ow_arena **arena, size_t size);

/* An operation with a copy of `statement`; NULL for lack of memory. */
ow_sql_operation *ow_sql_operation_new(const ow_sql_source *source, ow_sql_operation_kind kind,
                                       ow_statement statement);
void ow_sql_operation_send(ow_sql_operation *operation, bool is_needed);

/* Frees an operation that is not in flight, after ending its stream or rolling back its
 * transaction. A no-op for NULL. */
void ow_sql_operation_discard(ow_sql_operation *operation);

/* The error message if `statement` cannot be run, with its status in `*status`; or NULL. */
const char *ow_sql_check_statement(ow_statement statement, bool in_transaction, ow_status *status);

/* False for a statement whose keywords show that it only reads. See the driver's
 * `reads_may_write`. */
bool ow_sql_may_write(const char *text);

/* Queues a new call, which may be NULL or have failed, behind the transaction's others. */
void ow_transaction_add_call(struct ow_transaction *self, ow_sql_call *call);

/* Records the configuration error for a `setup->url` that no registered driver accepts. */
OW_COLD void ow_sql_report_missing_driver(const ow_sql_setup *setup);
