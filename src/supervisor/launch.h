/* Re-executes this program as a worker process, and detects that it is one. */
#pragma once

#include <sys/types.h>

/* Executes `executable_fd` or, if it is -1, the file that is currently at ow_launch_get_path(). The
 * worker gets the arguments, environment and working directory that this process started with, and
 * is killed when the calling thread exits. Returns its pid, or -1 with errno set. */
pid_t ow_launch_worker(int executable_fd, int channel);

/* The path that ow_launch_worker uses. */
const char *ow_launch_get_path(void);

/* In a worker, its end of the channel. Otherwise -1. */
int ow_launch_get_channel(void);
