/* Resolves a backtrace's addresses to functions, files and lines. Each function gives
 * "inner (directory/file.c:12) < outer (directory/file.c:34)", as far as fits in `trace->text`,
 * or empty text if it fails. Both block while they read the debugging information. */
#pragma once

#include "runtime/backtrace.h"

/* It allocates, so it is not safe in a signal handler. */
ow_str ow_symbolize(ow_backtrace *trace);

/* Safe in a signal handler, whatever the state of the heap: the work is done by a new process. */
ow_str ow_symbolize_in_child(ow_backtrace *trace);

/* The implementation of both functions above. `trace` belongs to the process whose /proc/PID/maps
 * is open as `maps_fd`, which runs the same executable as the caller. Closes `maps_fd`. */
ow_str ow_symbolize_with_maps(ow_backtrace *trace, int maps_fd);
