/* The log's sink: formats a line, and writes it to standard error or a file. */
#pragma once

#include "base/common.h"

#include <outwait/log.h>

typedef enum ow_log_format { OW_LOG_TEXT, OW_LOG_JSON } ow_log_format;

/* Sets the minimum level that is written, and the format. Before other threads start. */
void ow_log_configure(ow_log_level level, ow_log_format format);

/* Between these two, lines go through a bounded queue to a writer thread, and those that do not
 * fit are dropped and counted. Outside them a line is written by its caller. Stopping writes what
 * is queued, but gives up on a reader that has stalled. */
bool ow_log_start(void);
void ow_log_stop(void);

/* `request_id` is 0 outside a request. Any thread. */
void ow_log_write(ow_log_level level, uint64_t request_id, const char *message,
                  const ow_log_field *fields, size_t count);

/* A line of the access log, regardless of the minimum level. These are the first to be dropped. */
void ow_log_write_access(uint64_t request_id, const ow_log_field *fields, size_t count);

/* How many lines have been dropped so far. Any thread. */
size_t ow_log_get_dropped_count(void);

/* Gives the writer thread time to write what is queued, unless the reader has stalled. Takes no
 * lock, and is safe in a signal handler. */
void ow_log_flush_for_crash(void);

/* Writes an error directly, bypassing the queue, unless the reader has stalled. Falls back to
 * standard error if the write to the log file fails. Safe in a signal handler, for one thread at a
 * time, with text fields of which at most two are long. */
void ow_log_write_for_crash(uint64_t request_id, const char *message, const ow_log_field *fields,
                            size_t count);
