/* Futures: one type for every asynchronous operation.
 *
 * A future starts when it is created, settles exactly once, and lives as long as the scope that
 * started it. An operation that cannot start returns an already failed future. NULL represents a
 * future that failed because memory ran out. */
#ifndef OUTWAIT_FUTURE_H
#define OUTWAIT_FUTURE_H

#include <outwait/status.h>

typedef struct ow_future ow_future;

/* Returns a future that succeeds after at least `ms`. With OW_NO_TIMEOUT it settles only by
 * cancellation. */
OW_API ow_future *ow_delay(int64_t ms);

/* Waits for `ms`, or until the current scope is cancelled. Suspends. */
OW_API [[nodiscard]] ow_status ow_sleep(int64_t ms);

/* Fails `future` with OW_TIMEOUT unless it settles within `ms` from now. Returns `future`. */
OW_API ow_future *ow_timeout(ow_future *future, int64_t ms);

/* Like ow_timeout, and also keeps a failure of `future` from failing a wait on it. `ms` may be
 * OW_NO_TIMEOUT. ow_result_status returns the outcome. */
OW_API ow_future *ow_optional(ow_future *future, int64_t ms);

/* Cancels the operation and settles `future` with OW_CANCELLED. A no-op if it has settled. */
OW_API void ow_cancel(ow_future *future);

/* Waits until `future` settles or the current scope is cancelled. Suspends. */
OW_API [[nodiscard]] ow_status ow_await(ow_future *future);

/* Waits for all the futures. The first failure of a non-optional one cancels the rest, and is
 * returned. An empty set succeeds. Suspends. */
#define ow_await_all(...) ow_await_all_of(OW_ARRAY_(ow_future *, __VA_ARGS__))
OW_API [[nodiscard]] ow_status ow_await_all_of(ow_future *const *futures, size_t count);

/* Waits for all the futures, whatever the outcome: each keeps its own status and error. Fails only
 * if the current scope is cancelled. Suspends. */
#define ow_await_settled(...) ow_await_settled_of(OW_ARRAY_(ow_future *, __VA_ARGS__))
OW_API [[nodiscard]] ow_status ow_await_settled_of(ow_future *const *futures, size_t count);

/* Waits for the first future to settle, cancels the others, and returns what ow_await on it would.
 * Sets `*first` to its index, or to `count` if none settled; `first` may be NULL. Suspends. */
#define ow_await_any(first, ...) ow_await_any_of(first, OW_ARRAY_(ow_future *, __VA_ARGS__))
OW_API
[[nodiscard]] ow_status ow_await_any_of(size_t *first, ow_future *const *futures, size_t count);

/* Like ow_await_any, but the other futures keep running. */
#define ow_await_first(first, ...) ow_await_first_of(first, OW_ARRAY_(ow_future *, __VA_ARGS__))
OW_API
[[nodiscard]] ow_status ow_await_first_of(size_t *first, ow_future *const *futures, size_t count);

/* Returns whether `future` has settled. Reading the result of a pending future is API misuse. */
OW_API bool ow_settled(const ow_future *future);

/* Returns the status with which `future` settled. */
OW_API ow_status ow_result_status(const ow_future *future);

/* Returns the error message, for logging, or "" after a success. It lives as long as the future. */
OW_API const char *ow_result_error(ow_future *future);

/* Returns true for a write that was sent and then timed out, was cancelled, lost its connection, or
 * got an unreadable response or a gateway's 502 or 504: the peer may or may not have applied it. */
OW_API bool ow_result_outcome_unknown(const ow_future *future);

/* Returns the struct of a child task or thread pool job, or a promise's payload; NULL if the future
 * failed. */
OW_API void *ow_result_data(const ow_future *future);

#endif
