/* The public functions: they take their memory from the current scope, and report to it. */
#include "async/scope.h"
#include "format/xml/xml.h"

/* A client may have sent the text, so its cost stays proportional to its size. */
static constexpr size_t MAX_EXPANSION_RATIO = 32;

static ow_status check_root(const ow_xml_node *found, const char *root) {
    ow_str name = ow_str_of(root), ns = ow_xml_cut_namespace(&name, OW_STR(""));
    if (ow_xml_has_name(found, ns, name.data))
        return OW_OK;
    return ow_fail(OW_BAD_INPUT, "the XML's root is {%.100s}%.100s, not %s",
                   ow_json_get_text(found->ns).data, found->name, root);
}

ow_status ow_xml_parse(ow_str text, const char *root, ow_json **value) {
    *value = NULL;
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return OW_MISUSE;
    ow_xml_document document = {0};
    ow_status status = ow_xml_read(&document, text, NULL);
    if (status == OW_OK && root)
        status = check_root(document.root, root);
    if (status == OW_OK)
        status = ow_xml_resolve_references(&document, nullptr,
                                           OW_MIN(text.len * MAX_EXPANSION_RATIO, OW_XML_MAX_SIZE));
    if (status == OW_OK)
        status = ow_xml_to_json(&document, document.root, scope->arena, value);
    ow_arena_release(&document.arena);
    if (status == OW_NO_MEMORY)
        ow_fail_current_scope(status, "ow_xml_parse ran out of memory");
    return *document.error.text ? ow_fail(status, "%s", document.error.text) : status;
}

ow_str ow_xml_write(const char *root, const ow_json *value) {
    ow_scope *scope = ow_scope_require_current(__func__);
    if (!scope)
        return (ow_str){0};
    ow_xml_writer writer = {0};
    ow_xml_add_element(&writer, OW_STR(""), ow_str_or_empty(root), value);
    if (writer.status != OW_OK) {
        ow_buf_free(&writer.out);
        ow_fail_current_scope(writer.status, "%s", writer.error.text);
        return (ow_str){0};
    }
    ow_str text = ow_buf_finish(&writer.out, scope->arena);
    if (!text.data)
        ow_fail_current_scope(OW_NO_MEMORY, "ow_xml_write ran out of memory");
    return text;
}

ow_json *ow_xml_object(const char *ns) {
    return ow_json_set(ow_json_object(), OW_XML_NAMESPACE_KEY, ow_json_string(ns));
}

ow_json *ow_xml_list(const ow_json *element, const char *name) {
    ow_json **slot = NULL;
    if (name && ow_json_type_of(element) == OW_JSON_OBJECT)
        slot = ow_json_find(ow_json_as_container(element), ow_str_of(name));
    if (!slot)
        return ow_json_array();
    return ow_json_type_of(*slot) == OW_JSON_ARRAY ? *slot : ow_json_push(ow_json_array(), *slot);
}

const char *ow_xml_text(const ow_json *element) {
    bool is_object = ow_json_type_of(element) == OW_JSON_OBJECT;
    return ow_json_to_string(is_object ? ow_json_get(element, OW_XML_TEXT_KEY) : element);
}

static ow_str take_digits(const char **text) {
    ow_str digits = {*text, strspn(*text, "0123456789")};
    *text += digits.len;
    return digits;
}

static bool take_one_of(const char **text, const char *set) {
    bool found = ow_is_one_of(**text, set);
    *text += found;
    return found;
}

/* XML Schema allows what JSON does not: a plus, leading zeros, and a point at either end. */
ow_json *ow_xml_number(const ow_json *element) {
    const char *text = ow_xml_text(element);
    if (!text)
        return NULL;
    text = ow_xml_trim(ow_str_of(text)).data;
    const char *sign = *text == '-' ? "-" : "";
    take_one_of(&text, "+-");
    ow_str integer_part = take_digits(&text);
    ow_str fraction = take_one_of(&text, ".") ? take_digits(&text) : OW_STR("");
    ow_str exponent = ow_xml_trim(ow_str_of(text));
    if (take_one_of(&text, "eE")) {
        take_one_of(&text, "+-");
        if (!take_digits(&text).len)
            return NULL;
    }
    if ((!integer_part.len && !fraction.len) || ow_xml_trim(ow_str_of(text)).len)
        return NULL;
    while (integer_part.len && *integer_part.data == '0')
        integer_part = ow_str_skip(integer_part, 1);
    return ow_json_number(ow_format("%s%s%.*s%s%.*s%.*s", sign, integer_part.len ? "" : "0",
                                    OW_STR_ARGS(integer_part), fraction.len ? "." : "",
                                    OW_STR_ARGS(fraction), OW_STR_ARGS(exponent)));
}

bool ow_xml_to_int(const ow_json *element, int64_t *out) {
    return ow_json_to_int(ow_xml_number(element), out);
}

bool ow_xml_to_double(const ow_json *element, double *out) {
    return ow_json_to_double(ow_xml_number(element), out);
}

bool ow_xml_to_bool(const ow_json *element, bool *out) {
    const char *text = ow_xml_text(element);
    return text && ow_xml_read_bool(text, out);
}
