/* Formats log lines. This runs on task stacks, where every page touched stays resident, so it keeps
 * its frames small and avoids printf and gmtime (which also locks and reads files). */
#include "base/log/line.h"

#include "base/quote.h"
#include "base/utf8.h"

#include <math.h>

static const struct {
    const char *text, *json;
} level_names[] = {
    [OW_LOG_DEBUG] = {"DEBUG", "debug"},
    [OW_LOG_INFO] = {"INFO ", "info"},
    [OW_LOG_WARN] = {"WARN ", "warn"},
    [OW_LOG_ERROR] = {"ERROR", "error"},
};

static void add_time_part(ow_buf *out, uint64_t number, size_t width, char separator) {
    char digits[4];
    for (size_t i = width; i; number /= 10)
        digits[--i] = (char)('0' + number % 10);
    ow_buf_add(out, (ow_str){digits, width});
    ow_buf_add_char(out, separator);
}

static uint64_t count_days_before_year(uint64_t year) {
    uint64_t past = year - 1;
    return past * 365 + past / 4 - past / 100 + past / 400;
}

static void add_date(ow_buf *out, uint64_t days_since_1970) {
    uint64_t day = count_days_before_year(1970) + days_since_1970;
    uint64_t year = 1970 + days_since_1970 / 366;
    while (count_days_before_year(year + 1) <= day)
        year++;
    day -= count_days_before_year(year);

    bool leap = count_days_before_year(year + 1) - count_days_before_year(year) == 366;
    const uint8_t lengths[] = {31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30};
    size_t month = 0;
    while (month < OW_ARRAY_SIZE(lengths) && day >= lengths[month])
        day -= lengths[month++];

    add_time_part(out, year, 4, '-');
    add_time_part(out, month + 1, 2, '-');
    add_time_part(out, day + 1, 2, 'T');
}

static void add_time(ow_buf *out, uint64_t ms) {
    uint64_t seconds = ms / 1000;
    add_date(out, seconds / 86400);
    add_time_part(out, seconds / 3600 % 24, 2, ':');
    add_time_part(out, seconds / 60 % 60, 2, ':');
    add_time_part(out, seconds % 60, 2, '.');
    add_time_part(out, ms % 1000, 3, 'Z');
}

static void add_string(ow_buf *out, ow_str text) {
    ow_buf_add_char(out, '"');
    ow_buf_add_escaped(out, ow_utf8_truncate(text, OW_LOG_TEXT_LIMIT));
    if (text.len > OW_LOG_TEXT_LIMIT) {
        ow_buf_add(out, OW_STR("...[cut from "));
        ow_buf_add_uint(out, text.len);
        ow_buf_add(out, OW_STR(" bytes]"));
    }
    ow_buf_add_char(out, '"');
}

/* Writes `text` unquoted, unless it is empty, too long, unprintable, starts with a quote or
 * contains a byte of `special`. */
static void add_maybe_quoted(ow_buf *out, ow_str text, const char *special) {
    bool is_unquoted = text.len && text.len <= OW_LOG_TEXT_LIMIT && text.data[0] != '"' &&
                       ow_str_is_printable(text);
    for (; is_unquoted && *special; special++)
        is_unquoted = !memchr(text.data, *special, text.len);
    if (is_unquoted)
        ow_buf_add(out, text);
    else
        add_string(out, text);
}

static void add_text_field(ow_buf *out, const ow_log_field *field) {
    ow_buf_add_char(out, ' ');
    add_maybe_quoted(out, ow_str_or_empty(field->name), " =\"\\");
    ow_buf_add_char(out, '=');
    if (field->value.type != OW_VALUE_TEXT)
        ow_buf_add_value(out, field->value);
    else if (field->value.as.text.data)
        add_maybe_quoted(out, field->value.as.text, " =\"\\");
    else
        ow_buf_add(out, OW_STR("null"));
}

static void add_text_line(ow_buf *out, const ow_log_event *event) {
    add_time(out, event->time_ms);
    ow_buf_add_char(out, ' ');
    ow_buf_add(out, ow_str_of(level_names[event->level].text));
    ow_buf_add_char(out, ' ');
    add_maybe_quoted(out, ow_str_or_empty(event->message), "=");
    for (size_t i = 0; i < event->count; i++)
        add_text_field(out, &event->fields[i]);
    if (event->request_id) {
        ow_buf_add(out, OW_STR(" request="));
        ow_buf_add_hex(out, event->request_id);
    }
}

/* Most parsers keep the last of two equal keys, so a field must not reuse a built-in key. */
static ow_str get_json_key(ow_str name) {
    static const char *const renamed[] = {"time_", "level_", "message_", "request_"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(renamed); i++)
        if (ow_str_equal(name, (ow_str){renamed[i], strlen(renamed[i]) - 1}))
            return ow_str_of(renamed[i]);
    return name;
}

static void add_json_field(ow_buf *out, const ow_log_field *field) {
    const ow_value *value = &field->value;
    ow_buf_add_char(out, ',');
    add_string(out, get_json_key(ow_str_or_empty(field->name)));
    ow_buf_add_char(out, ':');
    if ((value->type == OW_VALUE_TEXT && !value->as.text.data) ||
        (value->type == OW_VALUE_DOUBLE && !isfinite(value->as.real)))
        ow_buf_add(out, OW_STR("null"));
    else if (value->type == OW_VALUE_TEXT)
        add_string(out, value->as.text);
    else
        ow_buf_add_value(out, *value);
}

static void add_json_line(ow_buf *out, const ow_log_event *event) {
    ow_buf_add(out, OW_STR("{\"time\":\""));
    add_time(out, event->time_ms);
    ow_buf_add(out, OW_STR("\",\"level\":\""));
    ow_buf_add(out, ow_str_of(level_names[event->level].json));
    ow_buf_add(out, OW_STR("\",\"message\":"));
    add_string(out, ow_str_or_empty(event->message));
    if (event->request_id) {
        ow_buf_add(out, OW_STR(",\"request\":\""));
        ow_buf_add_hex(out, event->request_id);
        ow_buf_add_char(out, '"');
    }
    for (size_t i = 0; i < event->count; i++)
        add_json_field(out, &event->fields[i]);
    ow_buf_add_char(out, '}');
}

void ow_log_add_line(ow_buf *out, ow_log_format format, const ow_log_event *event) {
    if (format == OW_LOG_JSON)
        add_json_line(out, event);
    else
        add_text_line(out, event);
    ow_buf_add_char(out, '\n');
}
