/* Prometheus's text format. Every label's value was chosen by the program, and none by a client. */
#include "observe/metrics/registry.h"

#include "base/quote.h"

static void write_family_header(ow_buf *out, const ow_metric_family *family, const char *type) {
    ow_buf_printf(out, "# HELP %s %s.\n# TYPE %s %s\n", family->name, family->help, family->name,
                  type);
}

/* The format knows only the escapes \\, \" and \n, so the others are themselves escaped. */
static void write_label(ow_buf *out, const char *name, const char *value) {
    ow_buf text = {0};
    ow_buf_add_printable(&text, ow_str_of(value));
    ow_buf_printf(out, "%s=\"", name);
    for (size_t i = 0; i < text.len; i++) {
        if (ow_is_one_of(text.data[i], "\\\""))
            ow_buf_add_char(out, '\\');
        ow_buf_add_char(out, text.data[i]);
    }
    ow_buf_add_char(out, '"');
    out->failed |= text.failed;
    ow_buf_free(&text);
}

typedef struct {
    const ow_metric_family *family;
    const char *suffix;                    /* of the name; or NULL */
    const char *label;                     /* the value of `family->label`; or NULL */
    const char *extra_label, *extra_value; /* a second label; or NULL */
} series_key;

static void write_sample(ow_buf *out, series_key key, double value) {
    ow_buf_printf(out, "%s%s", key.family->name, key.suffix ? key.suffix : "");
    if (key.label) {
        ow_buf_add_char(out, '{');
        write_label(out, key.family->label, key.label);
    }
    if (key.extra_label) {
        ow_buf_add_char(out, key.label ? ',' : '{');
        write_label(out, key.extra_label, key.extra_value);
    }
    ow_buf_add(out, key.label || key.extra_label ? OW_STR("} ") : OW_STR(" "));
    ow_buf_add_double(out, value);
    ow_buf_add_char(out, '\n');
}

static void write_metric(ow_metric_writer *writer, const ow_metric_family *family,
                         const char *label, double value) {
    if (family != writer->family)
        write_family_header(writer->out, family,
                            strstr(family->name, "_total") ? "counter" : "gauge");
    write_sample(writer->out, (series_key){family, .label = label}, value);
}

static void write_histogram(ow_buf *out, const ow_metric_family *family, const char *label,
                            const ow_histogram_snapshot *snapshot) {
    uint64_t count = 0;
    for (size_t i = 0; i < OW_BUCKET_COUNT; i++) {
        ow_buf bound = {0};
        if (i < OW_BUCKET_COUNT - 1)
            ow_buf_add_double(&bound, ow_bucket_bounds[i] / 1e6);
        ow_buf_add_char(&bound, '\0');
        count += snapshot->buckets[i];
        out->failed |= bound.failed;
        write_sample(
            out, (series_key){family, "_bucket", label, "le", bound.len > 1 ? bound.data : "+Inf"},
            (double)count);
        ow_buf_free(&bound);
    }
    write_sample(out, (series_key){family, "_sum", label}, (double)snapshot->sum_us / 1e6);
    write_sample(out, (series_key){family, "_count", label}, (double)count);
}

/* 2xx and 5xx are written even at 0, since rate() misses the first increase of a new series. */
static void write_outcomes(ow_buf *out, const ow_metric_family *family, const char *route,
                           const ow_route_totals *totals) {
    static const char *const names[OW_OUTCOME_COUNT] = {"1xx", "2xx", "3xx",
                                                        "4xx", "5xx", "abandoned"};
    for (size_t i = 0; i < OW_OUTCOME_COUNT; i++)
        if (totals->outcomes[i] || i == OW_OUTCOME_2XX || i == OW_OUTCOME_5XX)
            write_sample(out, (series_key){family, NULL, route, "status", names[i]},
                         (double)totals->outcomes[i]);
}

static void write_causes(ow_buf *out, const ow_metric_family *family, const char *route,
                         const ow_route_totals *totals) {
    for (size_t i = 0; i < OW_CAUSE_COUNT; i++)
        if (totals->causes[i])
            write_sample(out,
                         (series_key){family, NULL, route, "cause", ow_status_name((ow_status)i)},
                         (double)totals->causes[i]);
}

static void write_latency(ow_buf *out, const ow_metric_family *family, const char *route,
                          const ow_route_totals *totals) {
    write_histogram(out, family, route, &totals->latency);
}

static void write_routes(const ow_metrics_registry *self, ow_buf *out) {
    static const struct {
        ow_metric_family family;
        const char *type;
        void (*write)(ow_buf *, const ow_metric_family *, const char *, const ow_route_totals *);
    } metrics[] = {
        {{"outwait_requests_total", "route", "Finished requests"}, "counter", write_outcomes},
        {{"outwait_request_errors_total", "route", "Requests that got a 5xx, by what failed"},
         "counter",
         write_causes},
        {{"outwait_request_duration_seconds", "route",
          "Time from a request's arrival to its response"},
         "histogram",
         write_latency},
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(metrics); i++) {
        write_family_header(out, &metrics[i].family, metrics[i].type);
        for (const ow_action *action = self->sources->web_service->actions; action;
             action = action->next) {
            ow_route_totals totals = ow_route_metrics_read(&self->route_metrics, action);
            metrics[i].write(out, &metrics[i].family, ow_action_get_label(action), &totals);
        }
    }
}

void ow_metrics_write(const ow_metrics_registry *self, ow_buf *out) {
    static const ow_metric_family waits = {
        "outwait_loop_wait_seconds", NULL,
        "Event loop lag, sampled ten times per second on each loop"};
    write_routes(self, out);
    ow_histogram_snapshot lag_histogram = {0};
    ow_histogram_snapshot_add(&lag_histogram, &self->lag_histogram);
    write_family_header(out, &waits, "histogram");
    write_histogram(out, &waits, NULL, &lag_histogram);
    ow_metric_writer writer = {write_metric, out};
    ow_runtime_metrics_collect(self->sources, self->probes, &writer);
    ow_process_metrics_collect(&writer, true);
}
