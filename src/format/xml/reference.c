/* Resolves the references by which SOAP's encodings and WCF serialize an object graph.
 *
 * A referring element takes the text, attributes and children of its target, which turns the tree
 * of nodes into a graph. That is then measured as the tree that it expands to, so no later
 * recursion meets a cycle, or more depth or size than a document without references could have. */
#include "format/xml/xml.h"

#include <stdio.h>
#include <stdlib.h>

#define ENCODING_11_NS "http://schemas.xmlsoap.org/soap/encoding/"
#define ENCODING_12_NS "http://www.w3.org/2003/05/soap-encoding"
#define WCF_NS "http://schemas.microsoft.com/2003/10/Serialization/"

/* Each scheme has its own set of ids. */
typedef enum id_scheme : uint8_t { SCHEME_SOAP_11, SCHEME_SOAP_12, SCHEME_WCF } id_scheme;

static const struct {
    const char *ns, *id_name, *reference_name;
} schemes[] = {
    [SCHEME_SOAP_11] = {"", "id", "href"},
    [SCHEME_SOAP_12] = {ENCODING_12_NS, "id", "ref"},
    [SCHEME_WCF] = {WCF_NS, "Id", "Ref"},
};

/* An element that defines an id, or refers to one. */
typedef struct id_entry {
    ow_xml_node *element;
    const char *id;
    size_t position; /* in document order */
    id_scheme scheme;
    bool is_reference;
    bool is_alias; /* its element is a reference, and so is no valid target */
    bool is_in_body, is_body_child;
    bool is_independent; /* a child of the Body that is there only to be referred to */
} id_entry;

typedef struct resolver {
    ow_xml_document *document;
    ow_xml_node *body;
    ow_buf entries; /* of id_entry */
    size_t reference_count;
    size_t size, max_size;
    const ow_xml_node *path[OW_XML_MAX_DEPTH + 1]; /* from the root to the node being measured */
} resolver;

#define FORMAT_ERROR(self, ...)                                                                    \
    (void)snprintf((self)->document->error.text, sizeof(self)->document->error.text, __VA_ARGS__)

static bool has_namespace(const ow_xml_node *node, const char *ns) {
    return ow_str_equal(ow_json_get_text(node->ns), ow_str_of(ns));
}

static void remove_attribute(ow_xml_node *element, const char *ns, const char *name) {
    ow_xml_node **link = &element->attributes;
    while (*link && !ow_xml_has_name(*link, ow_str_of(ns), name))
        link = &(*link)->next;
    if (*link)
        *link = (*link)->next;
}

/* Collecting */

/* An href is ordinary data unless it is a fragment, on an element with no data of its own. */
static bool is_href_reference(const ow_xml_node *element, const ow_xml_node *href) {
    for (const ow_xml_node *other = element->attributes; other; other = other->next)
        if (other != href && !has_namespace(other, OW_XSI_NS) &&
            !has_namespace(other, ENCODING_11_NS) && !has_namespace(other, OW_SOAP_11_NS))
            return false;
    return href->text[0] == '#' && !element->children && !ow_xml_trim(ow_str_of(element->text)).len;
}

static void add_entry(resolver *self, id_entry entry) {
    entry.position = self->entries.len;
    self->reference_count += entry.is_reference;
    ow_buf_add(&self->entries, (ow_str){(const char *)&entry, sizeof entry});
}

static void collect_scheme(resolver *self, id_entry entry) {
    ow_xml_node *element = entry.element;
    ow_str ns = ow_str_of(schemes[entry.scheme].ns);
    const ow_xml_node *id = ow_xml_find(element->attributes, ns, schemes[entry.scheme].id_name);
    const ow_xml_node *reference =
        ow_xml_find(element->attributes, ns, schemes[entry.scheme].reference_name);
    if (id) {
        entry.id = id->text;
        add_entry(self, entry);
    }
    if (id && ns.len) /* a plain id may be data, so it stays unless it is referred to */
        remove_attribute(element, ns.data, id->name);
    if (reference && (ns.len || is_href_reference(element, reference))) {
        entry.id = reference->text + (reference->text[0] == '#');
        entry.is_reference = true;
        add_entry(self, entry);
    }
}

static void collect_entries(resolver *self, ow_xml_node *element, const ow_xml_node *parent,
                            bool is_in_body) {
    id_entry entry = {
        .element = element, .is_in_body = is_in_body, .is_body_child = parent == self->body};
    for (entry.scheme = self->body ? SCHEME_SOAP_11 : SCHEME_SOAP_12;
         element->attributes && entry.scheme <= SCHEME_WCF; entry.scheme++)
        collect_scheme(self, entry);
    for (ow_xml_node *child = element->children; child; child = child->next)
        collect_entries(self, child, element, is_in_body || element == self->body);
}

/* Linking */

static int compare_ids(const id_entry *left, const id_entry *right) {
    return left->scheme != right->scheme ? left->scheme - right->scheme
                                         : strcmp(left->id, right->id);
}

static int compare_entries(const void *left_entry, const void *right_entry) {
    const id_entry *left = left_entry, *right = right_entry;
    int order = compare_ids(left, right);
    return order ? order : (left->position > right->position) - (left->position < right->position);
}

/* Removes the attributes that describe the serialization, so that a simple value is a string. */
static void strip_target(ow_xml_node *element, id_scheme scheme) {
    remove_attribute(element, schemes[scheme].ns, schemes[scheme].id_name);
    remove_attribute(element, ENCODING_11_NS, "root");
    remove_attribute(element, OW_SOAP_11_NS, "encodingStyle");
    remove_attribute(element, OW_SOAP_12_NS, "encodingStyle");
}

/* `entries` are those of one id, in document order. WCF restarts its ids for each part of a
 * message, so there a reference means the latest definition. */
static ow_status link_id(resolver *self, id_entry *entries, size_t count) {
    id_entry *target = nullptr;
    size_t definition_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!entries[i].is_reference && !definition_count++)
            target = &entries[i];
    if (definition_count == count)
        return OW_OK;
    bool is_wcf = entries->scheme == SCHEME_WCF;
    if (!target || (definition_count > 1 && !is_wcf)) {
        FORMAT_ERROR(self, "the XML refers to the id \"%.60s\", which %s element has", entries->id,
                     target ? "more than one" : "no");
        return OW_BAD_INPUT;
    }
    strip_target(target->element, target->scheme);
    for (id_entry *entry = entries; entry < entries + count; entry++) {
        if (!entry->is_reference) {
            target = entry;
            continue;
        }
        /* The Body's list of children must not be shared, since elements are removed from it. */
        if (target->is_alias || target->element == self->body) {
            FORMAT_ERROR(self, "the XML refers to the id \"%.60s\", whose element is %s",
                         target->id, target->is_alias ? "also a reference" : "the SOAP Body");
            return OW_BAD_INPUT;
        }
        target->is_independent |= !is_wcf && target->is_body_child && entry->is_in_body;
        entry->element->text = target->element->text;
        entry->element->attributes = target->element->attributes;
        entry->element->children = target->element->children;
    }
    return OW_OK;
}

/* `entries` are in document order, where those of one element are adjacent. */
static void mark_aliases(id_entry *entries, size_t count) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        bool has_reference = false;
        for (; end < count && entries[end].element == entries[start].element; end++)
            has_reference |= entries[end].is_reference;
        for (size_t i = start; i < end; i++)
            entries[i].is_alias = has_reference;
    }
}

static ow_status link_entries(resolver *self, id_entry *entries, size_t count) {
    mark_aliases(entries, count);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_ids(&entries[start], &entries[end]) == 0)
            end++;
        OW_TRY(link_id(self, entries + start, end - start));
    }
    return OW_OK;
}

/* Measuring */

/* A limit was exceeded at `path[depth]`. */
static ow_status report_limit(resolver *self, size_t depth) {
    for (size_t inner = 1; inner <= depth; inner++) {
        for (size_t outer = 0; outer < inner; outer++) {
            if (self->path[outer]->children != self->path[inner]->children)
                continue;
            FORMAT_ERROR(self,
                         "the XML's references form a cycle: <%.60s> refers to an element "
                         "that contains it",
                         self->path[inner]->name);
            return OW_BAD_INPUT;
        }
    }
    self->document->exceeds_max_size = depth < OW_XML_MAX_DEPTH;
    if (self->document->exceeds_max_size)
        FORMAT_ERROR(self, "the XML's references expand to over %zu bytes", self->max_size);
    else
        FORMAT_ERROR(self, "the XML's references nest over %d levels deep", OW_XML_MAX_DEPTH);
    return OW_BAD_INPUT;
}

/* Counts the fewest bytes in which the expansion could be written. */
static ow_status measure_element(resolver *self, const ow_xml_node *element, size_t depth) {
    self->path[depth] = element;
    self->size += strlen("</>") + strlen(element->name) + strlen(element->text);
    for (const ow_xml_node *attribute = element->attributes; attribute; attribute = attribute->next)
        self->size += strlen(" =''") + strlen(attribute->name) + strlen(attribute->text);
    if (depth == OW_XML_MAX_DEPTH || self->size > self->max_size)
        return report_limit(self, depth);
    for (const ow_xml_node *child = element->children; child; child = child->next)
        OW_TRY(measure_element(self, child, depth + 1));
    return OW_OK;
}

/* With no cycle, at least one child stays. */
static void remove_independent_elements(ow_xml_node *body, const id_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (entries[i].is_independent)
            entries[i].element->name = nullptr;
    for (ow_xml_node **link = &body->children; *link;) {
        if ((*link)->name)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
}

static ow_status resolve_entries(resolver *self) {
    id_entry *entries = (id_entry *)self->entries.data;
    size_t count = self->entries.len / sizeof *entries;
    OW_TRY(link_entries(self, entries, count));
    OW_TRY(measure_element(self, self->document->root, 0));
    if (self->body)
        remove_independent_elements(self->body, entries, count);
    return OW_OK;
}

ow_status ow_xml_resolve_references(ow_xml_document *document, const ow_xml_node *soap_body,
                                    size_t max_size) {
    resolver self = {.document = document, .body = (ow_xml_node *)soap_body, .max_size = max_size};
    collect_entries(&self, document->root, document->root, false);
    ow_status status = self.entries.failed ? OW_NO_MEMORY : OW_OK;
    if (status == OW_OK && self.reference_count)
        status = resolve_entries(&self);
    ow_buf_free(&self.entries);
    return status;
}
