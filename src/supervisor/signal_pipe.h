/* Delivers signals through a pipe, so that a poller can wait for them. There is one per process.
 *
 * A signalfd needs its signals blocked in every thread, and the application's `main` may have
 * started threads that do not block them. A handler works on any thread. */
#pragma once

#include <stddef.h>

/* Installs a handler for each of `signal_numbers`. Returns the pipe's read end, or -1 with errno
 * set. The pipe and the handlers last until the process exits, so that a signal that arrives during
 * cleanup cannot terminate it. */
int ow_signal_pipe_open(const int *signal_numbers, size_t count);

/* Returns the number of the oldest unread signal, or 0 if there is none. Does not block. */
int ow_signal_pipe_read(int fd);
