/* Lists the requests and background jobs in flight on this loop, oldest first. Not callable from a
 * task.
 *
 * Both functions list at most `max_count` requests, half of that for any one route and a quarter
 * for all streams, so that many of either do not hide a request that hangs. */
#pragma once

#include "web/routing/service.h"

/* Appends JSON array elements to `requests` and `jobs`. */
void ow_inflight_write(const ow_web_service *web_service, size_t max_count, ow_buf *requests,
                       ow_buf *jobs);

/* Writes one log line for each request or job. */
void ow_inflight_log(const ow_web_service *web_service, size_t max_count);
