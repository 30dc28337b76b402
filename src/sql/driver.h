/* The interface between the SQL core and a driver.
 *
 * A driver sees only operations. An operation has its own arena and may outlive its request, so a
 * driver never touches a future or a scope. The core orders a transaction's statements, rolls back
 * abandoned transactions and limits result sizes. While an operation is in flight, the core holds a
 * loop reference and counts it in `external_operation_count`.
 *
 * Each `start` and each `resume` is followed by exactly one ow_sql_operation_complete, cancelled or
 * not, and in bounded time once cancelled: a loop cannot stop before that. */
#pragma once

#include "async/loop.h"
#include "base/buf.h"
#include "base/config/config.h"
#include "runtime/component.h"

#include <outwait/sql.h>

typedef enum ow_sql_operation_kind {
    /* With no `connection` it commits by itself, and must leave no transaction open. */
    OW_SQL_STATEMENT,
    /* On success, and only then, the driver sets `connection` and reserves it. */
    OW_SQL_BEGIN,
    /* Whatever their result, these release `connection`, with no transaction open on it. Exactly
     * one of them follows each BEGIN that succeeded, even if the connection has since been lost. A
     * ROLLBACK is never cancelled, so the driver must bound its time. */
    OW_SQL_COMMIT,
    OW_SQL_ROLLBACK,
} ow_sql_operation_kind;

/* The rows so far, in an arena that is merged into the caller's. Private to the core. */
typedef struct ow_sql_rows {
    ow_arena *arena;
    struct ow_json_container *row_array, *last_row;
    ow_json **keys;
    size_t column_count, size;
    /* Open in the current cell, outermost first. */
    struct ow_json_container **arrays;
    size_t array_depth;
} ow_sql_rows;

typedef struct ow_sql_operation {
    /* Input. */
    void *engine;     /* from `open` */
    void *connection; /* a transaction's, with no other operation in flight; or NULL */
    ow_sql_operation_kind kind;
    ow_str text; /* for every kind, such as "COMMIT"; NUL-terminated, as is each value's text */
    const ow_sql_value *values; /* only bytes hold a NUL */
    size_t value_count;
    bool writes;       /* may make a durable change: a COMMIT, or an autocommit write */
    bool shared;       /* never with `writes`, `connection` or `is_streaming` */
    bool serializable; /* of a BEGIN */
    bool is_streaming; /* never with `writes` or `connection` */
    ow_arena *arena;   /* lasts as long as the operation; the driver may allocate from it */
    void *state;       /* the driver's `state_size` bytes, zeroed at each `start` */

    /* Result. */
    ow_status status; /* set through ow_sql_fail and the row functions */
    ow_sql_error error;
    char code[8];
    const char *message;        /* for the log */
    const char *engine_message; /* complete, so it may quote a value */
    bool outcome_unknown;       /* failed, but may have taken effect; used only with `writes` */
    bool has_more;  /* a stream has paused: `resume` follows, and no `cancel` before it */
    bool has_write; /* it ran code that writes, whatever its first word */
    int64_t changed_row_count;

    /* Private to the core. */
    const struct ow_sql_source *source;
    struct ow_sql_call *call; /* NULL once nobody waits for it */
    ow_sql_rows rows;
    ow_loop_callback done;
} ow_sql_operation;

typedef struct ow_sql_setup {
    const ow_component *component;
    ow_config *config;
    ow_arena *arena; /* lasts until after `free`, as do the strings */
    const char *name;
    const char *url; /* may hold a password: never log it */
    size_t loop_count;
} ow_sql_setup;

/* "database.NAME.KEY", for reading a setting or reporting an error in it. */
const char *ow_sql_get_setting_name(const ow_sql_setup *setup, const char *key);

typedef struct ow_sql_driver {
    const char *name;
    const char *system_name;         /* the value of `db.system.name` in spans */
    const char *const *url_prefixes; /* its URL schemes, such as "sqlite:"; NULL ends the list */
    const char *test_url;            /* the default `url` under the test kit; or NULL */
    size_t state_size;
    bool reads_may_write; /* a SELECT can call a function that writes, unless it is `shared` */

    /* Reads settings and creates the engine, on the main thread, with no I/O. Returns NULL after
     * recording a configuration error. */
    void *(*open)(const ow_sql_setup *setup);
    /* On each loop: before its first operation, and after its last scope has ended, when abandoned
     * operations may still be in flight. `init_loop` returns false for lack of memory. Both may be
     * NULL. */
    bool (*init_loop)(void *engine);
    void (*close_loop)(void *engine);
    /* Once the loops have ended, or if they never began. */
    void (*free)(void *engine);
    /* Connection usage. Any thread. */
    ow_resource_usage (*get_usage)(void *engine);

    /* These three run on the operation's loop, perhaps on a task's stack, and may call
     * ow_sql_operation_complete. */
    void (*start)(ow_sql_operation *operation);
    /* Fetches a paused stream's next batch; or ends the stream if `is_needed` is false. */
    void (*resume)(ow_sql_operation *operation, bool is_needed);
    /* Cancels an operation in flight, at most once. Returns whether it may still take effect, or
     * may already have. */
    bool (*cancel)(ow_sql_operation *operation);
    /* The scope to which ow_sql_pin pinned `connection` has ended. Its operations may still be in
     * flight. */
    void (*unpin)(void *connection);
} ow_sql_driver;

/* For ow_app_sqlite and similar functions; `caller` is that function's name. */
void ow_sql_register_driver(ow_app *app, const ow_sql_driver *driver, const char *caller);

/* Returns `operation` to the core, on its loop. Only queues a callback, so the driver is not
 * re-entered. */
void ow_sql_operation_complete(ow_sql_operation *operation);

/* Pins `connection` to the request of `operation`, so that ow_sql_get_pinned returns it for that
 * request's other operations. The request must have no pin yet. False if nobody waits for
 * `operation`, or after failing it. Call on its loop. */
bool ow_sql_pin(ow_sql_operation *operation, void *connection);
void *ow_sql_get_pinned(const ow_sql_operation *operation);

/* The remaining functions may be called on the one thread that is running the operation. */

/* Fails the operation, unless it has failed already. */
OW_COLD OW_PRINTF(3, 4) void ow_sql_fail(ow_sql_operation *operation, ow_status status,
                                         const char *format, ...);

/* As ow_sql_fail, for an error from the engine. `error` determines the status. Only the first
 * `loggable_length` bytes of `message` are logged. */
OW_COLD void ow_sql_set_engine_error(ow_sql_operation *operation, ow_sql_error error,
                                     const char *code, const char *message, size_t loggable_length);

/* The leading words of an engine's `message`, up to any quote, colon or digit. */
ow_str ow_sql_cut_before_values(const char *message);

/* As ow_sql_fail, for a result over `result_limit`. */
OW_COLD void ow_sql_fail_too_large(ow_sql_operation *operation);
size_t ow_sql_get_result_limit(const ow_sql_operation *operation);

/* Building a result: ow_sql_set_column_count and each ow_sql_set_column_name before the first row
 * of each batch, and then for each row ow_sql_add_row and one cell per column, in order. Everything
 * is copied. Lack of memory and the size limit fail the operation, after which these do nothing:
 * check `status` after each row. */
void ow_sql_set_column_count(ow_sql_operation *operation, size_t count);
void ow_sql_set_column_name(ow_sql_operation *operation, size_t index, ow_str name);
void ow_sql_add_row(ow_sql_operation *operation);
void ow_sql_add_null(ow_sql_operation *operation);
void ow_sql_add_bool(ow_sql_operation *operation, bool truth);
void ow_sql_add_text(ow_sql_operation *operation, ow_str text);
void ow_sql_add_bytes(ow_sql_operation *operation, ow_str bytes);
void ow_sql_add_json(ow_sql_operation *operation,
                     ow_str text); /* what cannot be parsed stays text */
void ow_sql_add_number(ow_sql_operation *operation, ow_str digits); /* NaN and the like stay text */

/* Between these two, cells are the elements of an array, which is itself one cell. */
void ow_sql_begin_array(ow_sql_operation *operation);
void ow_sql_end_array(ow_sql_operation *operation);

size_t ow_sql_get_row_count(const ow_sql_operation *operation); /* in this batch */

/* A size of `rows` that is well below `result_limit`, and quick to build in one step. */
size_t ow_sql_get_soft_limit(const ow_sql_operation *operation);

/* Whether this batch's columns have been named. */
static inline bool ow_sql_has_columns(const ow_sql_operation *operation) {
    return operation->rows.arena != NULL;
}

/* Whether a stream should pause after this row: set `has_more`, and call
 * ow_sql_operation_complete. */
bool ow_sql_is_batch_full(const ow_sql_operation *operation);

/* Clears the rows and the failure, before the driver runs the operation again. */
void ow_sql_operation_reset(ow_sql_operation *operation);
