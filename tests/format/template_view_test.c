/* HTML views: each value is escaped for its HTML context, or the view is rejected. */
#include "format/template_fixture.h"

#define REJECTED(source, reason) VIEW(source, NULL, "!" reason)

SCOPED_TEST(a_byte_order_mark_and_crlf_change_nothing, OW_OK) {
    VIEW("\xef\xbb\xbf{{#.}}\r\n<p>\r\n{{>p}}\r\n{{/.}}\r\n", "true", "<p>\né\n",
         "\xef\xbb\xbfé\r\n");
}

SCOPED_TEST(a_view_must_be_utf8, OW_OK) {
    REJECTED("é\rcaf\xe9", "main:2: this is not UTF-8");
    PLAIN("é\rcaf\xe9", NULL, "é\rcaf\xe9");
}

SCOPED_TEST(text_and_quoted_attributes_are_escaped, OW_OK) {
    VIEW("<title>{{.}}</title><p a='{{.}}' b=\"{{.}}\">1 < {{.}}", DATA("<'\""),
         "<title>&lt;&#39;&quot;</title><p a='&lt;&#39;&quot;' b=\"&lt;&#39;&quot;\">1 < "
         "&lt;&#39;&quot;");
    VIEW("<p data-x=\"{{.}}\">", DATA({"a" : [1]}), "<p data-x=\"{&quot;a&quot;:[1]}\">");
    VIEW("<meta name=a content=\"{{.}}\">", "1", "<meta name=a content=\"1\">");
}

SCOPED_TEST(a_leading_newline_survives_a_textarea, OW_OK) {
    VIEW("<textarea>{{.}}</textarea>", DATA("\n<"), "<textarea>\n\n&lt;</textarea>");
    VIEW("<textarea>{{.}}</textarea>", DATA("a"), "<textarea>a</textarea>");
    VIEW("<pre>\n{{.}}</pre>", DATA("\n"), "<pre>\n\n</pre>");
}

static void check_link(const char *url, const char *expected_url) {
    static const char *const names[] = {"href",   "SRC",    "action", "formaction",
                                        "poster", "srcset", "data",   "xlink:href"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++) {
        char source[80], expected[120];
        snprintf(source, sizeof source, "<a %s = '{{.}}'>", names[i]);
        snprintf(expected, sizeof expected, "<a %s = '%s'>", names[i], expected_url);
        VIEW(source, ow_json_write(ow_json_string(url)).data, expected);
    }
}

SCOPED_TEST(a_whole_url_must_be_relative_or_have_a_safe_scheme, OW_OK) {
    check_link("HTTPS://a/b c?d=%20&e='", "HTTPS://a/b%20c?d=%20&amp;e=&#39;");
    check_link(" http://a ", "http://a");
    check_link("mailto:a@b", "mailto:a@b");
    check_link("tel:+1", "tel:+1");
    check_link("a/b:c", "a/b:c");
    check_link("?a:b", "?a:b");
    check_link("JavaScript:a", "#unsafe-url");
    check_link("\x01java\nscript:a", "#unsafe-url");
    check_link("data:text/html,a", "#unsafe-url");
}

SCOPED_TEST(a_scheme_cannot_be_assembled_from_parts, OW_OK) {
    const char *two = "<a href=\"{{a}}{{b}}\">";
    VIEW(two, DATA({"b" : "javascript:x"}), "<a href=\"#unsafe-url\">");
    VIEW(two, DATA({"b" : "https://x"}), "<a href=\"https://x\">");
    VIEW(two, DATA({"a" : "javascript", "b" : ":x"}), "<a href=\"javascript#unsafe-url\">");
    VIEW(two, DATA({"a" : "ho", "b" : "tel:x"}), "<a href=\"ho#unsafe-url\">");
    VIEW("<a href=\" {{#a}}/{{/a}}{{.}}\">", DATA("data:x"), "<a href=\" #unsafe-url\">");
    VIEW("<a href=\"java{{.}}\">", DATA("script:x"), "<a href=\"javascript%3Ax\">");
    VIEW("<img srcset=\"/a 1x, {{.}} 2x\">", DATA("/b"), "<img srcset=\"/a 1x, /b 2x\">");
    REJECTED("<a href=\"{{a}}://x\">", "choose a URL's scheme");
    REJECTED("<a href=\"{{a}} java\nscript:x\">", "choose a URL's scheme");
    REJECTED("<a href=\"{{a}}&#58;x\">", "character reference");
    REJECTED("<a href=\"javascript&colon;{{a}}\">", "character reference");
    REJECTED("<a href=\"{{a}}&{{b}};\">", "character reference");
}

SCOPED_TEST(later_parts_of_a_url_are_percent_encoded, OW_OK) {
    VIEW("<a href=\"/{{.}}?q={{.}}#{{.}}\">", DATA("/é&"),
         "<a href=\"/%2F%C3%A9%26?q=%2F%C3%A9%26#%2F%C3%A9%26\">");
    VIEW("<a href=\"{{.}}&amp;a={{.}}\">", DATA("?x"), "<a href=\"?x&amp;a=%3Fx\">");
    VIEW("<a href=\"/{{absent}}/{{.}}\">", DATA("b.test"), "<a href=\"/.//b.test\">");
    VIEW("<a href='/{{.}}/b.test'>", DATA(""), "<a href='/.//b.test'>");
    VIEW("<script src=\"//a/b.js?{{.}}\"></script>", "1", "<script src=\"//a/b.js?1\"></script>");
    VIEW("<img src=\"data:image/png;base64,{{.}}\">", "1", "<img src=\"data:image/png;base64,1\">");
}

SCOPED_TEST(a_value_cannot_choose_where_code_comes_from, OW_OK) {
    REJECTED("<script src=\"{{a}}\"></script>", "what code to load");
    REJECTED("<script src=\"/{{a}}/b.js\"></script>", "what code to load");
    REJECTED("<script src=\"https://cdn{{a}}/\"></script>", "what code to load");
    REJECTED("<script src=\"https:\\\\{{a}}\"></script>", "what code to load");
    REJECTED("<base href=\"{{a}}\">", "what code to load");
    REJECTED("<object data=\"{{a}}\">", "what code to load");
    REJECTED("<embed src=\"{{a}}\">", "what code to load");
    REJECTED("<iframe src=\"{{#b}}/x/{{/b}}{{a}}\"></iframe>", "what code to load");
    REJECTED("<link href=\"{{a}}\">", "what code to load");
    REJECTED("<link rel=\"{{a}}\">", "what code runs");
}

SCOPED_TEST(a_style_takes_one_number_word_or_colour, OW_OK) {
    const char *bar = "<p style=\"top: 0; width: calc({{.}}%)\">";
    VIEW(bar, "-1.50", "<p style=\"top: 0; width: calc(-1.50%)\">");
    VIEW(bar, DATA("1);x:y"), "<p style=\"top: 0; width: calc(unsafe%)\">");
    REJECTED("<p style=\"{{a}}\">", "in a style");
    REJECTED("<p style=\"a:b;{{a}}:c\">", "in a style");
    REJECTED("<p style=\"a: URL(x:{{a}})\">", "in a style");
}

SCOPED_TEST(contexts_that_escaping_cannot_protect_are_rejected, OW_OK) {
    REJECTED("<p>\n<p a={{v}}>", "main:2: {{v}}: a value cannot go in an unquoted attribute");
    REJECTED("<p a=b{{v}}>", "unquoted");
    REJECTED("<{{v}}>", "tag's name");
    REJECTED("</h{{v}}>", "tag's name");
    REJECTED("<p {{v}}>", "attribute's name");
    REJECTED("<p a=\"b\"{{v}}>", "attribute's name");
    REJECTED("<SCRIPT>'</scripts>{{v}}'</script>", "in a script");
    REJECTED("<script/>{{v}}</script>", "in a script");
    REJECTED("<script><!--<script></script>{{v}}</script>", "<!-- in a script");
    REJECTED("<style>{{v}}</style>", "style sheet");
    REJECTED("<xmp>{{v}}</xmp>", "inside this element");
    REJECTED("<title></tit{{v}}></title>", "complete an end tag");
    REJECTED("<p/OnClick=\"f('{{v}}')\">", "event handler");
    REJECTED("<iframe srcdoc=\"{{v}}\"></iframe>", "srcdoc");
    REJECTED("<meta http-equiv=refresh content=\"0;url={{v}}\">", "http-equiv");
    REJECTED("<meta content=\"{{v}}\" http-equiv=\"refresh\">", "http-equiv");
    REJECTED("<!-- > -> {{v}} -->", "comment");
    REJECTED("<!doctype {{v}}>", "comment");
    REJECTED("<a href=\" Java\tScript:f('{{v}}')\">", "javascript:");
    REJECTED("<p title=\"{{{v}}}\">", "only go between tags");
    REJECTED("<textarea>{{&v}}</textarea>", "only go between tags");
    REJECTED("<p>\n<p a=\"b>\n", "main:2: the view ends inside");
}

SCOPED_TEST(text_resumes_where_a_browser_resumes_it, OW_OK) {
    static const char *const markup[] = {"<!-->",
                                         "<!--->",
                                         "<!-- --!>",
                                         "<!----->",
                                         "<?a>",
                                         "</>",
                                         "<a b=c/>",
                                         "<a b=>",
                                         "<a ='>",
                                         "<script>a<b;'<p x=\"'<</SCRIPT >",
                                         "<svg/><style><</style>",
                                         "<svg></svg><xmp><</xmp>"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(markup); i++)
        VIEW("{{>p}}{{{v}}}", NULL, markup[i], markup[i]);
}

SCOPED_TEST(svg_and_mathml_cannot_hide_markup, OW_OK) {
    VIEW("<svg><title>{{.}}</title><use href=\"#{{.}}\"/></svg>", "1",
         "<svg><title>1</title><use href=\"#1\"/></svg>");
    REJECTED("<svg><title><a href=\"{{v}}\"></a></title></svg>", "in SVG or MathML");
    REJECTED("<math></svg><textarea><a href=\"{{v}}\"></textarea>", "in SVG or MathML");
    REJECTED("<svg><title/><script>{{v}}</script></title></svg>", "in SVG or MathML");
    REJECTED("<svg><![CDATA[><p a=\"]]><script>{{v}}\">", "CDATA");
    REJECTED("<svg><script href=\"{{v}}\"></script></svg>", "what code to load");
    REJECTED("<svg><set attributeName=\"href\" to=\"{{v}}\"/></svg>", "what code runs");
}

SCOPED_TEST(common_sections_inside_tags_work, OW_OK) {
    VIEW("<input {{#.}}checked{{/.}}>", "true", "<input checked>");
    VIEW("<input{{#a}} checked{{/a}}{{#.}} required{{/.}} {{#a}}disabled{{/a}} value=\"{{.}}\">",
         "1", "<input required  value=\"1\">");
    VIEW("<option value=\"{{.}}\"{{#.}} selected{{/.}}>", "1", "<option value=\"1\" selected>");
    VIEW("<p class=\"a{{#.}} c{{/.}}\">", "1", "<p class=\"a c\">");
    VIEW("<a {{#.}}href=\"{{.}}\"{{/.}}>", DATA("x:"), "<a href=\"#unsafe-url\">");
    VIEW("<a href=\"{{#u}}{{u}}{{/u}}{{^u}}https://a{{/u}}\">", NULL, "<a href=\"https://a\">");
    VIEW("<h{{#.}}1{{/.}}{{^.}}2{{/.}}>", NULL, "<h2>");
}

SCOPED_TEST(a_value_must_be_safe_whichever_sections_are_rendered, OW_OK) {
    REJECTED("\n{{#a}}<p title=\"{{/a}}{{v}}\">", "main:2: section \"a\" must end where it began");
    REJECTED("{{#a}}<script>{{/a}}</script>", "must end where it began");
    REJECTED("{{#a}}<svg>{{/a}}", "must end where it began");
    REJECTED("<a title=\"{{#a}}\" href=\"{{/a}}\">", "must end where it began");
    REJECTED("<a {{#a}}x{{/a}}onclick=\"{{v}}\">", "event handler");
    REJECTED("<a {{#a}}x{{/a}}href=\"{{v}}\">", "depend on an earlier section");
    REJECTED("<a href=\"{{#a}}:{{v}}{{/a}}{{v}}:\">", "scheme");
    REJECTED("<a {{#a}}nclick=\"{{v}}\" o{{/a}}>", "event handler"); /* on the second row */
}

SCOPED_TEST(contexts_are_tracked_through_partials_and_layouts, OW_OK) {
    VIEW("{{>p}}<a href=\"/{{>p}}\">", DATA("& "), "&amp; <a href=\"/%26%20\">", "{{.}}");
    VIEW("<script>{{>p}}</script>", NULL, "!p:2: {{v}}: a value cannot go in a script", "\n{{v}}");
    VIEW("{{<p}}\n{{$a}}{{v}}{{/a}}{{/p}}", NULL, "!main:2: {{v}}: a value cannot go in a style",
         "<style>{{$a}}{{/a}}</style>");
    VIEW("{{>p}}", DATA({"n" : 1, "in" : [ {"n" : 2, "in" : []} ]}), "<b>1<b>2</b></b>",
         "{{<q}}{{$a}}{{n}}{{#in}}{{>p}}{{/in}}{{/a}}{{/q}}", "<b>{{$a}}{{/a}}</b>");
    VIEW("{{>p}}\">", NULL, "!includes itself must end", "{{#a}}{{>p}}{{v}}{{/a}}<a href=\"");
}

SCOPED_TEST(a_partial_that_needs_its_enclosing_context_cannot_be_rendered_alone, OW_OK) {
    ow_templates *set;
    ow_template_error error;
    ow_json *test = create_case((example){"<script>{{>p}}</script>", .p = "a<b"});
    assert_int_equal(link_case(test, OW_TEMPLATE_HTML, &set, &error), OW_OK);
    ow_buf out = {0};
    assert_int_equal(ow_template_render(ow_templates_find(set, "p"), NULL, 0, &out, &error),
                     OW_BAD_INPUT);
    assert_string_equal(error.name, "p");
    VIEW("", NULL, "!p:1: the view ends inside", "a<b");
    VIEW("", NULL, "!p:1: {{v}}", "{{#a}}{{>p}}{{/a}}<{{v}}>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
        cmocka_unit_test(a_view_must_be_utf8),
        cmocka_unit_test(text_and_quoted_attributes_are_escaped),
        cmocka_unit_test(a_leading_newline_survives_a_textarea),
        cmocka_unit_test(a_whole_url_must_be_relative_or_have_a_safe_scheme),
        cmocka_unit_test(a_scheme_cannot_be_assembled_from_parts),
        cmocka_unit_test(later_parts_of_a_url_are_percent_encoded),
        cmocka_unit_test(a_value_cannot_choose_where_code_comes_from),
        cmocka_unit_test(a_style_takes_one_number_word_or_colour),
        cmocka_unit_test(contexts_that_escaping_cannot_protect_are_rejected),
        cmocka_unit_test(text_resumes_where_a_browser_resumes_it),
        cmocka_unit_test(svg_and_mathml_cannot_hide_markup),
        cmocka_unit_test(common_sections_inside_tags_work),
        cmocka_unit_test(a_value_must_be_safe_whichever_sections_are_rendered),
        cmocka_unit_test(contexts_are_tracked_through_partials_and_layouts),
        cmocka_unit_test(a_partial_that_needs_its_enclosing_context_cannot_be_rendered_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
