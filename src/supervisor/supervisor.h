/* The supervisor: a process that holds the listening sockets and keeps a worker serving them. */
#pragma once

#include "supervisor/worker_image.h"

/* Runs worker processes, the first from `*image`, of which it takes ownership. Returns the exit
 * status once all have exited: after SIGTERM or SIGINT, or if the first fails to start. */
int ow_supervisor_run(ow_worker_image *image, int64_t heartbeat_ms);
