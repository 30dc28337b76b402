/* Converts XML nodes to JSON values. The recursion is as deep as the document, which the parser has
 * limited.
 *
 * A child's key is its local name. Where siblings in different namespaces share a local name they
 * do not form one array, so those outside their parent's namespace get `{namespace}name`. */
#include "format/xml/xml.h"

#include <stdio.h>

/* Each function returns false for lack of memory, or once `key_bytes` is over the limit. */
typedef struct builder {
    ow_arena *arena, *scratch;
    ow_buf key;
    size_t key_bytes; /* a namespace is declared once, but is kept in every key that has it */
} builder;

static bool convert_element(builder *self, const ow_xml_node *element, ow_json **value);

static bool is_in_namespace(const ow_xml_node *node, ow_str ns) {
    return ow_str_equal(ow_json_get_text(node->ns), ns);
}

/* Leaves the key in `self->key`. */
static bool make_key(builder *self, const char *prefix, const ow_xml_node *node, bool qualified) {
    self->key.len = 0;
    ow_buf_add(&self->key, ow_str_of(prefix));
    if (qualified)
        ow_buf_printf(&self->key, "{%s}", ow_json_get_text(node->ns).data);
    ow_buf_add(&self->key, ow_str_of(node->name));
    self->key_bytes += qualified ? self->key.len : 0;
    return !self->key.failed && self->key_bytes <= OW_XML_MAX_SIZE;
}

static bool put_text(builder *self, ow_json_container *object, ow_str key, ow_str text) {
    ow_json *value = ow_json_new_text(self->arena, OW_JSON_STRING, text);
    return value && ow_json_put(object, key, value);
}

static bool put_attribute(builder *self, ow_json_container *object, const ow_xml_node *attribute) {
    if (is_in_namespace(attribute, OW_STR(OW_XSI_NS)))
        return strcmp(attribute->name, "type") != 0 ||
               put_text(self, object, OW_STR("@xsi:type"), ow_xml_get_local_name(attribute->text));
    bool is_xml = is_in_namespace(attribute, OW_STR(OW_XML_NS));
    return make_key(self, is_xml ? "@xml:" : "@", attribute, !is_xml && attribute->ns->size) &&
           put_text(self, object, ow_buf_as_str(&self->key), ow_str_of(attribute->text));
}

static bool push_element(ow_json *array, ow_json *value) {
    if (!ow_json_reserve_slot(ow_json_as_container(array)))
        return false;
    ow_json_as_container(array)->slots[array->size++] = value;
    return true;
}

/* No element's own value is an array, so an array in the slot holds earlier siblings. */
static bool put_child(builder *self, ow_json_container *object, ow_json *value) {
    ow_json **slot = ow_json_find(object, ow_buf_as_str(&self->key));
    if (!slot)
        return ow_json_put(object, ow_buf_as_str(&self->key), value);
    if (ow_json_type_of(*slot) != OW_JSON_ARRAY) {
        ow_json_container *list = ow_json_new_container(self->arena, OW_JSON_ARRAY, 2);
        if (!list || !push_element(&list->head, *slot))
            return false;
        *slot = &list->head;
    }
    return push_element(*slot, value);
}

/* Maps each child's name to its namespace, or to null if it has several. `*names` is left NULL in
 * the usual case, where the children are all in one namespace. */
static bool map_names(builder *self, const ow_xml_node *first, ow_json_container **names) {
    const ow_xml_node *child = first;
    while (child && child->ns == first->ns)
        child = child->next;
    if (!child)
        return true;
    *names = ow_json_new_container(self->scratch, OW_JSON_OBJECT, 0);
    for (child = first; *names && child; child = child->next) {
        ow_json **seen = ow_json_find(*names, ow_str_of(child->name));
        if (!ow_json_put(*names, ow_str_of(child->name),
                         seen && *seen != child->ns ? NULL : child->ns))
            return false;
    }
    return *names != NULL;
}

static bool put_children(builder *self, ow_json_container *object, const ow_xml_node *element) {
    ow_json_container *names = NULL;
    if (!map_names(self, element->children, &names))
        return false;
    for (const ow_xml_node *child = element->children; child; child = child->next) {
        bool is_ambiguous =
            names && child->ns != element->ns && !ow_json_get(&names->head, child->name);
        ow_json *value = NULL;
        if (!convert_element(self, child, &value) || !make_key(self, "", child, is_ambiguous) ||
            !put_child(self, object, value))
            return false;
    }
    return true;
}

static bool is_nil(const ow_xml_node *element) {
    const ow_xml_node *attribute = ow_xml_find(element->attributes, OW_STR(OW_XSI_NS), "nil");
    bool nil = false;
    return attribute && ow_xml_read_bool(attribute->text, &nil) && nil;
}

static bool is_only_text(const ow_xml_node *element) {
    const ow_xml_node *attribute = element->attributes;
    while (attribute && is_in_namespace(attribute, OW_STR(OW_XSI_NS)))
        attribute = attribute->next;
    return !attribute && !element->children;
}

static bool convert_element(builder *self, const ow_xml_node *element, ow_json **value) {
    if (is_nil(element))
        return true;
    ow_str text = ow_str_of(element->text);
    if (is_only_text(element)) {
        *value = ow_json_new_text(self->arena, OW_JSON_STRING, text);
        return *value != NULL;
    }
    ow_json_container *object =
        ow_json_new_container(self->arena, OW_JSON_OBJECT, OW_JSON_INITIAL_SLOTS);
    if (!object)
        return false;
    *value = &object->head;
    for (const ow_xml_node *each = element->attributes; each; each = each->next)
        if (!put_attribute(self, object, each))
            return false;
    bool is_indentation = element->children && !ow_xml_trim(text).len;
    return put_children(self, object, element) &&
           (is_indentation || put_text(self, object, OW_STR(OW_XML_TEXT_KEY), text));
}

ow_status ow_xml_to_json(ow_xml_document *document, const ow_xml_node *element, ow_arena *arena,
                         ow_json **value) {
    builder self = {.arena = arena, .scratch = &document->arena};
    ow_json *result = NULL;
    bool done = !element || convert_element(&self, element, &result);
    ow_buf_free(&self.key);
    *value = done ? result : NULL;
    if (self.key_bytes <= OW_XML_MAX_SIZE)
        return done ? OW_OK : OW_NO_MEMORY;
    (void)snprintf(document->error.text, sizeof document->error.text,
                   "the XML's names, with their namespaces, are over %d bytes", OW_XML_MAX_SIZE);
    return OW_BAD_INPUT;
}
