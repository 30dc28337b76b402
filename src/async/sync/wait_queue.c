/* Each waiter is a future on its task's stack. */
#include "async/sync/wait_queue.h"

#include "async/future.h"

typedef struct {
    ow_future future;
    ow_list link;
} waiter;

static void stop_waiter(ow_future *future, ow_status) {
    ow_list_remove(&((waiter *)future)->link);
}

ow_status ow_wait_queue_wait(ow_list *waiters) {
    static const ow_future_kind kind = {.stop = stop_waiter};
    OW_TRY(ow_await_all_of(NULL, 0)); /* fails as any wait would */
    waiter self;
    ow_future_start(&self.future, &kind, ow_current.scope);
    ow_list_push_back(waiters, &self.link);
    ow_status status = ow_await(&self.future);
    ow_list_remove(&self.link);
    return status;
}

void ow_wait_queue_wake_all(ow_list *waiters) {
    for (ow_list *link; (link = ow_list_pop_front(waiters));)
        ow_future_settle(&OW_CONTAINER_OF(link, waiter, link)->future, OW_OK);
}
