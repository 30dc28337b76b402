/* Two ways to consume a future with a callback instead of a wait: Begin/End and completed events.
 *
 * A callback runs on the event loop, in the scope that registered it, after the registering code
 * has returned or suspended. It runs on a task, so it may suspend. An error that it returns fails
 * that scope. Callbacks do not run once the scope is cancelled or has ended, so release resources
 * with ow_defer. */
#ifndef OUTWAIT_CALLBACK_H
#define OUTWAIT_CALLBACK_H

#include <outwait/task.h>

/* `state` must point to scope memory or static storage; a debug build rejects a pointer into the
 * caller's stack. */
typedef ow_status ow_callback(ow_future *future, void *state);

/* Begin: calls `callback`, if not NULL, once `future` has settled, whatever the outcome. Returns
 * `future`.
 *     ow_begin(ow_blocking(find_index, &search), on_search_done, req); */
OW_API ow_future *ow_begin(ow_future *future, ow_callback *callback, void *state);

/* End: returns the status of `future`, even if it is optional, so its error surfaces here.
 * ow_end_into also copies the struct of a successful task or thread pool job to `*out`. Suspends if
 * the future has not settled. */
OW_API [[nodiscard]] ow_status ow_end(ow_future *future);
#define ow_end_into(future, out) ow_end_into_sized(future, out, sizeof *(out))
OW_API [[nodiscard]] ow_status ow_end_into_sized(ow_future *future, void *out, size_t size);

/* A completed event: subscribe handlers, then attach any number of futures. */
typedef struct ow_event ow_event;
OW_API ow_event *ow_event_new(void);

/* Adds a handler. Handlers run in subscription order, until one fails. */
OW_API void ow_event_subscribe(ow_event *event, ow_callback *handler, void *state);

/* Raises `event` once `future` has settled. Returns `future`. */
OW_API ow_future *ow_event_start(ow_event *event, ow_future *future);

#endif
