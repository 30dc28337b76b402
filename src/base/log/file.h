/* The log's destination: standard error, or a file that is reopened after rotation. */
#pragma once

#include "base/common.h"

/* Appends to `path` from now on. False, with errno set, if it cannot be opened. While no other
 * thread logs. */
bool ow_log_file_open(const char *path);

/* Safe in a signal handler. */
int ow_log_file_get_fd(void);

/* Reopens the path if its file has been renamed or removed. It may block. Any thread. */
void ow_log_file_reopen_if_rotated(void);

/* Closes every descriptor but the standard three and the log's. Safe in a signal handler. */
void ow_log_file_close_other_fds(void);
