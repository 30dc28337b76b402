/* The recent history for the dashboard's charts. A sample is stored as the JSON that is sent: the
 * current metric values, and each active route's deltas since the previous sample. */
#include "observe/metrics/registry.h"

#include "base/quote.h"
#include "base/wall_clock.h"
#include "observe/diagnostics/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void write_deltas(ow_buf *out, const char *key, const uint64_t *current,
                         const uint64_t *previous, size_t count) {
    ow_buf_printf(out, "\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        ow_report_add_separator(out);
        ow_buf_add_uint(out, current[i] - previous[i]);
    }
    ow_buf_add_char(out, ']');
}

static void sample_route(ow_metrics_registry *self, const ow_action *action, ow_buf *out) {
    ow_route_totals current = ow_route_metrics_read(&self->route_metrics, action);
    ow_route_totals *previous = &self->last_totals[action->index];
    if (memcmp(current.outcomes, previous->outcomes, sizeof current.outcomes) == 0)
        return;
    ow_report_add_separator(out);
    ow_buf_add_quoted(out, ow_str_of(ow_action_get_label(action)));
    ow_buf_add(out, OW_STR(":{"));
    write_deltas(out, "outcomes", current.outcomes, previous->outcomes, OW_OUTCOME_COUNT);
    ow_buf_add_char(out, ',');
    write_deltas(out, "buckets", current.latency.buckets, previous->latency.buckets,
                 OW_BUCKET_COUNT);
    ow_buf_add_char(out, '}');
    *previous = current;
}

/* A family is an object keyed by label. The next family, or the end of the sample, closes it. */
static void write_metric(ow_metric_writer *writer, const ow_metric_family *family,
                         const char *label, double value) {
    if (family != writer->family)
        ow_buf_printf(writer->out, "},\"%s\":{", strchr(family->name, '_') + 1);
    ow_report_add_separator(writer->out);
    ow_buf_add_quoted(writer->out, ow_str_or_empty(label));
    ow_buf_add_char(writer->out, ':');
    ow_buf_add_double(writer->out, value);
}

void ow_history_sample(ow_metrics_registry *self) {
    ow_buf out = {0};
    ow_buf_printf(&out, "{\"time\":%" PRId64 ",\"routes\":{", ow_wall_clock_now_ms());
    for (const ow_action *action = self->sources->web_service->actions; action;
         action = action->next)
        sample_route(self, action, &out);
    ow_metric_writer writer = {write_metric, &out};
    ow_runtime_metrics_collect(self->sources, self->probes, &writer);
    ow_process_metrics_collect(&writer, false);
    ow_buf_add(&out, OW_STR("}}"));

    char **slot = &self->samples[self->sample_count++ % OW_HISTORY_SECONDS];
    free(*slot);
    *slot = out.failed ? NULL : strndup(out.data, out.len);
    ow_buf_free(&out);
}

void ow_history_write(const ow_metrics_registry *self, int64_t after, ow_buf *out) {
    ow_buf_printf(out, "{\"pid\":%d", (int)getpid());
    ow_report_add_text(out, "program", ow_str_of(program_invocation_short_name));
    ow_report_add_int(out, "latest", self->sample_count);
    ow_buf_add(out, OW_STR(",\"bounds_us\":["));
    for (size_t i = 0; i < OW_ARRAY_SIZE(ow_bucket_bounds); i++)
        ow_buf_printf(out, "%s%d", i ? "," : "", ow_bucket_bounds[i]);
    ow_buf_add(out, OW_STR("],\"samples\":["));
    int64_t oldest = OW_MAX(self->sample_count - OW_HISTORY_SECONDS, 0);
    for (int64_t i = OW_MAX(after, oldest); i < self->sample_count; i++) {
        const char *sample = self->samples[i % OW_HISTORY_SECONDS];
        if (sample) {
            ow_report_add_separator(out);
            ow_buf_add(out, ow_str_of(sample));
        }
    }
    ow_buf_add(out, OW_STR("]}"));
}
