/* Writes directly to a buffer, since a loop that runs a query has no scope in which to build
 * JSON. */
#include "observe/diagnostics/report.h"

#include "base/quote.h"
#include "base/utf8.h"
#include "observe/metrics/route_metrics.h"
#include "web/pipeline/request.h"

#include <inttypes.h>

enum { MAX_TEXT_LENGTH = 200 };

ow_str ow_report_truncate(ow_str text) {
    return text.len ? ow_utf8_truncate(text, MAX_TEXT_LENGTH) : OW_STR("");
}

void ow_report_add_text(ow_buf *out, const char *key, ow_str text) {
    ow_buf_printf(out, ",\"%s\":", key);
    ow_buf_add_quoted(out, ow_report_truncate(text));
}

void ow_report_add_int(ow_buf *out, const char *key, int64_t number) {
    ow_buf_printf(out, ",\"%s\":%" PRId64, key, number);
}

void ow_report_add_duration(ow_buf *out, const char *key, ow_time duration) {
    int64_t us = OW_MAX(duration, 0) / 1000;
    if (duration == OW_NEVER)
        ow_buf_printf(out, ",\"%s\":null", key);
    else
        ow_buf_printf(out, ",\"%s\":%" PRId64 ".%03d", key, us / 1000, (int)(us % 1000));
}

void ow_report_begin_request(ow_buf *out, const ow_request *req) {
    const ow_exchange *exchange = &req->exchange;
    ow_buf_printf(out, "{\"id\":\"%016" PRIx64 "\"", exchange->scope.request_id);
    ow_report_add_int(out, "loop", (int64_t)exchange->scope.loop->index);
    ow_report_add_text(out, "route", ow_str_of(ow_action_get_label(req->action)));
    ow_report_add_text(out, "method", ow_str_of(exchange->request.method));
    ow_report_add_text(out, "path", exchange->request.target);
}

void ow_report_add_separator(ow_buf *out) {
    if (out->len && !out->failed && !ow_is_one_of(out->data[out->len - 1], "[{"))
        ow_buf_add_char(out, ',');
}
