/* Transactions: a queue of calls that pass one connection from operation to operation.
 *
 * An open transaction is itself a pending future of its scope, which nobody awaits. That is how the
 * scope's end or cancellation reaches it at once, rather than when its memory is released. From its
 * first write until its commit or rollback is requested, that future is `uncommitted`. */
#include "async/writes.h"
#include "sql/internal.h"

typedef struct ow_transaction {
    ow_future open;
    ow_database database;
    ow_sql_call *begin;
    ow_list calls;                    /* pending, and only the first can have been sent */
    ow_sql_operation *idle_operation; /* has the connection while no call has been sent */
    bool closing;                     /* its commit or rollback has been requested */

    /* The first failure, which all later calls repeat. */
    ow_status failure;
    ow_sql_error_info error_info;
    const char *cause;
} ow_transaction;

static void dequeue_call(ow_sql_call *call) {
    ow_list_remove(&call->link);
    ow_list_remove(&call->observer.link);
}

static ow_sql_call *get_first_call(const ow_transaction *self) {
    return ow_list_is_empty(&self->calls) ? NULL
                                          : OW_CONTAINER_OF(self->calls.next, ow_sql_call, link);
}

/* Reading the failure of any of its calls tells the program that the transaction has failed. */
static void share_failure(ow_transaction *self, ow_sql_call *call) {
    call->future.data = &self->open;
    call->future.shares_failure = true;
}

static void repeat_failure(ow_transaction *self, ow_sql_call *call) {
    bool rolls_back = call->operation->kind == OW_SQL_ROLLBACK;
    ow_sql_call_cancel_operation(call);
    if (rolls_back) {
        ow_sql_call_succeed(call);
        return;
    }
    call->error_info = self->error_info;
    share_failure(self, call);
    ow_future_fail(&call->future, self->failure, "its transaction was rolled back: %s",
                   self->cause ? self->cause : ow_status_message(self->failure));
}

static void roll_back_transaction(ow_transaction *self, ow_status reason) {
    self->failure = reason;
    ow_sql_operation_discard(self->idle_operation);
    self->idle_operation = NULL;
}

/* `call` is NULL if there was no memory for it. */
static void fail_transaction(ow_transaction *self, ow_sql_call *call) {
    if (!ow_future_is_pending(&self->open))
        return;
    roll_back_transaction(self, call ? call->future.status : OW_NO_MEMORY);
    if (call) {
        self->error_info = call->error_info;
        self->cause =
            ow_arena_copy(self->open.scope->arena, ow_str_of(ow_future_get_error(&call->future)));
        share_failure(self, call);
    }
    self->open.error = self->cause ? self->cause : ow_status_message(self->failure);
    ow_future_settle(&self->open, self->failure);
    if (self->open.uncommitted)
        ow_track_failed_write(&self->open);
    for (ow_sql_call *later; (later = get_first_call(self));) {
        dequeue_call(later);
        repeat_failure(self, later);
    }
}

static void stop_transaction(ow_future *open, ow_status reason) {
    ow_transaction *self = (ow_transaction *)open;
    roll_back_transaction(self, reason);
    for (ow_sql_call *call; (call = get_first_call(self));) {
        dequeue_call(call);
        ow_future_cancel(&call->future, reason);
    }
}

static void send_next_call(ow_transaction *self) {
    ow_sql_call *call = get_first_call(self);
    if (!call || !self->idle_operation)
        return;
    call->operation->connection = self->idle_operation->connection;
    self->idle_operation->connection = NULL;
    ow_sql_operation_discard(self->idle_operation);
    self->idle_operation = NULL;
    /* The last call is detached, so that the transaction's scope cannot cancel a shielded
     * commit. */
    if (call->operation->kind != OW_SQL_STATEMENT) {
        dequeue_call(call);
        ow_future_settle(&self->open, OW_OK);
    }
    ow_sql_call_send(call);
}

static void mark_uncommitted(ow_transaction *self) {
    self->open.uncommitted = true;
    ow_scope_mark_written(self->open.scope);
}

static void on_settled(ow_observer *, ow_future *future) {
    ow_sql_call *call = (ow_sql_call *)future;
    dequeue_call(call);
    if (call->has_write && !((ow_transaction *)call->owner)->closing)
        mark_uncommitted(call->owner);
    if (future->status == OW_OK)
        send_next_call(call->owner);
    else
        fail_transaction(call->owner, call);
}

static void enqueue_call(ow_transaction *self, ow_sql_call *call) {
    call->owner = self;
    call->operation_slot = &self->idle_operation;
    ow_list_push_back(&self->calls, &call->link);
    ow_future_observe(&call->future, &call->observer, on_settled);
}

/* Whether `text` only changes state that ends with its transaction anyway. */
static bool is_local_statement(const char *text) {
    static const char *const keywords[] = {"set",   "lock",      "declare", "fetch",   "move",
                                           "close", "savepoint", "release", "rollback"};
    ow_str word = ow_str_trim(ow_str_of(text));
    word.len = strcspn(word.data, " \t\r\n");
    for (size_t i = 0; i < OW_ARRAY_SIZE(keywords); i++)
        if (ow_str_equal_nocase(word, ow_str_of(keywords[i])))
            return true;
    return false;
}

/* A statement arrives with `writes` set if its caller declared that. Only the commit keeps it. */
static void track_statement(ow_transaction *self, ow_sql_call *call) {
    const char *text = call->operation ? call->operation->text.data : call->label;
    bool is_declared_write = call->future.writes;
    call->future.writes = false;
    if (self->open.uncommitted ||
        !(is_declared_write || (ow_sql_may_write(text) && !is_local_statement(text))))
        return;
    mark_uncommitted(self);
    if (self->failure != OW_OK)
        ow_track_failed_write(&self->open);
}

static void add_call(ow_transaction *self, ow_sql_call *call) {
    if (self->open.scope->loop != ow_current.loop) {
        if (ow_sql_call_is_pending(call))
            ow_sql_call_reject(call, "the transaction belongs to another loop");
    } else if (!ow_sql_call_is_pending(call)) {
        if (!self->closing)
            fail_transaction(self, call);
    } else if (self->closing) {
        ow_sql_call_reject(call, "the transaction has already been committed or rolled back");
    } else {
        self->closing = call->operation->kind != OW_SQL_STATEMENT;
        if (self->closing) { /* the commit or rollback reports the outcome */
            self->open.uncommitted = false;
            self->open.failure_read = true;
        }
        if (self->failure != OW_OK) {
            repeat_failure(self, call);
            return;
        }
        enqueue_call(self, call);
        send_next_call(self);
    }
}

void ow_transaction_add_call(ow_transaction *self, ow_sql_call *call) {
    if (call && !self->closing && self->open.scope->loop == ow_current.loop)
        track_statement(self, call);
    add_call(self, call);
}

static ow_sql_call *create_control_call(ow_database *db, ow_sql_operation_kind kind,
                                        const char *text, const char *caller) {
    ow_sql_call *call = ow_sql_call_new(db, text, caller);
    if (!ow_sql_call_prepare(call, kind, (ow_statement){.text = text}))
        return call;
    call->future.writes = kind == OW_SQL_COMMIT;
    if (kind == OW_SQL_BEGIN && db->transaction)
        ow_sql_call_reject(call, "transactions do not nest");
    else if (kind != OW_SQL_BEGIN && !db->transaction)
        ow_sql_call_reject(call, "a commit or rollback needs a transaction, from ow_sql_begin");
    return call;
}

ow_database *ow_sql_begin_with(ow_database *db, const ow_transaction_options *options) {
    static const ow_future_kind kind = {.stop = stop_transaction};
    ow_sql_call *begin = create_control_call(db, OW_SQL_BEGIN, "BEGIN", "ow_sql_begin");
    ow_transaction *self = begin ? ow_future_new(sizeof *self, &kind, "ow_sql_begin") : NULL;
    if (!self)
        return NULL;
    self->database = (ow_database){db->source, self};
    self->begin = begin;
    self->failure = self->open.status;
    ow_list_init(&self->calls);
    if (ow_sql_call_is_pending(begin)) {
        begin->operation->serializable = options && options->serializable;
        enqueue_call(self, begin);
        ow_sql_call_send(begin);
    } else {
        fail_transaction(self, begin);
    }
    return &self->database;
}

ow_future *ow_sql_begun(ow_database *transaction) {
    if (transaction && !transaction->transaction)
        ow_fail_current_scope(OW_MISUSE, "ow_sql_begun needs a transaction, from ow_sql_begin");
    else if (transaction)
        return &transaction->transaction->begin->future;
    return NULL;
}

static ow_future *finish_transaction(ow_database *db, ow_sql_operation_kind kind, const char *text,
                                     const char *caller) {
    ow_sql_call *call = create_control_call(db, kind, text, caller);
    if (db && db->transaction)
        add_call(db->transaction, call);
    return (ow_future *)call;
}

ow_future *ow_sql_commit(ow_database *transaction) {
    return finish_transaction(transaction, OW_SQL_COMMIT, "COMMIT", __func__);
}

ow_future *ow_sql_rollback(ow_database *transaction) {
    return finish_transaction(transaction, OW_SQL_ROLLBACK, "ROLLBACK", __func__);
}
