/* Helpers for the JSON that describes requests. The functions that take a `key` append a member to
 * an object that already has one. */
#pragma once

#include "async/timer.h"
#include "base/buf.h"

#include <outwait/request.h>

/* Truncates a path or a label to the maximum length that is shown. */
ow_str ow_report_truncate(ow_str text);

void ow_report_add_text(ow_buf *out, const char *key, ow_str text);
void ow_report_add_int(ow_buf *out, const char *key, int64_t number);

/* In milliseconds; null for OW_NEVER. */
void ow_report_add_duration(ow_buf *out, const char *key, ow_time duration);

/* Opens an object with the request's id, loop, route, method and path. Its query, its headers and
 * the text of its errors may hold secrets, and are never read. */
void ow_report_begin_request(ow_buf *out, const ow_request *req);

/* Adds a comma, unless an array or an object has just been opened, or nothing has been written. */
void ow_report_add_separator(ow_buf *out);
