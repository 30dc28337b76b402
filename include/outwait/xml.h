/* Parsing XML into the values of json.h, and serializing those values as XML.
 *
 * An element maps to its text, to null if it is xsi:nil, or to an object if it has children or
 * attributes. A child's key is its local name, an attribute's is `@name`, and accompanying text is
 * `#text`. Repeated children map to an array. `{namespace}name` qualifies a name; prefixes are
 * ignored. An enc:ref or a z:Ref is replaced by its target. See docs/soap.md. */
#ifndef OUTWAIT_XML_H
#define OUTWAIT_XML_H

#include <outwait/json.h>

#define OW_XML_MAX_DEPTH 128      /* nested elements, when parsing and serializing */
#define OW_XML_MAX_SIZE 33554432  /* bytes in a parsed document */
#define OW_XML_MAX_NAMESPACE 1024 /* bytes in a parsed namespace */

/* Parses UTF-8, UTF-16 or Latin-1, and stores the root element's value in `*value`. Unless `root`
 * is NULL, the root element must have that name: `{namespace}name`, or `name` for no namespace.
 * DTDs are rejected. On OW_BAD_INPUT, `*value` is NULL and ow_error returns the cause; the scope
 * does not fail. */
OW_API [[nodiscard]] ow_status ow_xml_parse(ow_str text, const char *root, ow_json **value);

/* Serializes `value` in UTF-8 as the element `root`. Content that XML cannot represent (a control
 * character, invalid UTF-8, an invalid name) fails the scope with OW_BAD_INPUT, and `data` is then
 * NULL. */
OW_API ow_str ow_xml_write(const char *root, const ow_json *value);

/* Returns a new object whose children are serialized in the namespace `ns`, regardless of its own
 * element's namespace. Other objects' children inherit their parent's namespace. */
OW_API ow_json *ow_xml_object(const char *ns);

/* Returns the children called `name` as an array, whether there are many, one or none. Always read
 * a list this way: ow_json_get cannot distinguish a one-item list from a single child. */
OW_API ow_json *ow_xml_list(const ow_json *element, const char *name);

/* Returns the text of an element, with or without attributes; NULL if the element is missing, is
 * nil or has no text. */
OW_API const char *ow_xml_text(const ow_json *element);

/* Parses the text in XML Schema's number syntax (` +007.50 `), with no loss of precision. Returns
 * NULL if it is not a number. */
OW_API ow_json *ow_xml_number(const ow_json *element);

/* Like their counterparts in json.h, but parse the element's text. A boolean is `true`, `false`,
 * `1` or `0`. */
OW_API [[nodiscard]] bool ow_xml_to_int(const ow_json *element, int64_t *out);
OW_API [[nodiscard]] bool ow_xml_to_double(const ow_json *element, double *out);
OW_API [[nodiscard]] bool ow_xml_to_bool(const ow_json *element, bool *out);

#endif
