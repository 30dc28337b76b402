/* Serializes JSON values as XML. Elements take no prefix: each declares the default namespace if it
 * must. */
#include "base/utf8.h"
#include "format/xml/xml.h"

#include <stdio.h>

#define DECLARE_XSI " xmlns:xsi=\"" OW_XSI_NS "\""

enum { MAX_QUOTED_BYTES = 60 };

static_assert(OW_XML_MAX_DEPTH == 128, "the error message quotes this limit");

typedef struct namespace_scope {
    ow_str declared; /* the default namespace */
    ow_str implied;  /* the namespace of an unqualified name */
} namespace_scope;

static void add_element(ow_xml_writer *self, namespace_scope scope, ow_str name,
                        const ow_json *value);

static void set_error(ow_xml_writer *self, ow_str name, const char *reason) {
    if (self->status != OW_OK)
        return;
    self->status = OW_BAD_INPUT;
    (void)snprintf(self->error.text, sizeof self->error.text, "cannot write \"%.*s\" as XML: %s",
                   OW_STR_ARGS(ow_utf8_truncate(name, MAX_QUOTED_BYTES)), reason);
}

/* A parser would change a bare CR anywhere, and a tab or a line feed in an attribute. */
static const char *get_escape(char c) {
    static const char *const escapes['>' + 1] = {
        ['&'] = "&amp;", ['<'] = "&lt;",   ['>'] = "&gt;",   ['"'] = "&quot;",
        ['\t'] = "&#9;", ['\n'] = "&#10;", ['\r'] = "&#13;",
    };
    return (unsigned char)c < OW_ARRAY_SIZE(escapes) ? escapes[(unsigned char)c] : NULL;
}

/* An error shows `owner`, and not the text, which may be a secret. */
static void add_text(ow_xml_writer *self, ow_str owner, ow_str text) {
    while (text.len) {
        size_t length = ow_xml_get_char_length(text);
        if (!length) {
            set_error(self, owner, "the text contains a control character or invalid UTF-8");
            return;
        }
        const char *escape = get_escape(*text.data);
        ow_buf_add(&self->out, escape ? ow_str_of(escape) : (ow_str){text.data, length});
        text = ow_str_skip(text, length);
    }
}

static void add_scalar(ow_xml_writer *self, ow_str owner, const ow_json *value) {
    bool truth = false;
    if (ow_json_is_container(value))
        set_error(self, owner, "the value must be a string, a number or a boolean");
    else if (ow_json_to_bool(value, &truth))
        ow_buf_add(&self->out, truth ? OW_STR("true") : OW_STR("false"));
    else
        add_text(self, owner, ow_json_to_str(value));
}

static void add_name(ow_xml_writer *self, ow_str name) {
    ow_status status = ow_xml_check_name(name);
    if (status == OW_NO_MEMORY)
        self->out.failed = true;
    else if (status != OW_OK)
        set_error(self, name, "invalid XML name; give a namespace as {namespace}name");
    ow_buf_add(&self->out, name);
}

/* Ends an `xmlns` attribute whose name has been written. */
static void add_namespace(ow_xml_writer *self, ow_str ns) {
    if (ow_str_equal(ns, OW_STR(OW_XML_NS)) || ow_str_equal(ns, OW_STR(OW_XSI_NS)) ||
        ow_str_equal(ns, OW_STR("http://www.w3.org/2000/xmlns/")))
        set_error(self, ns, "the namespace is reserved; use @xml:lang, @xsi:type or null");
    ow_buf_add(&self->out, OW_STR("=\""));
    add_text(self, OW_STR("xmlns"), ns);
    ow_buf_add_char(&self->out, '"');
}

/* A type is a name, and so needs a prefix for its namespace. */
static void add_type(ow_xml_writer *self, ow_str implied, const ow_json *value) {
    ow_str type = ow_json_type_of(value) == OW_JSON_STRING ? ow_json_get_text(value) : OW_STR("");
    ow_str ns = ow_xml_cut_namespace(&type, implied);
    if (ns.len) {
        ow_buf_add(&self->out, OW_STR(" xmlns:t"));
        add_namespace(self, ns);
    }
    ow_buf_printf(&self->out, DECLARE_XSI " xsi:type=\"%s", ns.len ? "t:" : "");
    add_name(self, type);
    ow_buf_add_char(&self->out, '"');
}

static void add_attribute(ow_xml_writer *self, size_t index, ow_str key, const ow_json *value) {
    ow_str name = ow_str_skip(key, 1), ns = ow_xml_cut_namespace(&name, (ow_str){0});
    ow_buf_add_char(&self->out, ' ');
    if (ns.len) {
        ow_buf_printf(&self->out, "xmlns:n%zu", index);
        add_namespace(self, ns);
        ow_buf_printf(&self->out, " n%zu:", index);
    } else if (ns.data || ow_str_equal(name, OW_STR("xmlns"))) {
        set_error(self, key, "namespaces come from {namespace}name and ow_xml_object");
    } else if (ow_str_starts_with(name, OW_STR("xml:"))) {
        ow_buf_add(&self->out, OW_STR("xml:"));
        name = ow_str_skip(name, strlen("xml:"));
    }
    add_name(self, name);
    ow_buf_add(&self->out, OW_STR("=\""));
    add_scalar(self, key, value);
    ow_buf_add_char(&self->out, '"');
}

/* Parsed JSON may repeat a key, and then the last member wins. */
static bool is_last_with_key(const ow_json *object, size_t index) {
    const ow_json_container *members = ow_json_as_container(object);
    return !object->may_have_duplicate_keys ||
           ow_json_find(members, ow_json_key_at(object, index)) == &members->slots[2 * index + 1];
}

static ow_str get_children_namespace(const ow_json *object, ow_str fallback) {
    ow_str declared = ow_json_to_str(ow_json_get(object, OW_XML_NAMESPACE_KEY));
    return declared.data ? declared : fallback;
}

static void add_attributes(ow_xml_writer *self, ow_str implied, const ow_json *object) {
    for (size_t i = 0; i < ow_json_count(object); i++) {
        ow_str key = ow_json_key_at(object, i);
        const ow_json *value = ow_json_at(object, i);
        if (*key.data != '@' || !value || !is_last_with_key(object, i))
            continue;
        if (ow_str_equal(key, OW_STR("@xsi:type")))
            add_type(self, implied, value);
        else
            add_attribute(self, i, key, value);
    }
}

static void add_content(ow_xml_writer *self, namespace_scope scope, const ow_json *object) {
    for (size_t i = 0; i < ow_json_count(object) && self->status == OW_OK; i++) {
        ow_str key = ow_json_key_at(object, i);
        const ow_json *value = ow_json_at(object, i);
        if (*key.data == '@' || ow_str_equal(key, OW_STR(OW_XML_NAMESPACE_KEY)) ||
            !is_last_with_key(object, i))
            continue;
        if (ow_str_equal(key, OW_STR(OW_XML_TEXT_KEY)))
            add_scalar(self, key, value);
        else if (ow_json_type_of(value) != OW_JSON_ARRAY)
            add_element(self, scope, key, value);
        else
            for (size_t k = 0; k < ow_json_count(value); k++)
                add_element(self, scope, key, ow_json_at(value, k));
    }
}

static void add_element(ow_xml_writer *self, namespace_scope scope, ow_str name,
                        const ow_json *value) {
    if (ow_json_type_of(value) == OW_JSON_ARRAY)
        set_error(self, name, "an array needs a name for its items; put it in an object");
    if (self->depth == OW_XML_MAX_DEPTH)
        set_error(self, name, "elements nest too deeply, past 128 levels");
    if (self->status != OW_OK)
        return;
    ow_str ns = ow_xml_cut_namespace(&name, scope.implied);
    ow_buf_add_char(&self->out, '<');
    add_name(self, name);
    if (!ow_str_equal(ns, scope.declared)) {
        ow_buf_add(&self->out, OW_STR(" xmlns"));
        add_namespace(self, ns);
    }
    if (ow_json_type_of(value) == OW_JSON_OBJECT) {
        namespace_scope inside = {ns, get_children_namespace(value, ns)};
        add_attributes(self, inside.implied, value);
        ow_buf_add_char(&self->out, '>');
        self->depth++;
        add_content(self, inside, value);
        self->depth--;
    } else {
        ow_buf_add(&self->out, value ? OW_STR(">") : OW_STR(DECLARE_XSI " xsi:nil=\"true\">"));
        add_scalar(self, name, value);
    }
    ow_buf_add(&self->out, OW_STR("</"));
    ow_buf_add(&self->out, name);
    ow_buf_add_char(&self->out, '>');
}

void ow_xml_add_element(ow_xml_writer *writer, ow_str ns, ow_str name, const ow_json *value) {
    add_element(writer, (namespace_scope){OW_STR(""), ns}, name, value);
}

void ow_xml_add_children(ow_xml_writer *writer, ow_str ns, const ow_json *object) {
    add_content(writer, (namespace_scope){OW_STR(""), get_children_namespace(object, ns)}, object);
}

void ow_xml_add_text(ow_xml_writer *writer, ow_str text) {
    add_text(writer, OW_STR(OW_XML_TEXT_KEY), text);
}
