/* The characters, names and simple values of XML 1.0. */
#include "base/utf8.h"
#include "format/xml/xml.h"

size_t ow_xml_get_char_length(ow_str text) {
    size_t length = ow_utf8_get_sequence_length(text);
    uint32_t code = length ? ow_utf8_decode(text.data, length) : 0;
    bool allowed = code < ' ' ? ow_is_one_of((char)code, "\t\n\r") : (code | 1) != 0xFFFF;
    return allowed ? length : 0;
}

/* Expat accepts the name characters of XML 1.0's fourth edition, a subset of the fifth's. */
static ow_status check_name_with_parser(ow_str name) {
    ow_buf text = {0};
    ow_buf_printf(&text, "<%.*s/>", OW_STR_ARGS(name));
    ow_xml_document document = {0};
    ow_status status =
        text.failed ? OW_NO_MEMORY : ow_xml_read(&document, ow_buf_as_str(&text), "UTF-8");
    ow_arena_release(&document.arena);
    ow_buf_free(&text);
    return status;
}

ow_status ow_xml_check_name(ow_str name) {
    bool ascii = true;
    for (size_t i = 0; i < name.len; i++) {
        if ((unsigned char)name.data[i] > 0x7F)
            ascii = false;
        else if (!ow_is_alnum(name.data[i]) && !ow_is_one_of(name.data[i], "_-."))
            return OW_BAD_INPUT;
    }
    if (!name.len || ow_is_one_of(*name.data, "-.0123456789"))
        return OW_BAD_INPUT;
    return ascii ? OW_OK : check_name_with_parser(name);
}

ow_str ow_xml_cut_namespace(ow_str *name, ow_str fallback) {
    const char *end = name->len && *name->data == '{' ? memrchr(name->data, '}', name->len) : NULL;
    if (!end)
        return fallback;
    ow_str ns = {name->data + 1, (size_t)(end - name->data) - 1};
    *name = ow_str_skip(*name, ns.len + 2);
    return ns;
}

ow_str ow_xml_trim(ow_str text) {
    while (text.len && ow_is_one_of(text.data[0], " \t\r\n"))
        text = ow_str_skip(text, 1);
    while (text.len && ow_is_one_of(text.data[text.len - 1], " \t\r\n"))
        text.len--;
    return text;
}

ow_str ow_xml_get_local_name(const char *text) {
    const char *colon = strrchr(text, ':');
    return ow_xml_trim(ow_str_of(colon ? colon + 1 : text));
}

bool ow_xml_read_bool(const char *text, bool *out) {
    ow_str word = ow_xml_trim(ow_str_of(text));
    bool truth = ow_str_equal(word, OW_STR("true")) || ow_str_equal(word, OW_STR("1"));
    if (!truth && !ow_str_equal(word, OW_STR("false")) && !ow_str_equal(word, OW_STR("0")))
        return false;
    *out = truth;
    return true;
}
