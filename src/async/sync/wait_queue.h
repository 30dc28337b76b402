/* A condition variable for tasks on one loop. Waiting allocates no memory. */
#pragma once

#include "base/list.h"

/* Waits in `waiters` until woken, or until the scope is cancelled. Suspends. */
ow_status ow_wait_queue_wait(ow_list *waiters);

/* Queues every task in `waiters` to resume; none runs inside this call. */
void ow_wait_queue_wake_all(ow_list *waiters);
