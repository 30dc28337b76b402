/* Mustache itself: values, sections, partials, layouts, errors and limits. */
#include "format/template/html.h"
#include "format/template_fixture.h"

SCOPED_TEST(values_are_escaped_unless_marked_raw, OW_OK) {
    BOTH("{{a}}|{{{a}}}|{{& a }}", DATA({"a" : "<&'\">"}),
         "&lt;&amp;&#39;&quot;&gt;|<&'\">|<&'\">");
    BOTH("{{a}} {{b}} {{c}} [{{d}}{{e}}]", DATA({"a" : 1.10, "b" : true, "c" : false, "d" : null}),
         "1.10 true false []");
    BOTH("{{.}}", "12345678901234567890123", "12345678901234567890123");
    BOTH("{{.}}", DATA([ 1, "<" ]), "[1,&quot;&lt;&quot;]");
    BOTH("", NULL, "");
}

SCOPED_TEST(long_text_is_escaped_throughout, OW_OK) {
    ow_buf out = {0};
    ow_buf_add_html(&out, repeat_text("é\"", 1000));
    assert_str(ow_buf_finish(&out, get_arena()), repeat_text("é&quot;", 1000));
}

SCOPED_TEST(null_false_and_empty_lists_and_strings_are_false, OW_OK) {
    BOTH("{{#.}}{{#v}}y{{/v}}{{^v}}n{{/v}}{{/.}}", DATA([
             {}, {"v" : null}, {"v" : false}, {"v" : []}, {"v" : ""}, {"v" : 0}, {"v" : {}},
             {"v" : "0"}
         ]),
         "nnnnnyyy");
}

SCOPED_TEST(only_the_first_key_is_looked_up_in_outer_contexts, OW_OK) {
    BOTH("{{#in}}{{x}},{{a.b}},{{n}},{{c.d.e}}{{/in}}", DATA({
             "x" : 1,
             "a" : {"b" : 2},
             "n" : 3,
             "c" : {"d" : {"e" : 4}},
             "in" : {"a" : {}, "n" : null}
         }),
         "1,,,4");
}

SCOPED_TEST(inner_contexts_win_and_null_ones_are_skipped, OW_OK) {
    ow_templates *set;
    ow_template_error error;
    assert_int_equal(
        link_case(create_case((example){"{{a}}{{b}}"}), OW_TEMPLATE_HTML, &set, &error), 0);
    assert_null(ow_templates_find(set, "mai"));
    ow_json *outer = ow_json_set(ow_json_object(), "a", ow_json_int(1));
    ow_json_set(outer, "b", ow_json_int(2));
    ow_json *inner = ow_json_set(ow_json_object(), "b", ow_json_int(3));
    const ow_json *contexts[] = {NULL, outer, NULL, inner, NULL};
    ow_buf out = {0};
    ow_buf_add_char(&out, '>');
    assert_int_equal(ow_template_render(ow_templates_find(set, "main"), contexts, 5, &out, &error),
                     0);
    assert_int_equal(ow_template_render(ow_templates_find(set, "main"), NULL, 0, &out, &error), 0);
    assert_str(ow_buf_finish(&out, get_arena()), OW_STR(">13"));
}

SCOPED_TEST(tags_alone_on_a_line_leave_no_line, OW_OK) {
    BOTH("a\n  {{#x}}\nb\n  {{! c }} \n{{/x}}\n{{=[ ]=}}\n[x]\n", DATA({"x" : 1}), "a\nb\n1\n");
    PLAIN("a\r\n{{#x}}\r\nb\r\n{{/x}}\r\n", DATA({"x" : 1}), "a\r\nb\r\n");
}

SCOPED_TEST(partials_are_indented_but_their_values_are_not, OW_OK) {
    BOTH(" {{>p}}\nend", DATA({"v" : "1\n2"}), " a\n   1\n2\n b\nend", "a\n  {{>q}}\nb\n",
         "{{v}}\n");
    PLAIN("{{>p}}", DATA({"n" : 1, "in" : {"n" : 2, "in" : {"n" : 3, "in" : null}}}),
          "1\n 2\n  3\n", "{{n}}\n{{#in}}\n {{>p}}\n{{/in}}\n");
}

SCOPED_TEST(the_outermost_override_of_a_block_wins, OW_OK) {
    BOTH("{{<p}}ignored{{$a}}A{{/a}}{{/p}}", NULL, "A,pb,qc",
         "{{<q}}{{$a}}pa{{/a}}{{$b}}pb{{/b}}{{/q}}", "{{$a}}qa{{/a}},{{$b}}{{/b}},{{$c}}qc{{/c}}");
    BOTH("{{<p}}{{$a}}1{{<p}}{{$a}}2{{/a}}{{/p}}{{/a}}{{/p}}", NULL, "(1(2))", "({{$a}}{{/a}})");
}

SCOPED_TEST(an_override_takes_the_indentation_of_its_block, OW_OK) {
    const char *page = "{{<p}}\n  {{$a}}\n    1\n     2\n  {{/a}}\n{{/p}}\n";
    BOTH(page, NULL, "[\n 1\n  2\n]", "[\n {{$a}}\n {{/a}}\n]");
    BOTH(page, NULL, "[\n 1\n  2\n\n]", "[\n {{$a}}{{/a}}\n]");
    BOTH("{{<p}}{{$a}}{{/a}}{{/p}}", NULL, "[\n]", "[\n {{$a}}\n x\n {{/a}}\n]");
}

SCOPED_TEST(errors_are_reported_with_name_and_line, OW_OK) {
    BOTH("\n{{#a}}\n\n", NULL, "!main:2: \"a\" is never closed");
    BOTH("{{!\n}}{{#a}}\n{{/b}}", NULL, "!main:3: found {{/b}}, but \"a\" from line 2");
    BOTH("", NULL, "!p:2: {{/a}} has no opening tag", "\n{{/a}}");
    BOTH("\n\n{{a\n", NULL, "!main:3: a tag is never closed with }}");
    BOTH("{{{a}}", NULL, "!never closed with }}}");
    BOTH("{{}}", NULL, "!one name");
    BOTH("{{#if a}}", NULL, "!one name");
    BOTH("{{=a=}}", NULL, "!two delimiters");
    BOTH("{{=a b c=}}", NULL, "!two delimiters");
}

SCOPED_TEST(a_missing_partial_is_an_error_only_in_a_view, OW_OK) {
    PLAIN("a{{>x}}{{<y}}{{/y}}b", NULL, "ab");
    VIEW("\n{{#no}}{{>x}}{{/no}}", NULL, "!main:2: there is no view named \"x\"");
    VIEW("{{<y}}{{/y}}", NULL, "!no view named \"y\"");
}

SCOPED_TEST(two_templates_cannot_share_a_name, OW_OK) {
    ow_json *test = create_case((example){""});
    ow_json_set(ow_json_get(test, "partials"), "main", ow_json_string(""));
    assert_str(render_result(test, OW_TEMPLATE_PLAIN),
               OW_STR("!main:0: two templates have this name"));
}

static const char *nest_text(const char *left, const char *middle, const char *right,
                             size_t count) {
    ow_buf out = {0};
    ow_buf_printf(&out, "%s%s%s", repeat_text(left, count).data, middle,
                  repeat_text(right, count).data);
    return ow_buf_finish(&out, get_arena()).data;
}

SCOPED_TEST(the_deepest_nesting_fits_a_tasks_stack, OW_OK) {
    BOTH(nest_text("{{#.}}", "x", "{{/.}}", OW_TEMPLATE_MAX_DEPTH), "true", "x");
    BOTH(nest_text("{{#.}}", "x", "{{/.}}", OW_TEMPLATE_MAX_DEPTH + 1), "true",
         "!more than 200 deep");
    BOTH(nest_text("{{#.}}", "{{.}}", "{{/.}}", OW_TEMPLATE_MAX_DEPTH - 1), DATA({"a" : 1}),
         "{&quot;a&quot;:1}");
    const char *deep = nest_text("{\"a\":", "1", "}", OW_JSON_MAX_DEPTH - 1);
    BOTH("{{>p}}", deep, "!p:1: sections and partials nest more than 200", "{{.}}{{>p}}");
    BOTH("{{<main}}{{$a}}{{/a}}{{/main}}", NULL, "!more than 200 deep");
    VIEW("<svg>{{>main}}", NULL, "!more than 200 deep");
}

SCOPED_TEST(work_and_output_are_bounded, OW_OK) {
    const char *data = DATA({"a" : [ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 ]});
    PLAIN(nest_text("{{#a}}", "{{b}}", "{{/a}}", 30), data, "!more than 20000000 steps");
    PLAIN(nest_text("{{#a}}", repeat_text("x", 100000).data, "{{/a}}", 30), data,
          "!larger than 64 MiB");
    PLAIN(repeat_text("\n", OW_TEMPLATE_MAX_NODES + 1).data, NULL,
          "!more than 500000 lines and tags");
    PLAIN(nest_text("{{", repeat_text("a", OW_TEMPLATE_MAX_NAME + 1).data, "}}", 1), NULL,
          "!at most 256");
    VIEW(repeat_text("{{>p}}", 100).data, NULL, "!\"main\" expands to more than",
         repeat_text("{{>q}}", 100).data, repeat_text("x\n", 100).data);
}

SCOPED_TEST(a_hundred_thousand_rows_render, OW_OK) {
    ow_json *test = create_case((example){"{{#.}}<tr><td>{{a}}</td></tr>\n{{/.}}", "[]"});
    ow_json *row = ow_json_set(ow_json_object(), "a", ow_json_string("&"));
    for (int i = 0; i < 100000; i++)
        ow_json_push(ow_json_get(test, "data"), row);
    assert_str(render_result(test, OW_TEMPLATE_HTML),
               repeat_text("<tr><td>&amp;</td></tr>\n", 100000));
}

SCOPED_TEST(a_value_that_contains_itself_is_rejected, OW_OK) {
    ow_json *test = create_case((example){"{{.}}", "[]"});
    ow_json_push(ow_json_get(test, "data"), ow_json_get(test, "data"));
    assert_non_null(strstr(render_result(test, OW_TEMPLATE_PLAIN).data, "is cyclic"));
}

static const char *create_random_source(const char *const *parts, size_t count, size_t max_parts) {
    ow_buf out = {0};
    for (size_t remaining = next_random_below(max_parts); remaining; remaining--)
        ow_buf_add(&out, ow_str_of(parts[next_random_below(count)]));
    return ow_buf_finish(&out, get_arena()).data;
}

SCOPED_TEST(random_sources_render_or_are_rejected, OW_OK) {
    static const char *const parts[] = {
        "{{",         "}}",     "{",      "}",        "#",        "/",         "=",        ".",
        "a",          " ",      "\n",     "\r\n",     "\xff",     "{{a}}",     "{{#a}}",   "{{^a}}",
        "{{/a}}",     "{{$a}}", "{{<p}}", "{{/p}}",   "{{>p}}",   "{{=a a=}}", "<",        ">",
        "<a href=\"", "\"",     "<!--",   "<script>", "</script", "<svg>",     "{{a..a.}}"};
    for (int i = 0; i < 10000; i++) {
        ow_json *test = create_case((example){
            create_random_source(parts, OW_ARRAY_SIZE(parts), 8), DATA({"a" : [ {"a" : "x"}, 1 ]}),
            .p = create_random_source(parts, OW_ARRAY_SIZE(parts), 4)});
        assert_non_null(render_result(test, i % 2 ? OW_TEMPLATE_HTML : OW_TEMPLATE_PLAIN).data);
    }
}

/* Views are expanded ahead of time, and plain templates as they are rendered. */
SCOPED_TEST(a_view_without_markup_renders_like_a_plain_template, OW_OK) {
    static const char *const parts[] = {"x", " ", "\n", "{{a}}", "{{>q}}", "  {{>q}}\n",
                                        "{{#a}}\n{{.}}\n{{/a}}\n", "{{^b}}y{{/b}}", "{{#b}}n{{/b}}",
                                        "{{$k}}d{{/k}}", " {{$k}}\n  d\n {{/k}}\n",
                                        /* The layout must not name itself, so this one is last. */
                                        "{{<p}}{{$k}}\n  1\n   {{a}}\n{{/k}}{{/p}}"};
    for (int i = 0; i < 2000; i++) {
        ow_json *test = create_case(
            (example){create_random_source(parts, OW_ARRAY_SIZE(parts), 8), DATA({"a" : [ 1, 2 ]}),
                      .p = create_random_source(parts, OW_ARRAY_SIZE(parts) - 1, 8),
                      .q = "q\n{{$k}}{{/k}}\n"});
        assert_str(render_result(test, OW_TEMPLATE_HTML), render_result(test, OW_TEMPLATE_PLAIN));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_escaped_unless_marked_raw),
        cmocka_unit_test(long_text_is_escaped_throughout),
        cmocka_unit_test(null_false_and_empty_lists_and_strings_are_false),
        cmocka_unit_test(only_the_first_key_is_looked_up_in_outer_contexts),
        cmocka_unit_test(inner_contexts_win_and_null_ones_are_skipped),
        cmocka_unit_test(tags_alone_on_a_line_leave_no_line),
        cmocka_unit_test(partials_are_indented_but_their_values_are_not),
        cmocka_unit_test(the_outermost_override_of_a_block_wins),
        cmocka_unit_test(an_override_takes_the_indentation_of_its_block),
        cmocka_unit_test(errors_are_reported_with_name_and_line),
        cmocka_unit_test(a_missing_partial_is_an_error_only_in_a_view),
        cmocka_unit_test(two_templates_cannot_share_a_name),
        cmocka_unit_test(the_deepest_nesting_fits_a_tasks_stack),
        cmocka_unit_test(work_and_output_are_bounded),
        cmocka_unit_test(a_hundred_thousand_rows_render),
        cmocka_unit_test(a_value_that_contains_itself_is_rejected),
        cmocka_unit_test(random_sources_render_or_are_rejected),
        cmocka_unit_test(a_view_without_markup_renders_like_a_plain_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
