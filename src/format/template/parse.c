/* Parsing Mustache, in one pass and without recursion.
 *
 * A block directly inside a layout tag is an override. Its lines lose the indentation of its first
 * line, and gain that of the block that it overrides. Whatever else is directly inside a layout tag
 * is never rendered, so it does not prevent an override's tags from being standalone. */
#include "format/template/tree.h"

/* The template itself, or a tag that is not closed yet. */
typedef struct level {
    ow_template_node *tag;
    ow_template_node **tail;
    ow_str margin; /* the indentation that lines lose */
    bool is_override;
    bool leads_line; /* only blanks precede the tag on its line */
} level;

typedef struct parser {
    ow_templates *set;
    ow_template_error *error;
    ow_str rest, open_delimiter, close_delimiter;
    ow_template_node node; /* the node being parsed */
    bool at_line_start;    /* `rest` begins a line of the source */
    level *top;
    level levels[OW_TEMPLATE_MAX_DEPTH + 1];
} parser;

static ow_str get_leading_span(ow_str text, const char *set) {
    size_t count = 0;
    while (count < text.len && ow_is_one_of(text.data[count], set))
        count++;
    return (ow_str){text.data, count};
}

static const char spaces[] = " \t\r\n";

/* Takes the next word, and the spaces around it, from `*text`. */
static ow_str take_word(ow_str *text) {
    *text = ow_str_skip(*text, get_leading_span(*text, spaces).len);
    ow_str word = {text->data, 0};
    while (word.len < text->len && !ow_is_one_of(word.data[word.len], spaces))
        word.len++;
    *text = ow_str_skip(*text, word.len);
    *text = ow_str_skip(*text, get_leading_span(*text, spaces).len);
    return word;
}

static ow_str strip_margin(const parser *p, ow_str line) {
    ow_str margin = p->top->margin;
    size_t count = 0;
    while (count < margin.len && count < line.len && line.data[count] == margin.data[count])
        count++;
    return ow_str_skip(line, count);
}

/* Skips the rest of the line if it is blank, and says whether it was. */
static bool skip_line_end(parser *p) {
    ow_str after = ow_str_skip(p->rest, get_leading_span(p->rest, " \t").len);
    size_t end =
        ow_str_starts_with(after, OW_STR("\r\n")) ? 2 : ow_str_starts_with(after, OW_STR("\n"));
    if (after.len && !end)
        return false;
    p->rest = ow_str_skip(after, end);
    return p->at_line_start = true;
}

/* Appends `p->node` to the open level. */
static ow_status append_node(parser *p, ow_template_node_kind kind, ow_template_node **appended) {
    if (++p->set->node_count > OW_TEMPLATE_MAX_NODES)
        return ow_template_fail(p->error, &p->node, "there are more than %d lines and tags",
                                OW_TEMPLATE_MAX_NODES);
    ow_template_node *node = ow_arena_alloc(p->set->arena, sizeof *node);
    if (!node)
        return ow_template_fail_no_memory(p->error, p->node.file);
    *node = p->node;
    node->kind = kind;
    *p->top->tail = node;
    p->top->tail = &node->next;
    if (appended)
        *appended = node;
    return OW_OK;
}

static ow_status append_text(parser *p) {
    return p->node.text.len || p->node.starts_line ? append_node(p, OW_NODE_TEXT, NULL) : OW_OK;
}

/* Turns the blanks before a tag from text into its indentation. */
static void mark_standalone(ow_template_node *node) {
    node->indent = node->text;
    node->text.len = 0;
    node->starts_line = false;
    node->standalone = true;
}

static bool is_in_layout_tag(const parser *p) {
    return p->top->tag && p->top->tag->kind == OW_NODE_INCLUDE;
}

static ow_status open_level(parser *p, ow_template_node_kind kind, bool leads_line) {
    if (p->top == &p->levels[OW_TEMPLATE_MAX_DEPTH])
        return ow_template_fail_too_deep(p->error, &p->node);
    level inner = {.margin = p->top->margin, .leads_line = leads_line};
    if (kind == OW_NODE_BLOCK) {
        inner.is_override = is_in_layout_tag(p);
        if (inner.is_override && (p->node.standalone || skip_line_end(p)))
            inner.margin = get_leading_span(p->rest, " \t");
        else if (p->node.standalone)
            p->node.indent = strip_margin(p, get_leading_span(p->rest, " \t"));
        else if (leads_line)
            p->node.indent = p->node.text;
    }
    ow_status status = append_node(p, kind, &inner.tag);
    if (status)
        return status;
    inner.tail = &inner.tag->body;
    *++p->top = inner;
    return OW_OK;
}

static ow_status close_level(parser *p, bool leads_line) {
    ow_template_node *tag = p->top->tag;
    if (!tag)
        return ow_template_fail(p->error, &p->node, "{{/%.*s}} has no opening tag",
                                OW_STR_ARGS(p->node.name));
    if (!ow_str_equal(tag->name, p->node.name))
        return ow_template_fail(p->error, &p->node,
                                "found {{/%.*s}}, but \"%.*s\" from line %u must be closed first",
                                OW_STR_ARGS(p->node.name), OW_STR_ARGS(tag->name), tag->line);
    if (p->top->is_override && (leads_line || (!tag->body && !p->node.text.len)))
        mark_standalone(&p->node);
    if (is_in_layout_tag(p) && p->top->leads_line && skip_line_end(p))
        mark_standalone(tag);
    ow_status status = is_in_layout_tag(p) ? OW_OK : append_text(p);
    p->top--;
    return status;
}

static ow_status set_delimiters(parser *p, ow_str content) {
    p->open_delimiter = take_word(&content);
    p->close_delimiter = take_word(&content);
    if (!p->close_delimiter.len || content.len ||
        OW_MAX(p->open_delimiter.len, p->close_delimiter.len) > OW_TEMPLATE_MAX_NAME)
        return ow_template_fail(p->error, &p->node,
                                "give two delimiters of at most %d bytes, as in {{=<%% %%>=}}",
                                OW_TEMPLATE_MAX_NAME);
    return append_text(p);
}

static ow_status set_name(parser *p, ow_str content) {
    ow_str name = take_word(&content);
    if (!name.len || content.len || name.len > OW_TEMPLATE_MAX_NAME)
        return ow_template_fail(p->error, &p->node,
                                "a tag must hold one name, of at most %d bytes and without spaces",
                                OW_TEMPLATE_MAX_NAME);
    p->node.name = name;
    p->node.first_key_length = (uint16_t)ow_str_cut(&name, '.').len;
    return OW_OK;
}

/* Reads from an opening delimiter to its closing one. `*sigil` is 0 for a plain value. */
static ow_status take_tag(parser *p, char *sigil, ow_str *content) {
    ow_str inside = ow_str_skip(p->rest, p->open_delimiter.len);
    inside = ow_str_skip(inside, get_leading_span(inside, spaces).len);
    *sigil = inside.len && ow_is_one_of(*inside.data, "#^/<>$!=&{") ? *inside.data : '\0';
    inside = ow_str_skip(inside, *sigil != '\0');

    char terminator[OW_TEMPLATE_MAX_NAME + 1] = {*sigil == '{' ? '}' : '='};
    size_t len = *sigil == '{' || *sigil == '=';
    memcpy(terminator + len, p->close_delimiter.data, p->close_delimiter.len);
    len += p->close_delimiter.len;
    const char *end = memmem(inside.data, inside.len, terminator, len);
    if (!end)
        return ow_template_fail(p->error, &p->node, "a tag is never closed with %.*s", (int)len,
                                terminator);
    *content = (ow_str){inside.data, (size_t)(end - inside.data)};
    p->rest = ow_str_skip(inside, content->len + len);
    return OW_OK;
}

static bool may_stand_alone(const parser *p, char sigil) {
    return ow_is_one_of(sigil, "#^>$!=") || (sigil == '/' && !is_in_layout_tag(p));
}

static ow_status read_tag(parser *p, bool leads_line) {
    char sigil = '\0';
    ow_str content = OW_STR("");
    ow_status status = take_tag(p, &sigil, &content);
    if (!status && sigil != '!' && sigil != '=')
        status = set_name(p, content);
    if (status)
        return status;
    if (leads_line && may_stand_alone(p, sigil) && skip_line_end(p))
        mark_standalone(&p->node);
    switch (sigil) {
    case '!':
        return append_text(p);
    case '=':
        return set_delimiters(p, content);
    case '#':
        return open_level(p, OW_NODE_SECTION, leads_line);
    case '^':
        return open_level(p, OW_NODE_INVERTED, leads_line);
    case '$':
        return open_level(p, OW_NODE_BLOCK, leads_line);
    case '<':
        return open_level(p, OW_NODE_INCLUDE, leads_line);
    case '/':
        return close_level(p, leads_line);
    case '>':
        return append_node(p, OW_NODE_INCLUDE, NULL);
    default:
        p->node.escape = sigil ? OW_ESCAPE_NONE : OW_ESCAPE_TEXT;
        return append_node(p, OW_NODE_VALUE, NULL);
    }
}

/* Reads to the end of the line or of the next tag, whichever is first. */
static ow_status read_node(parser *p) {
    bool at_line_start = p->at_line_start;
    if (at_line_start)
        p->rest = strip_margin(p, p->rest);
    ow_str text = {p->rest.data, 0};
    p->at_line_start = false;
    while (p->rest.len && !p->at_line_start && !ow_str_starts_with(p->rest, p->open_delimiter)) {
        p->at_line_start = *p->rest.data == '\n';
        p->rest = ow_str_skip(p->rest, 1);
        text.len++;
    }
    p->node.text = text;
    p->node.starts_line = at_line_start || (p->top->is_override && !p->top->tag->body);
    if (p->at_line_start || !p->rest.len)
        return append_text(p);
    return read_tag(p, at_line_start && get_leading_span(text, " \t").len == text.len);
}

ow_status ow_template_parse(ow_templates *set, ow_template *template, ow_str source,
                            ow_template_error *error) {
    parser p = {set, error, source, OW_STR("{{"), OW_STR("}}"), .at_line_start = true};
    p.top = p.levels;
    p.top->tail = &template->parsed;
    for (uint32_t line = 1; p.rest.len;) {
        const char *start = p.rest.data;
        p.node = (ow_template_node){.file = template->name, .line = line};
        template->line_count = line;
        ow_status status = read_node(&p);
        if (status)
            return status;
        for (; start < p.rest.data; start++)
            line += *start == '\n';
    }
    const ow_template_node *open = p.top->tag;
    if (open)
        return ow_template_fail(error, open, "\"%.*s\" is never closed; add {{/%.*s}}",
                                OW_STR_ARGS(open->name), OW_STR_ARGS(open->name));
    return OW_OK;
}
