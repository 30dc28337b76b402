/* Scopes: a scope owns a memory arena, a deadline and every operation started in it.
 *
 * Every handler, task and hook runs in a current scope. A scope ends when its code returns: its
 * remaining operations are cancelled, and its memory is freed once all of them have stopped.
 *
 * When the code returns OW_OK, the scope first waits for its pending non-optional writes. It fails
 * if a write failed and was neither awaited nor inspected, or if a transaction that wrote is still
 * open.
 *
 * Cancellation is permanent: every later wait fails immediately. On an error (out of memory, a
 * response that is not JSON, API misuse), a function that cannot return a status *fails the scope*,
 * which cancels it with that status, and returns NULL. Every function accepts that NULL, so the
 * error surfaces at the next wait or response, and a partial result is never sent. */
#ifndef OUTWAIT_SCOPE_H
#define OUTWAIT_SCOPE_H

#include <outwait/status.h>

/* A function that runs on a task, and so may suspend. */
typedef ow_status ow_task_fn(void *arg);

/* Allocates zeroed memory for `count` objects of `size` bytes, aligned for any type. */
OW_API void *ow_alloc(size_t count, size_t size);

/* Returns a string formatted as by printf. */
OW_API OW_PRINTF(1, 2) char *ow_format(const char *format, ...);

/* Calls `cleanup(arg)` when the current scope is freed, in reverse order of registration. A cleanup
 * cannot suspend. A child task and a shield each have their own scope, so their results must not
 * depend on a resource that their cleanups release. If registration fails, `cleanup` runs
 * immediately and the scope fails. */
OW_API ow_status ow_defer(void (*cleanup)(void *arg), void *arg);

/* Returns `status`, and stores the message as its detail for the log. The client never sees it.
 *     return ow_fail(OW_FAILED, "order %s has no lines", id); */
OW_API OW_PRINTF(2, 3) ow_status ow_fail(ow_status status, const char *format, ...);

/* Returns the detail of the current scope's latest failure, or "". Valid until the next failure. */
OW_API const char *ow_error(void);

/* Returns OW_OK, or the status with which the current scope was cancelled. Also detects a deadline
 * that expired while the caller was computing. */
OW_API ow_status ow_cancelled(void);

/* Returns the event loop's monotonic clock, which tests can make virtual. Any thread. */
OW_API int64_t ow_now_ms(void);

/* Returns the time until the earliest deadline that applies to the current scope, or
 * OW_NO_TIMEOUT. */
OW_API int64_t ow_time_left_ms(void);

/* Calls `fn(arg)` in a child scope with its own memory, which is freed afterwards. Use it for each
 * iteration of a long-running job. `timeout_ms` can only shorten the deadline. To keep a result,
 * copy it out, or insert it into a JSON container from an outer scope. Suspends if `fn` does. */
OW_API [[nodiscard]] ow_status ow_within(int64_t timeout_ms, ow_task_fn *fn, void *arg);

/* A `while` loop that runs each iteration, including the condition, in a child scope. An
 * iteration's allocations and operations end with it, so the loop can run indefinitely. To keep a
 * value, copy it to memory from an outer scope. An iteration that fails its scope also fails the
 * enclosing one.
 *     OW_WHILE (true) { OW_TRY(ow_write(req, ow_json_write(get_next_quote()))); } */
#define OW_WHILE(condition) OW_WHILE_(condition, __COUNTER__)
#define OW_WHILE_(condition, n) OW_ROUNDS_(condition, n)
#define OW_ROUNDS_(condition, n)                                                                   \
    for (void *ow_round_##n [[gnu::cleanup(ow_round_end_)]] = ow_round_first_(); (condition);      \
         ow_round_next_(&ow_round_##n))
OW_API void *ow_round_first_(void);
OW_API void ow_round_next_(void **round);
OW_API void ow_round_end_(void **round);

/* Calls `fn(arg)` shielded from cancellation, with its own required `timeout_ms`. Use it for work
 * that must finish, such as releasing a reservation. It allocates from the caller's arena. Once the
 * request has timed out, the response does not wait for it. Suspends if `fn` does. */
OW_API [[nodiscard]] ow_status ow_shield(int64_t timeout_ms, ow_task_fn *fn, void *arg);

#endif
