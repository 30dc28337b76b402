/* The text and JSON forms of a log line. */
#include "base/check.h"
#include "base/log/line.h"

#include <math.h>
#include <time.h>

#define TIME "2027-01-02T18:00:13.123Z"
#define FIELDS(...) OW_ARRAY_(ow_log_field, __VA_ARGS__)

static ow_buf line;

static void format_line(ow_log_format format, uint64_t request_id, const char *message,
                        const ow_log_field *fields, size_t count) {
    ow_log_event event = {1798912813123, OW_LOG_INFO, request_id, message, fields, count};
    ow_log_add_line(&line, format, &event);
}

static void a_text_line_has_time_level_message_fields_and_request(void **) {
    format_line(
        OW_LOG_TEXT, 0xab, "order placed",
        FIELDS(ow_field("url", "http://127.0.0.1:8080"), ow_field("n", -3), ow_field("x", 1.5)));
    assert_buf(&line, TIME " INFO  order placed url=http://127.0.0.1:8080 n=-3 x=1.5"
                           " request=00000000000000ab\n");
}

static void a_text_value_is_quoted_only_when_it_could_be_misread(void **) {
    format_line(OW_LOG_TEXT, 0, "m",
                FIELDS(ow_field("a", "é"), ow_field("b", ""), ow_field("c", "x y"),
                       ow_field("d", "k=v"), ow_field("e", "x\""), ow_field("f", (char *)NULL)));
    assert_buf(&line, TIME " INFO  m a=é b=\"\" c=\"x y\" d=\"k=v\" e=\"x\\\"\" f=null\n");
}

static void no_text_can_forge_a_line_or_a_field(void **) {
    format_line(OW_LOG_TEXT, 0, "a\n\x1b[2J", FIELDS(ow_field("k\r", "\u2028\xC2\x85\xFF")));
    assert_buf(&line, TIME " INFO  \"a\\n\\u001b[2J\" \"k\\r\"=\"\\u2028\\u0085\uFFFD\"\n");
    format_line(OW_LOG_TEXT, 0, "hello admin=true", NULL, 0);
    assert_buf(&line, TIME " INFO  \"hello admin=true\"\n");
}

static void a_json_line_keeps_the_types_of_its_fields(void **) {
    format_line(OW_LOG_JSON, 1, "a\n",
                FIELDS(ow_field("s", "7"), ow_field("u", UINT64_MAX), ow_field("b", (bool)true),
                       ow_field("none", (char *)NULL), ow_field("nan", NAN),
                       ow_field("inf", INFINITY)));
    assert_buf(&line, "{\"time\":\"" TIME "\",\"level\":\"info\",\"message\":\"a\\n\","
                      "\"request\":\"0000000000000001\",\"s\":\"7\",\"u\":18446744073709551615,"
                      "\"b\":true,\"none\":null,\"nan\":null,\"inf\":null}\n");
}

static void a_json_field_cannot_replace_one_of_the_lines_own(void **) {
    format_line(OW_LOG_JSON, 0, NULL, FIELDS(ow_field("level", 3)));
    assert_buf(&line, "{\"time\":\"" TIME "\",\"level\":\"info\",\"message\":\"\",\"level_\":3}\n");
}

static void an_oversized_value_is_truncated_between_characters_and_marked(void **) {
    static char text[100001];
    memset(text, 'x', sizeof text - 1);
    memcpy(text + OW_LOG_TEXT_LIMIT - 1, (char[]){'\xC3', '\xA9'}, 2);
    format_line(OW_LOG_TEXT, 0, "m", FIELDS(ow_field("body", text)));
    ow_buf_add_char(&line, '\0');
    assert_in_range(line.len, OW_LOG_TEXT_LIMIT, OW_LOG_TEXT_LIMIT + 100);
    assert_contains(line.data, "xx...[cut from 100000 bytes]\"\n");
    ow_buf_free(&line);
}

static void dates_agree_with_the_c_library_past_2100(void **) {
    for (time_t seconds = 0; seconds < 4200000000; seconds += 86399) {
        char expected[64];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S.007Z ERROR m\n", gmtime(&seconds));
        ow_log_event event = {(uint64_t)seconds * 1000 + 7, OW_LOG_ERROR, 0, "m", NULL, 0};
        ow_log_add_line(&line, OW_LOG_TEXT, &event);
        assert_buf(&line, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_line_has_time_level_message_fields_and_request),
        cmocka_unit_test(a_text_value_is_quoted_only_when_it_could_be_misread),
        cmocka_unit_test(no_text_can_forge_a_line_or_a_field),
        cmocka_unit_test(a_json_line_keeps_the_types_of_its_fields),
        cmocka_unit_test(a_json_field_cannot_replace_one_of_the_lines_own),
        cmocka_unit_test(an_oversized_value_is_truncated_between_characters_and_marked),
        cmocka_unit_test(dates_agree_with_the_c_library_past_2100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
