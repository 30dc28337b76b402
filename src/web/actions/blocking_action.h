/* Blocking actions: the pipeline's two steps for one, and deadline updates from the thread pool. */
#pragma once

#include "async/timer.h"

#include <outwait/request.h>

ow_status ow_blocking_action_start(ow_request *req);
ow_status ow_blocking_action_complete(ow_request *req);

/* Called on the thread pool; `req` is the copy that the action received. */
void ow_blocking_action_set_deadline(ow_request *req, ow_time deadline);
