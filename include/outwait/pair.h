/* Pairs: actions split into two handlers, like ASP.NET's XAsync and XCompleted. A waiting pair
 * holds no stack.
 *
 * The start handler begins operations, counts them, and returns. The completed handler runs once,
 * on the request's event loop, when the start handler has returned and the count is zero. It is
 * skipped if the start handler or a callback fails, or on timeout (see ow_set_timeout).
 *
 * Call these functions from the pair's handlers, callbacks and ow_pair_sync functions. From another
 * thread, call only ow_pair_sync: any other call is API misuse, which is logged and has no effect.
 * Misuse on the request's event loop also fails the request, so results need no check. */
#ifndef OUTWAIT_PAIR_H
#define OUTWAIT_PAIR_H

#include <outwait/future.h>
#include <outwait/request.h>

/* Counts `future` as outstanding until it settles, and stores it under `name`. If it fails and is
 * not optional, the request fails. Returns `future`.
 *     ow_pair_track(req, "posts", ow_get(timeline, "/posts")); */
OW_API ow_future *ow_pair_track(ow_request *req, const char *name, ow_future *future);

/* Adjust the count of outstanding operations. A negative count is API misuse. */
OW_API ow_status ow_pair_increment(ow_request *req, size_t count);
OW_API ow_status ow_pair_decrement(ow_request *req, size_t count);

/* Proceeds to the completed handler regardless of the count. Once pending writes have completed, it
 * cancels all remaining work, including any that a filter started. In the start handler, it takes
 * effect when that handler returns. Idempotent. */
OW_API ow_status ow_pair_finish(ow_request *req);

/* Set a parameter for the completed handler, by case-insensitive name. Text is copied, as is JSON
 * from a shorter-lived scope; a data pointer must point to request memory. */
OW_API ow_status ow_pair_set_int(ow_request *req, const char *name, int64_t value);
OW_API ow_status ow_pair_set_double(ow_request *req, const char *name, double value);
OW_API ow_status ow_pair_set_text(ow_request *req, const char *name, const char *value);
OW_API ow_status ow_pair_set_json(ow_request *req, const char *name, ow_json *value);
OW_API ow_status ow_pair_set_data(ow_request *req, const char *name, void *value);

/* Read a parameter. One that is missing or has another type is API misuse, reported with its name;
 * ow_pair_has checks whether it exists. */
OW_API int64_t ow_pair_int(ow_request *req, const char *name);
OW_API double ow_pair_double(ow_request *req, const char *name);
OW_API const char *ow_pair_text(ow_request *req, const char *name);
OW_API ow_json *ow_pair_json(ow_request *req, const char *name);
OW_API void *ow_pair_data(ow_request *req, const char *name);
OW_API ow_future *ow_pair_future(ow_request *req, const char *name);
OW_API bool ow_pair_has(ow_request *req, const char *name);

/* A reference to the request for use by other threads. It is passed by value, and remains safe to
 * use after the request has ended. While a pair's handle is outstanding, virtual time advances in
 * real time. */
typedef struct ow_pair_handle {
    uint64_t generation;
    uint32_t slot;
} ow_pair_handle;

/* Returns the handle of the request's pair. Call it on the request's event loop. */
OW_API ow_pair_handle ow_pair_handle_of(ow_request *req);

/* Runs `fn(req, arg)` on the request's event loop, in the request's scope, and returns its status;
 * an error also fails the request. Such functions are serialized, and cannot suspend. Once the pair
 * has completed, failed or timed out, returns OW_TOO_LATE without running `fn`.
 *
 * Any thread. A thread that is not an event loop blocks until `fn` has run, so `arg` may be on its
 * stack. On the request's loop `fn` runs synchronously, and on another loop the caller suspends. */
OW_API ow_status ow_pair_sync(ow_pair_handle handle, ow_status (*fn)(ow_request *req, void *arg),
                              void *arg);

#endif
