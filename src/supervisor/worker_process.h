/* The supervisor's handle to a worker process: its pid, its channel, and the deadline for its start
 * or its last command. */
#pragma once

#include "async/poller.h"
#include "async/timer.h"
#include "base/list.h"
#include "supervisor/control_message.h"

typedef struct ow_worker_process ow_worker_process;

struct ow_worker_process {
    ow_list link;
    void *owner;
    void (*on_message)(ow_worker_process *worker,
                       ow_control_message *message); /* takes ownership of `message->image` */
    pid_t pid;
    ow_worker_timeouts timeouts;
    bool timed_out; /* and so has been killed */

    int channel;
    ow_poller *poller;
    ow_watch watch;
    ow_timer_heap *timers;
    ow_timer kill_timer;
};

/* Starts a worker, which has `image->timeouts.start_ms` to become ready. The caller then sets
 * `owner` and `on_message`. NULL, with errno set, on failure. */
ow_worker_process *ow_worker_process_start(ow_poller *poller, ow_timer_heap *timers,
                                           const ow_worker_image *image, int64_t heartbeat_ms);

/* Sends `command`, and kills the worker if it has not exited within its timeout plus a grace
 * period. */
void ow_worker_process_send_command(ow_worker_process *worker, ow_control_message_type command);

/* Calls `on_message` for every message that has arrived. */
void ow_worker_process_read_messages(ow_worker_process *worker);

/* Call after the process has been reaped. */
void ow_worker_process_free(ow_worker_process *worker);
