/* Spans in the JSON encoding of OpenTelemetry's protocol. */
#pragma once

#include "async/trace.h"

typedef enum ow_otlp_kind { OW_OTLP_SERVER = 2, OW_OTLP_CLIENT = 3 } ow_otlp_kind;

typedef struct ow_otlp_span {
    const ow_trace *trace;
    uint64_t id, parent_id;
    ow_otlp_kind kind;
    ow_time start, end; /* on the loop's clock */
    ow_status failure;  /* or OW_OK */
    ow_span_attributes attributes;
} ow_otlp_span;

/* Build a request body with ow_otlp_open, comma-separated spans, and ow_otlp_close. */
void ow_otlp_open(ow_buf *out, const char *service);
void ow_otlp_add(ow_buf *out, const ow_otlp_span *span);
void ow_otlp_close(ow_buf *out);

/* Returns `partialSuccess.rejectedSpans` of a collector's success response, or 0. */
int64_t ow_otlp_parse_rejected_count(ow_str response, ow_arena *arena);
