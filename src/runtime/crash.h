/* Logs a crash with its route, request and backtrace, before the process dies of it. */
#pragma once

#include <stddef.h>

constexpr size_t OW_SIGNAL_STACK_SIZE = 64 * 1024;

/* For the calling thread. `signal_stack` has OW_SIGNAL_STACK_SIZE bytes, and lasts until
 * ow_crash_uninstall_handler. With NULL, an overflow of this thread's stack goes unreported. */
void ow_crash_install_handler(void *signal_stack);
void ow_crash_uninstall_handler(void);

/* Enable it when a replacement process is waiting for this one to exit. A crash then ends the
 * process immediately, and a sibling process logs the backtrace. */
void ow_crash_set_fast_exit(bool enabled);
