/* Macros that assert what a template renders, or why it is rejected. */
#pragma once

#include "format/fixture.h"
#include "format/template_case.h"

/* The partials are named p and q. */
typedef struct example {
    const char *source, *data, *expected, *p, *q;
} example;

static inline ow_json *create_case(example e) {
    ow_json *test = ow_json_object(), *partials = ow_json_object(), *data = NULL;
    if (e.data)
        assert_int_equal(ow_json_parse(ow_str_of(e.data), &data), OW_OK);
    if (e.p)
        ow_json_set(partials, "p", ow_json_string(e.p));
    if (e.q)
        ow_json_set(partials, "q", ow_json_string(e.q));
    ow_json_set(test, "template", ow_json_string(e.source));
    ow_json_set(test, "partials", partials);
    return ow_json_set(test, "data", data);
}

/* The output, or else "!NAME:LINE: TEXT". */
static inline ow_str render_result(const ow_json *test, ow_template_mode mode) {
    ow_buf out = {0};
    ow_template_error error = {0};
    ow_status status = render_case(test, mode, &out, &error);
    if (status) {
        assert_int_equal(status, OW_BAD_INPUT);
        out.len = 0;
        ow_buf_printf(&out, "!%s:%zu: %s", error.name, error.line, error.text);
    }
    return ow_buf_finish(&out, get_arena());
}

/* If `e.expected` starts with !, the rest is a substring of the expected error. */
static inline void check_example(ow_template_mode mode, example e) {
    const char *actual = render_result(create_case(e), mode).data;
    if (*e.expected == '!' ? *actual != '!' || !strstr(actual, e.expected + 1)
                           : strcmp(actual, e.expected))
        fail_msg("%.200s\n  gave %.300s\n  not  %s", e.source, actual, e.expected);
}

#define PLAIN(...) check_example(OW_TEMPLATE_PLAIN, (example){__VA_ARGS__})
#define VIEW(...) check_example(OW_TEMPLATE_HTML, (example){__VA_ARGS__})
#define BOTH(...) (PLAIN(__VA_ARGS__), VIEW(__VA_ARGS__))

/* JSON, without the backslashes. */
#define DATA(...) #__VA_ARGS__
