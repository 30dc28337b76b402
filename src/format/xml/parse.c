/* Parses XML text into nodes with expat. DTDs are rejected, so no entity is expanded or fetched. */
#include "format/xml/xml.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>

/* Separates a namespace from a name. XML does not allow this character. */
#define SEPARATOR '\1'

typedef struct open_element {
    ow_xml_node *node;
    ow_xml_node **tail; /* where its next child goes */
    size_t text_start;  /* in the reader's `text` */
} open_element;

typedef struct reader {
    XML_Parser parser;
    ow_xml_document *document;
    ow_json_container *namespaces;
    ow_buf text; /* that of each open element, outermost first */
    ow_status status;
    const char *reason;
    open_element *open; /* the first represents the document */
    int depth;
} reader;

static_assert(OW_XML_MAX_DEPTH == 128 && OW_XML_MAX_NAMESPACE == 1024,
              "the error messages quote these limits");

/* Expat copies a namespace for each attribute of an element before any handler can reject it, which
 * can take 200 times the document's size. Any other document takes well under this. */
enum { MEMORY_PER_BYTE = 32, BASE_MEMORY_LIMIT = 1 << 20 };
static thread_local int64_t memory_budget;

static void *realloc_limited(void *memory, size_t size) {
    memory_budget -= (int64_t)size;
    return memory_budget < 0 ? NULL : realloc(memory, size);
}

static void *malloc_limited(size_t size) {
    return realloc_limited(NULL, size);
}

/* Expat may call a few more handlers after this. */
static void stop_parser(reader *self, ow_status status, const char *reason) {
    self->status = status;
    self->reason = reason;
    XML_StopParser(self->parser, XML_FALSE);
}

static void check_allocation(reader *self, bool is_allocated) {
    if (!is_allocated)
        stop_parser(self, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
}

static ow_json *intern_namespace(reader *self, ow_str ns) {
    ow_json **known = ow_json_find(self->namespaces, ns);
    if (known)
        return *known;
    ow_json *created = ow_json_new_text(&self->document->arena, OW_JSON_STRING, ns);
    return created && ow_json_put(self->namespaces, ns, created) ? created : NULL;
}

/* Puts a new node at `*tail`, and advances `*tail` past it. */
static ow_xml_node *append_node(reader *self, ow_xml_node ***tail, const char *name,
                                const char *text) {
    ow_arena *arena = &self->document->arena;
    const char *separator = strchr(name, SEPARATOR);
    ow_xml_node *node = ow_arena_alloc(arena, sizeof *node);
    if (!node)
        return NULL;
    *node = (ow_xml_node){
        .ns = intern_namespace(self, (ow_str){name, separator ? (size_t)(separator - name) : 0}),
        .name = ow_arena_copy(arena, ow_str_of(separator ? separator + 1 : name)),
        .text = *text ? ow_arena_copy(arena, ow_str_of(text)) : "",
    };
    **tail = node;
    *tail = &node->next;
    return node->ns && node->name && node->text ? node : NULL;
}

static bool open_node(reader *self, const char *name, const char **attributes) {
    ow_xml_node *node = append_node(self, &self->open[self->depth].tail, name, "");
    if (!node)
        return false;
    self->open[++self->depth] = (open_element){node, &node->children, self->text.len};
    for (ow_xml_node **tail = &node->attributes; *attributes; attributes += 2)
        if (!append_node(self, &tail, attributes[0], attributes[1]))
            return false;
    return true;
}

static void on_start(void *data, const char *name, const char **attributes) {
    reader *self = data;
    if (self->depth == OW_XML_MAX_DEPTH)
        stop_parser(self, OW_BAD_INPUT, "elements nest too deeply, past 128 levels");
    else if (self->status == OW_OK)
        check_allocation(self, open_node(self, name, attributes));
}

static void on_text(void *data, const char *text, int length) {
    reader *self = data;
    ow_buf_add(&self->text, (ow_str){text, (size_t)length});
    check_allocation(self, !self->text.failed);
}

static void on_end(void *data, const char *name) {
    (void)name;
    reader *self = data;
    if (self->status != OW_OK)
        return;
    const open_element *ended = &self->open[self->depth--];
    if (self->text.len == ended->text_start)
        return;
    ow_str text = ow_str_skip(ow_buf_as_str(&self->text), ended->text_start);
    ended->node->text = ow_arena_copy(&self->document->arena, text);
    self->text.len = ended->text_start;
    check_allocation(self, ended->node->text != NULL);
}

/* Each name carries its namespace, so a long one would make a short document slow. */
static void on_namespace(void *data, const char *prefix, const char *ns) {
    (void)prefix;
    if (ns && strlen(ns) > OW_XML_MAX_NAMESPACE)
        stop_parser(data, OW_BAD_INPUT, "a namespace is too long, over 1024 bytes");
}

static void on_doctype(void *data, const char *name, const char *system, const char *public,
                       int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    stop_parser(data, OW_BAD_INPUT, "a DTD (<!DOCTYPE>) is not allowed");
}

static void parse_document(reader *self, ow_str text) {
    XML_Parser parser = self->parser;
    XML_SetUserData(parser, self);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetStartNamespaceDeclHandler(parser, on_namespace);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    if (XML_Parse(parser, text.data, (int)text.len, XML_TRUE) == XML_STATUS_OK)
        return;
    if (memory_budget < 0) {
        self->status = OW_BAD_INPUT;
        self->reason = "an element's attributes, with their namespaces, take too much memory";
    } else if (self->status == OW_OK) {
        enum XML_Error code = XML_GetErrorCode(parser);
        self->status = code == XML_ERROR_NO_MEMORY ? OW_NO_MEMORY : OW_BAD_INPUT;
        self->reason = XML_ErrorString(code);
    }
    ow_xml_error *error = &self->document->error;
    (void)snprintf(error->text, sizeof error->text, "bad XML at line %lu, column %lu: %s",
                   XML_GetCurrentLineNumber(parser), XML_GetCurrentColumnNumber(parser) + 1,
                   self->reason);
}

ow_status ow_xml_read(ow_xml_document *document, ow_str text, const char *encoding) {
    if (text.len > OW_XML_MAX_SIZE) {
        (void)snprintf(document->error.text, sizeof document->error.text,
                       "the XML is %zu bytes, over the limit of %d bytes", text.len,
                       OW_XML_MAX_SIZE);
        return OW_BAD_INPUT;
    }
    static const XML_Memory_Handling_Suite memory = {malloc_limited, realloc_limited, free};
    memory_budget = BASE_MEMORY_LIMIT + MEMORY_PER_BYTE * (int64_t)text.len;
    reader self = {
        .parser = XML_ParserCreate_MM(encoding, &memory, (const char[]){SEPARATOR, '\0'}),
        .document = document,
        .namespaces = ow_json_new_container(&document->arena, OW_JSON_OBJECT, 0),
        .open = ow_arena_alloc(&document->arena, (OW_XML_MAX_DEPTH + 1) * sizeof(open_element)),
    };
    if (self.parser && self.namespaces && self.open) {
        self.open[0].tail = &document->root;
        parse_document(&self, text);
    } else {
        self.status = OW_NO_MEMORY;
    }
    XML_ParserFree(self.parser);
    ow_buf_free(&self.text);
    return self.status;
}
