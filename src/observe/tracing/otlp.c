/* OTLP's JSON is protobuf's, so 64-bit integers are strings; but its ids are hexadecimal and its
 * enums are numbers. */
#include "observe/tracing/otlp.h"

#include "base/quote.h"
#include "base/utf8.h"
#include "format/json/json.h"
#include "http/trace_context.h"

#include <outwait/version.h>

enum { MAX_VALUE_LENGTH = 1024 };

static void add_attribute(ow_buf *out, const ow_log_field *field) {
    ow_buf_add(out, OW_STR("{\"key\":\""));
    ow_buf_add(out, ow_str_of(field->name));
    if (field->value.type == OW_VALUE_TEXT) {
        ow_buf_add(out, OW_STR("\",\"value\":{\"stringValue\":"));
        ow_buf_add_quoted(out, ow_utf8_truncate(field->value.as.text, MAX_VALUE_LENGTH));
        ow_buf_add(out, OW_STR("}}"));
    } else {
        ow_buf_add(out, OW_STR("\",\"value\":{\"intValue\":\""));
        ow_buf_add_value(out, field->value);
        ow_buf_add(out, OW_STR("\"}}"));
    }
}

void ow_otlp_open(ow_buf *out, const char *service) {
    ow_buf_add(out, OW_STR("{\"resourceSpans\":[{\"resource\":{\"attributes\":["));
    add_attribute(out, &ow_field("service.name", service));
    ow_buf_add(out, OW_STR("]},\"scopeSpans\":[{\"scope\":{\"name\":\"outwait\",\"version\":"
                           "\"" OW_VERSION "\"},\"spans\":["));
}

void ow_otlp_close(ow_buf *out) {
    ow_buf_add(out, OW_STR("]}]}]}"));
}

static void add_name(ow_buf *out, const ow_span_attributes *attributes) {
    ow_buf_add_escaped(out, ow_utf8_truncate(attributes->operation, MAX_VALUE_LENGTH));
    if (attributes->operation.len && attributes->target.len)
        ow_buf_add_char(out, ' ');
    ow_buf_add_escaped(out, ow_utf8_truncate(attributes->target, MAX_VALUE_LENGTH));
}

void ow_otlp_add(ow_buf *out, const ow_otlp_span *span) {
    const ow_trace *trace = span->trace;
    char trace_id[OW_TRACE_ID_SIZE];
    ow_buf_add(out, OW_STR("{\"traceId\":\""));
    ow_buf_add(out, ow_trace_id_write(trace_id, &trace->context));
    ow_buf_add(out, OW_STR("\",\"spanId\":\""));
    ow_buf_add_hex(out, span->id);
    if (span->parent_id) {
        ow_buf_add(out, OW_STR("\",\"parentSpanId\":\""));
        ow_buf_add_hex(out, span->parent_id);
    }
    if (trace->context.state.len) {
        ow_buf_add(out, OW_STR("\",\"traceState\":\""));
        ow_buf_add_escaped(out, trace->context.state);
    }
    ow_buf_add(out, OW_STR("\",\"name\":\""));
    add_name(out, &span->attributes);
    ow_buf_add(out, OW_STR("\",\"startTimeUnixNano\":\""));
    ow_buf_add_int(out, span->start + trace->epoch_offset);
    ow_buf_add(out, OW_STR("\",\"endTimeUnixNano\":\""));
    ow_buf_add_int(out, span->end + trace->epoch_offset);
    ow_buf_add(out, OW_STR("\",\"kind\":"));
    ow_buf_add_int(out, span->kind);
    ow_buf_add(out, OW_STR(",\"attributes\":["));
    for (size_t i = 0; i < span->attributes.count; i++) {
        if (i)
            ow_buf_add_char(out, ',');
        add_attribute(out, &span->attributes.attributes[i]);
    }
    /* A failure's own text stays in the log, since another service may have written it. */
    if (span->failure) {
        ow_buf_add_char(out, ',');
        add_attribute(out, &ow_field("error.type", ow_status_name(span->failure)));
        ow_buf_add(out, OW_STR("],\"status\":{\"code\":2,\"message\":"));
        ow_buf_add_quoted(out, ow_str_of(ow_status_message(span->failure)));
    }
    ow_buf_add(out, span->failure ? OW_STR("}}") : OW_STR("]}"));
}

int64_t ow_otlp_parse_rejected_count(ow_str response, ow_arena *arena) {
    ow_json *json = NULL;
    if (ow_json_read(arena, response, &json, &(ow_json_error){0}) != OW_OK)
        return 0;
    const ow_json *count = ow_json_get(ow_json_get(json, "partialSuccess"), "rejectedSpans");
    int64_t number = 0;
    return count && ow_str_to_int(ow_json_to_str(count), &number) ? number : 0;
}
