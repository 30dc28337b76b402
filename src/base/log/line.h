/* The text and JSON formats of a log line. */
#pragma once

#include "base/buf.h"
#include "base/log/log.h"

/* The maximum bytes of a message, name or value. Longer text is truncated, with a suffix that gives
 * its original size. */
constexpr size_t OW_LOG_TEXT_LIMIT = 4096;

typedef struct ow_log_event {
    uint64_t time_ms; /* since 1970, in UTC */
    ow_log_level level;
    uint64_t request_id;
    const char *message;
    const ow_log_field *fields;
    size_t count;
} ow_log_event;

/* Appends a line of valid UTF-8, whose only control character is the newline that ends it. */
void ow_log_add_line(ow_buf *out, ow_log_format format, const ow_log_event *event);
