/* XML for the framework's own use, with no scope involved. To read it, parse.c makes a tree of
 * nodes that know their namespaces, reference.c resolves its references, and value.c turns any part
 * of it into values. */
#pragma once

#include "format/json/tree.h"

#include <outwait/xml.h>

#define OW_XML_NS "http://www.w3.org/XML/1998/namespace"
#define OW_XSI_NS "http://www.w3.org/2001/XMLSchema-instance"
#define OW_SOAP_11_NS "http://schemas.xmlsoap.org/soap/envelope/"
#define OW_SOAP_12_NS "http://www.w3.org/2003/05/soap-envelope"
#define OW_XML_TEXT_KEY "#text"
#define OW_XML_NAMESPACE_KEY "#namespace"

typedef struct ow_xml_error {
    char text[200];
} ow_xml_error;

/* An element or an attribute. */
typedef struct ow_xml_node {
    ow_json *ns; /* a string, interned per document; "" is no namespace */
    const char *name;
    const char *text; /* the text directly inside it */
    struct ow_xml_node *attributes, *children, *next;
} ow_xml_node;

typedef struct ow_xml_document {
    ow_arena arena;
    ow_xml_node *root;
    ow_xml_error error;
    bool exceeds_max_size; /* the error is that of ow_xml_resolve_references's `max_size` */
} ow_xml_document;

/* Fills a zeroed document, whose arena the caller releases whatever the outcome. `encoding`
 * overrides the declaration unless it is NULL. Fails with OW_BAD_INPUT or OW_NO_MEMORY. */
ow_status ow_xml_read(ow_xml_document *document, ow_str text, const char *encoding);

/* Gives each element with an enc:ref or a z:Ref the content of its target. Unless `soap_body` is
 * NULL, does so for href="#id" too, and removes the children of `soap_body` that are only targets.
 * Fails as ow_xml_read does, also if the document expands to over `max_size` bytes. After a failure
 * the nodes may form a cycle, and must not be read. */
ow_status ow_xml_resolve_references(ow_xml_document *document, const ow_xml_node *soap_body,
                                    size_t max_size);

/* Makes the value of `element`, which may be NULL, in `arena`. Fails as ow_xml_read does. */
ow_status ow_xml_to_json(ow_xml_document *document, const ow_xml_node *element, ow_arena *arena,
                         ow_json **value);

/* Appends to `out`. The first failure stays in `status`, and `out` is then not to be used. */
typedef struct ow_xml_writer {
    ow_buf out;
    ow_status status;
    ow_xml_error error;
    int depth;
} ow_xml_writer;

/* These assume that no default namespace is in scope. An unqualified name is in `ns`. */
void ow_xml_add_element(ow_xml_writer *writer, ow_str ns, ow_str name, const ow_json *value);
void ow_xml_add_children(ow_xml_writer *writer, ow_str ns, const ow_json *object);
void ow_xml_add_text(ow_xml_writer *writer, ow_str text);

/* OW_OK for a name without a colon that ow_xml_read accepts; or OW_BAD_INPUT or OW_NO_MEMORY. */
ow_status ow_xml_check_name(ow_str name);

/* The length of the character that starts `text`, which is not empty; 0 if XML cannot hold it. */
size_t ow_xml_get_char_length(ow_str text);

/* Takes a leading `{namespace}` off `*name`, and returns it; or else returns `fallback`. */
ow_str ow_xml_cut_namespace(ow_str *name, ow_str fallback);

/* Without XML's white space at either end. */
ow_str ow_xml_trim(ow_str text);

/* The local part of text of the form `prefix:name`. */
ow_str ow_xml_get_local_name(const char *text);

bool ow_xml_read_bool(const char *text, bool *out);

static inline bool ow_xml_has_name(const ow_xml_node *node, ow_str ns, const char *name) {
    return !strcmp(node->name, name) && ow_str_equal(ow_json_get_text(node->ns), ns);
}

/* The first node with that name in the sibling list that starts at `node`, which may be NULL. */
static inline const ow_xml_node *ow_xml_find(const ow_xml_node *node, ow_str ns, const char *name) {
    while (node && !ow_xml_has_name(node, ns, name))
        node = node->next;
    return node;
}
