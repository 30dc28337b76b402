/* Structured logging: one line per event, as text or JSON, to standard error or `log.file`.
 *
 * A line includes the current request's id. Messages and values are escaped, so untrusted text
 * cannot forge a line. An event loop never blocks on the write. Any thread may log. */
#ifndef OUTWAIT_LOG_H
#define OUTWAIT_LOG_H

#include <outwait/types.h>

typedef enum ow_log_level { OW_LOG_DEBUG, OW_LOG_INFO, OW_LOG_WARN, OW_LOG_ERROR } ow_log_level;

typedef struct ow_log_field {
    const char *name;
    ow_value value;
} ow_log_field;

/* A named string or number. */
#define ow_field(name, value) ((ow_log_field){name, OW_VALUE(value)})

/*     ow_log_info("order placed", ow_field("order", id), ow_field("lines", count)); */
#define ow_log_debug(message, ...) OW_LOG_(OW_LOG_DEBUG, message, __VA_ARGS__)
#define ow_log_info(message, ...) OW_LOG_(OW_LOG_INFO, message, __VA_ARGS__)
#define ow_log_warn(message, ...) OW_LOG_(OW_LOG_WARN, message, __VA_ARGS__)
#define ow_log_error(message, ...) OW_LOG_(OW_LOG_ERROR, message, __VA_ARGS__)
#define OW_LOG_(level, message, ...) ow_log(level, message, OW_ARRAY_(ow_log_field, __VA_ARGS__))

/* Logs one line with `count` fields. The macros above call it. */
OW_API void ow_log(ow_log_level level, const char *message, const ow_log_field *fields,
                   size_t count);

#endif
