/* Delivers a signal to a loop. The process has at most one watcher for each signal. */
#pragma once

#include "async/loop.h"

typedef struct ow_signal_watcher {
    ow_watch watch;
    ow_loop *loop;
    int signal_number;
    void (*on_signal)(struct ow_signal_watcher *watcher);
} ow_signal_watcher;

/* On `loop`, or before it runs. `on_signal` is called once for each signal that is caught. A
 * handler that the program has set is still called. Returns 0 or an errno. */
int ow_signal_watcher_start(ow_signal_watcher *self, ow_loop *loop, int signal_number,
                            void (*on_signal)(ow_signal_watcher *watcher));

/* On the watcher's loop, or before it runs. A later signal is caught but not delivered. */
void ow_signal_watcher_stop(ow_signal_watcher *self);

/* Stops the watcher, and restores the signal's previous disposition. */
void ow_signal_watcher_restore(ow_signal_watcher *self);
