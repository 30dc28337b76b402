/* The control interface of a serving process: its supervisor or, without one, signals and systemd.
 * Both produce the same commands. Runs on the first loop. */
#pragma once

#include "runtime/signal_watcher.h"
#include "supervisor/control_message.h"

typedef struct ow_control {
    int channel; /* -1 with no supervisor */
    int64_t heartbeat_ms;
    ow_worker_image image; /* until ow_control_notify_ready */

    void (*on_command)(void *owner,
                       ow_control_message_type command); /* NULL before ow_control_start */
    void *owner;
    ow_watch watch;
    ow_signal_watcher sigint_watcher, sigterm_watcher;
    bool signalled;
    ow_timer heartbeat_timer;
} ow_control;

/* Receives the supervisor's start message, if there is a supervisor. Exits the process on
 * failure. */
void ow_control_init(ow_control *control);

static inline bool ow_control_is_supervised(const ow_control *control) {
    return control->channel >= 0;
}

/* Between these two calls, commands go to `on_command`. Starting fails only for lack of memory or
 * descriptors. */
bool ow_control_start(ow_control *control,
                      void (*on_command)(void *owner, ow_control_message_type command),
                      void *owner);
void ow_control_stop(ow_control *control);

/* Reports that connections are being accepted, and closes `image`. */
void ow_control_notify_ready(ow_control *control, const ow_config *config);
