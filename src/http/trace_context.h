/* The traceparent and tracestate headers of W3C Trace Context. */
#pragma once

#include "async/trace.h"

enum { OW_TRACEPARENT_SIZE = 55, OW_TRACESTATE_SIZE = 512, OW_TRACE_ID_SIZE = 32 };

/* False, with `*context` untouched, unless there is exactly one traceparent and it is valid. The
 * state is put in `arena`, and is empty if any of it is not valid. */
bool ow_trace_context_read(ow_entries headers, ow_arena *arena, ow_trace_context *context);

ow_str ow_trace_id_write(char out[OW_TRACE_ID_SIZE], const ow_trace_context *context);

/* The traceparent that makes the span `parent_id` the parent of what the receiver does. */
ow_str ow_traceparent_write(char out[OW_TRACEPARENT_SIZE], const ow_trace_context *context,
                            uint64_t parent_id);
