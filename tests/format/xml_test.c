/* XML to and from values. */
#include "base/buf.h"
#include "support/task_check.h"

#include <outwait.h>

#define XSI "xmlns:i='http://www.w3.org/2001/XMLSchema-instance'"
#define CHECK_JSON(value, expected) CHECK_TEXT(ow_json_write(value).data, expected)

static ow_json *parse_xml_bytes(ow_str text) {
    ow_json *value = NULL;
    CHECK_OK(ow_xml_parse(text, NULL, &value));
    return value;
}

static ow_json *parse_xml(const char *text) {
    return parse_xml_bytes(ow_str_of(text));
}

static ow_json *parse_json(const char *text) {
    ow_json *value = NULL;
    CHECK_OK(ow_json_parse(ow_str_of(text), &value));
    return value;
}

static const char *get_parse_error(const char *text) {
    ow_json *value = NULL;
    CHECK_STATUS(ow_xml_parse(ow_str_of(text), NULL, &value), OW_BAD_INPUT);
    return ow_error();
}

static const char *repeat_text(const char *fragment, size_t count) {
    size_t length = strlen(fragment);
    char *text = ow_alloc(count * length + 1, 1);
    for (size_t i = 0; i < count; i++)
        memcpy(text + i * length, fragment, length + 1);
    return text;
}

TASK_TEST(elements_attributes_and_text_become_values) {
    CHECK_JSON(parse_xml("<r " XSI " id='7'>\n <a>007</a><b/><a> x </a><c i:nil='1'/>"
                         "<d i:nil='false' i:type='i:int'>1</d><e xml:lang='en'>t</e>\n</r>"),
               "{\"@id\":\"7\",\"a\":[\"007\",\" x \"],\"b\":\"\",\"c\":null,\"d\":\"1\","
               "\"e\":{\"@xml:lang\":\"en\",\"#text\":\"t\"}}");
    CHECK_TEXT(ow_xml_text(parse_xml("<r>a<!-- no --><![CDATA[<&]]>&lt;&#xE9;<?p no?></r>")),
               "a<&<é");
}

TASK_TEST(names_are_matched_by_namespace_and_never_by_prefix) {
    CHECK_JSON(parse_xml("<r xmlns='u' xmlns:p='u' xmlns:q='v'><q:a>1</q:a><p:a>2</p:a><a>3</a>"
                         "<q:b xmlns:xsi='w' xsi:nil='true'/></r>"),
               "{\"{v}a\":\"1\",\"a\":[\"2\",\"3\"],\"b\":{\"@{w}nil\":\"true\",\"#text\":\"\"}}");
    ow_json *value = NULL;
    CHECK_OK(ow_xml_parse(OW_STR("<p:r xmlns:p='u'/>"), "{u}r", &value));
    CHECK_STATUS(ow_xml_parse(OW_STR("<p:r xmlns:p='v'/>"), "{u}r", &value), OW_BAD_INPUT);
    CHECK_TEXT(ow_error(), "the XML's root is {v}r, not {u}r");
}

TASK_TEST(every_encoding_gives_utf8) {
    CHECK_TEXT(ow_xml_text(parse_xml("\xEF\xBB\xBF<r>é</r>")), "é");
    CHECK_TEXT(ow_xml_text(parse_xml("<?xml version='1.0' encoding='ISO-8859-1'?><r>\xE9</r>")),
               "é");
    CHECK_TEXT(ow_xml_text(parse_xml_bytes(OW_STR("\xFF\xFE<\0r\0>\0\xE9\0<\0/\0r\0>\0"))), "é");
    CHECK_TEXT(ow_xml_text(parse_xml_bytes(OW_STR("\xFE\xFF\0<\0r\0>\0\xE9\0<\0/\0r\0>"))), "é");
    CHECK_CONTAINS(get_parse_error("<r>\xE9</r>"), "line 1, column 4");
}

TASK_TEST(a_list_of_any_length_is_a_list) {
    CHECK_JSON(ow_xml_list(NULL, "a"), "[]");
    CHECK_JSON(ow_xml_list(parse_xml("<r/>"), "a"), "[]");
    CHECK_JSON(ow_xml_list(parse_xml("<r><a>1</a></r>"), "a"), "[\"1\"]");
    CHECK_JSON(ow_xml_list(parse_xml("<r " XSI "><a i:nil='true'/></r>"), "a"), "[null]");
    CHECK_JSON(ow_xml_list(parse_xml("<r " XSI "><a i:nil='true'/><a/></r>"), "a"), "[null,\"\"]");
}

TASK_TEST(numbers_and_booleans_are_read_exactly) {
    static const char *const cases[][2] = {
        {"\n +007.50 ", "7.50"},
        {"-.5", "-0.5"},
        {"5.", "5"},
        {"000", "0"},
        {"1E-3 ", "1E-3"},
        {"", "null"},
        {".", "null"},
        {"1,5", "null"},
        {"1e", "null"},
        {"INF", "null"},
        {"1 e2", "null"},
        {"0x1", "null"},
        {"79228162514264337593543950335", "79228162514264337593543950335"},
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++)
        CHECK_JSON(ow_xml_number(ow_json_string(cases[i][0])), cases[i][1]);
    int64_t number = 0;
    CHECK(ow_xml_to_int(parse_xml("<r u='m'>9223372036854775807</r>"), &number) &&
          number == INT64_MAX);
    CHECK(!ow_xml_to_int(parse_xml("<r>9223372036854775808</r>"), &number));
    bool flag = false;
    CHECK(ow_xml_to_bool(parse_xml("<r> 1 </r>"), &flag) && flag);
    CHECK(!ow_xml_to_bool(parse_xml("<r>yes</r>"), &flag) && !ow_xml_to_bool(NULL, &flag));
}

TASK_TEST(dtds_and_documents_over_a_limit_are_rejected) {
    CHECK_CONTAINS(get_parse_error("<!DOCTYPE r [<!ENTITY e 'x'>]><r>&e;</r>"), "DTD");
    CHECK_CONTAINS(get_parse_error("<r>&e;</r>"), "undefined entity");
    CHECK_CONTAINS(get_parse_error(""), "no element");
    const char *deepest = ow_format("%s%s", repeat_text("<a>", OW_XML_MAX_DEPTH),
                                    repeat_text("</a>", OW_XML_MAX_DEPTH));
    CHECK(ow_xml_write("a", parse_xml(deepest)).data != NULL);
    CHECK_CONTAINS(get_parse_error(ow_format("<r>%s</r>", deepest)), "too deeply");
    CHECK_CONTAINS(get_parse_error(repeat_text(repeat_text(" ", 1024), OW_XML_MAX_SIZE / 1024 + 1)),
                   "limit");
    const char *ns = repeat_text("u", OW_XML_MAX_NAMESPACE);
    CHECK_CONTAINS(get_parse_error(ow_format("<r xmlns='%su'/>", ns)), "too long");
    CHECK_CONTAINS(
        get_parse_error(ow_format("<r xmlns:p='%s'>%s</r>", ns, repeat_text("<a p:b=''/>", 33000))),
        "names");
    const char *attributes = "";
    for (int i = 0; i < 2000; i++)
        attributes = ow_format("%s p:a%d=''", attributes, i);
    CHECK(parse_xml(ow_format("<r xmlns:p='urn:shop'%s/>", attributes)) != NULL);
    CHECK_CONTAINS(get_parse_error(ow_format("<r xmlns:p='%s'%s/>", ns, attributes)),
                   "too much memory");
}

/* Quadratic work would exceed the test's timeout. */
TASK_TEST(ten_megabytes_of_repeated_and_distinct_names_are_read) {
    enum { COUNT = 100000 };
    ow_buf text = {0};
    ow_buf_add(&text, OW_STR("<r>"));
    for (int i = 0; i < COUNT; i++)
        ow_buf_printf(&text, "<same>%060d</same><n%d xmlns='u%d'/>&amp;", i, i, i);
    ow_buf_add(&text, OW_STR("</r>"));
    ow_json *value = parse_xml_bytes(ow_buf_as_str(&text));
    ow_buf_free(&text);
    CHECK_INT(ow_json_count(value), COUNT + 2);
    CHECK_INT(ow_json_count(ow_xml_list(value, "same")), COUNT);
}

TASK_TEST(what_is_written_reads_back) {
    const char *text =
        "{\"@a\":\"\\t\\n\\\"<\",\"@{v}a\":\"1\",\"@xsi:type\":\"T\","
        "\"é\":[\"]]>&\\r\\n😀\",null],\"b\":{\"@xml:lang\":\"en\",\"#text\":\" \"}}";
    CHECK_JSON(parse_xml_bytes(ow_xml_write("{u}r", parse_json(text))), text);
    CHECK_TEXT(ow_xml_write("{u}r", parse_json("{\"a\":{\"#namespace\":\"v\",\"b\":[1.10,true]},"
                                               "\"c\":[],\"{}d\":1,\"{}d\":2}"))
                   .data,
               "<r xmlns=\"u\"><a><b xmlns=\"v\">1.10</b><b xmlns=\"v\">true</b></a>"
               "<d xmlns=\"\">2</d></r>");
}

static ow_status write_invalid_value(void *value) {
    CHECK(!ow_xml_write("r", value).data);
    return ow_cancelled();
}

TASK_TEST(what_xml_cannot_represent_is_rejected) {
    static const char *const cases[] = {
        "\"\\u0000\"", "\"\\u001b\"", "\"\\uffff\"", "{\"a b\":1}",   "{\"1a\":1}",
        "{\"\":1}",    "{\"p:a\":1}", "{\"@>\":1}",  "{\"@a\":[]}",   "{\"@xmlns\":\"u\"}",
        "[1]",         "{\"{u\":1}",  "{\"@\":1}",   "{\"a\":[[1]]}",
    };
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++)
        CHECK_STATUS(ow_within(OW_NO_TIMEOUT, write_invalid_value, parse_json(cases[i])),
                     OW_BAD_INPUT);
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, write_invalid_value, ow_json_string("\xE9")),
                 OW_BAD_INPUT);
    static const char *const unreadable[] = {"{\"\\ufeffa\":1}", "{\"@a\\ud83d\\ude00\":1}"};
    for (size_t i = 0; i < OW_ARRAY_SIZE(unreadable); i++)
        CHECK_STATUS(ow_within(OW_NO_TIMEOUT, write_invalid_value, parse_json(unreadable[i])),
                     OW_BAD_INPUT);
    CHECK(ow_xml_write("r", parse_json("{\"\\u00e9\\u540d-1\":1}")).data);
    ow_json *cycle = ow_json_object();
    ow_json_set(ow_json_set(cycle, "a", cycle), "b", cycle);
    CHECK_STATUS(ow_within(OW_NO_TIMEOUT, write_invalid_value, cycle), OW_BAD_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(elements_attributes_and_text_become_values),
        cmocka_unit_test(names_are_matched_by_namespace_and_never_by_prefix),
        cmocka_unit_test(every_encoding_gives_utf8),
        cmocka_unit_test(a_list_of_any_length_is_a_list),
        cmocka_unit_test(numbers_and_booleans_are_read_exactly),
        cmocka_unit_test(dtds_and_documents_over_a_limit_are_rejected),
        cmocka_unit_test(ten_megabytes_of_repeated_and_distinct_names_are_read),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(what_xml_cannot_represent_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
