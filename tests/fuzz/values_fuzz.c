/* The input as JSON and as XML. A value survives a round trip through JSON, and is written as
 * well-formed XML or is rejected. */
#include "format/xml/xml.h"
#include "fuzz/fuzz.h"

SEEDS(
    SEED("{\"a\":[1,-0.50e+3,true,null,\"\\u00e9\\ud83d\\ude00\\n\"],\"a\":{},\"\":[[]]}"),
    SEED("{\"@a\":1,\"@{n}b\":\"\\t\",\"@xsi:type\":\"{n}t\",\"@xml:lang\":\"en\",\"#text\":\"<\","
         "\"#namespace\":\"m\",\"{n}c\":[null,{\"d\":false}]}"),
    SEED("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><a xmlns=\"n\" xmlns:p=\"m\" p:b=\"&lt;\">"
         "<c>\xe9</c><p:c>&#13;</p:c><c><![CDATA[<]]></c>text<!-- note --></a>"),
    SEED("<a xmlns:i=\"" OW_XSI_NS "\" xml:lang=\"en\" i:type=\"p:t\"><b i:nil=\"1\"/>"
         "<b> +007.50 </b></a>"),
    SEED("<a xmlns:z='http://schemas.microsoft.com/2003/10/Serialization/'><b href='#1'/>"
         "<c id='1'><d z:Id='2'><e>3</e></d><f z:Ref='2'/></c></a>"),
    SEED("{\"\\ufeffa\":1}"), SEED("<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>"),
    SEED("\xff\xfe<\0a\0/\0>\0"));

static bool read_json(ow_str text, ow_arena *arena, ow_json **value) {
    ow_json_error error = {0};
    ow_status status = ow_json_read(arena, text, value, &error);
    REQUIRE(!status || (status == OW_BAD_INPUT && error.reason &&
                        (error.offset <= text.len || error.offset == SIZE_MAX)));
    return !status;
}

/* With `resolves_references`, the root is treated as a SOAP Body. */
static bool read_xml(ow_str text, bool resolves_references, ow_arena *arena, ow_json **value) {
    ow_xml_document document = {0};
    ow_status status = ow_xml_read(&document, text, NULL);
    if (!status && resolves_references)
        status = ow_xml_resolve_references(&document, document.root, 32 * text.len);
    status = status ? status : ow_xml_to_json(&document, document.root, arena, value);
    REQUIRE(!status || (status == OW_BAD_INPUT && *document.error.text));
    ow_arena_release(&document.arena);
    return !status;
}

static ow_str write_json(const ow_json *value, ow_arena *arena) {
    ow_buf out = {0};
    REQUIRE(ow_json_append(&out, value) == OW_OK);
    return ow_buf_finish(&out, arena);
}

/* False if XML cannot represent `*value`. */
static bool round_trip_xml(ow_json **value, ow_arena *arena) {
    ow_xml_writer writer = {0};
    ow_xml_add_element(&writer, OW_STR(""), OW_STR("root"), *value);
    ow_str text = ow_buf_finish(&writer.out, arena);
    REQUIRE(!writer.status || (writer.status == OW_BAD_INPUT && *writer.error.text));
    REQUIRE(writer.status || read_xml(text, false, arena, value));
    return !writer.status;
}

void fuzz(ow_str input, ow_arena *arena) {
    ow_json *value, *reparsed;
    if (!read_json(input, arena, &value) && !read_xml(input, true, arena, &value))
        return;
    ow_str text = write_json(value, arena);
    REQUIRE(read_json(text, arena, &reparsed));
    REQUIRE_SAME(write_json(reparsed, arena), text);

    if (input.len > OW_XML_MAX_NAMESPACE) /* a longer namespace can be written, not read */
        return;
    bool is_string = ow_json_type_of(value) == OW_JSON_STRING;
    if (round_trip_xml(&value, arena) && is_string)
        REQUIRE_SAME(write_json(value, arena), text);
}
