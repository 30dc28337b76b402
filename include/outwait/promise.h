/* Promises: futures that user code settles, from any thread. */
#ifndef OUTWAIT_PROMISE_H
#define OUTWAIT_PROMISE_H

#include <outwait/future.h>

/* A handle, passed by value. It remains safe to use after its request has ended. */
typedef struct ow_promise {
    uint64_t generation;
    uint32_t slot;
} ow_promise;

/* Creates a future, and stores the handle that settles it in `*promise`. Cancelling the future or
 * its scope also settles it. `name` is a static string for the log. */
OW_API ow_future *ow_promise_new(ow_promise *promise, const char *name);

/* Settles the promise with `payload`, which ow_result_data returns. On OW_OK the scope owns
 * `payload`, and calls `release` (if not NULL) on its event loop when its memory is freed. On
 * OW_TOO_LATE the promise had already settled, and the caller still owns `payload`. Any thread. */
OW_API [[nodiscard]] ow_status ow_promise_resolve(ow_promise promise, void *payload,
                                                  void (*release)(void *payload));

/* Fails the promise with `status`. Returns OW_TOO_LATE if it had already settled. Any thread. */
OW_API ow_status ow_promise_reject(ow_promise promise, ow_status status);

/* Returns whether the promise is still pending, so that its result is still needed. Any thread. */
OW_API bool ow_promise_wanted(ow_promise promise);

#endif
