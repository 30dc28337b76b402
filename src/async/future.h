/* The internal interface of futures, for the operations that settle them.
 *
 * An operation's struct begins with its future and is allocated in its scope's arena. A pending
 * future is in the scope's `futures` list, and so cannot outlive the scope. */
#pragma once

#include "async/scope.h"
#include "base/buf.h"

#include <outwait/future.h>

struct ow_span_attributes;

typedef struct ow_future_kind {
    /* Aborts the operation, which must not touch the future again unless it holds a reference to
     * the scope. It may run on a task's stack. The caller settles the future. */
    void (*stop)(ow_future *future, ow_status reason);
    /* Names the operation for the log, with no secret in it. NULL for a task's own wait. */
    void (*describe)(const ow_future *future, ow_buf *label);
    bool is_function_future; /* its struct begins with an ow_function_future */
    /* Fills in the trace span as the future settles. NULL except for calls to other services. */
    void (*get_span_attributes)(const ow_future *future, struct ow_span_attributes *attributes);
} ow_future_kind;

struct ow_future {
    const ow_future_kind *kind;
    ow_scope *scope;
    ow_list link; /* in the scope's `futures` while pending */
    ow_list observers;
    const char *error;
    void *data; /* for ow_result_data */
    union {
        uint32_t started_at;   /* while pending: the clock, in units of 1,024 ns, wrapping */
        uint32_t settle_order; /* afterwards: the loop's `settled_count` when it settled */
    };
    uint8_t status;
    bool optional : 1;
    bool writes : 1;          /* may have external side effects: see writes.h */
    bool is_likely_read : 1;  /* `writes` is only a precaution, so cancelling it is not logged */
    bool outcome_unknown : 1; /* set by the operation as it fails or stops */
    bool in_arena : 1;        /* allocated in its scope's arena, not by the caller */
    bool uncommitted : 1;     /* represents changes that are lost if it is cancelled */
    bool failure_read : 1;    /* the program has awaited, read or cancelled it since it failed */
    bool shares_failure : 1;  /* `data` is a future whose failure is read along with its own */
};

/* Notified when a future settles. `on_settled` runs on the call stack of the code that settled the
 * future, so it must only queue work. */
typedef struct ow_observer {
    ow_list link;
    void (*on_settled)(struct ow_observer *observer, ow_future *future);
} ow_observer;

/* Allocates a zeroed operation of `size` bytes in the current scope, for the public function
 * `caller`. It is pending unless that scope is cancelled. NULL, after failing the scope, for lack
 * of memory or a misuse. */
void *ow_future_new(size_t size, const ow_future_kind *kind, const char *caller);

/* Initializes `future`, in caller-provided memory, as pending. `scope` must not be cancelled. */
void ow_future_start(ow_future *future, const ow_future_kind *kind, ow_scope *scope);

static inline bool ow_future_is_pending(const ow_future *future) {
    return future && ow_list_is_linked(&future->link);
}

/* How long `future` has been pending. The value wraps after 73 minutes. */
ow_time ow_future_get_age(const ow_future *future);

static inline void ow_future_observe(ow_future *future, ow_observer *observer,
                                     void (*on_settled)(ow_observer *, ow_future *)) {
    observer->on_settled = on_settled;
    ow_list_push_back(&future->observers, &observer->link);
}

/* The earliest time at which its scope or an ow_timeout will cancel a pending future. */
ow_time ow_future_get_deadline(const ow_future *future);

/* These two are for a pending future whose operation has ended. */
void ow_future_settle(ow_future *future, ow_status status);
OW_COLD OW_PRINTF(3, 4) void ow_future_fail(ow_future *future, ow_status status, const char *format,
                                            ...);

/* Stops and settles the future, unless it has settled. */
void ow_future_cancel(ow_future *future, ow_status reason);

/* As ow_await_settled for one future, except that its failure does not count as read. */
ow_status ow_await_unread(ow_future *future);

/* Records that user code has read the failure of `future`, if it has failed. `future` may be
 * NULL. */
void ow_future_mark_read(const ow_future *future);

/* As ow_result_error for a future that has failed, except that it does not count as read. */
const char *ow_future_get_error(ow_future *future);

/* Whether there is a result for the public function `caller` to read. Reports a misuse if the
 * future is pending, or is not of `kind` (unless that is NULL). A failure then counts as read. */
bool ow_future_check_readable(const ow_future *future, const ow_future_kind *kind,
                              const char *caller);

/* Whether the calling thread runs the loop of `future`. If not, reports a misuse of the public
 * function `caller`. */
bool ow_future_check_loop(const ow_future *future, const char *caller);

/* Sets the scope's error to a timeout message that lists its pending operations. */
OW_COLD void ow_scope_describe_pending(ow_scope *scope);
