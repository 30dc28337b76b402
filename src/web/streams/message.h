/* What one ow_write or ow_publish carries. */
#pragma once

#include "base/buf.h"

#include <outwait/stream.h>

typedef struct ow_stream_message {
    ow_str data;      /* UTF-8, unless it is binary */
    ow_str event, id; /* `data` is NULL for an omitted field */
    bool binary;
} ow_stream_message;

/* Fills `*message`, which may then point into `scratch`. On failure `*error` is a static string.
 * Any thread. */
ow_status ow_stream_message_init(ow_stream_message *message, ow_value data,
                                 const ow_write_options *options, ow_buf *scratch,
                                 const char **error);
