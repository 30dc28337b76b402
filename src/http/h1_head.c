/* The head of an HTTP/1 message.
 *
 * llhttp checks the syntax as the bytes arrive, and finds the end. The complete head is then copied
 * once and split in place, which avoids joining the fragments that llhttp's callbacks would
 * give. */
#include "http/h1.h"

#include <assert.h>
#include <stdlib.h>

/* Most heads arrive in one read, so a connection does not keep a parser. */
typedef struct ow_h1_partial {
    llhttp_t parser;
    ow_buf head;
} ow_h1_partial;

void ow_h1_reset(ow_h1_reader *reader) {
    if (reader->partial) {
        ow_buf_free(&reader->partial->head);
        free(reader->partial);
        reader->partial = NULL;
    }
    reader->state = OW_H1_BETWEEN_MESSAGES;
}

static int on_field(llhttp_t *parser) {
    ow_h1_reader *reader = parser->data;
    return ++reader->field_count > OW_MAX_HEADERS ? -1 : 0;
}

static int on_head(llhttp_t *) {
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_header_field_complete = on_field,
    .on_headers_complete = on_head,
};

/* A well-formed request line whose method llhttp does not know, rather than garbage. */
static bool has_unknown_method(ow_str head) {
    ow_str line = ow_str_cut(&head, '\r');
    bool has_method = ow_is_header_value(line) && ow_is_token(ow_str_cut(&line, ' '));
    return has_method && ow_str_cut(&line, ' ').len &&
           ow_str_starts_with_nocase(line, OW_STR("HTTP/"));
}

/* Only a complete line distinguishes an unknown method from garbage, so the error is deferred. */
OW_COLD static bool is_unfinished_line(ow_str head) {
    return ow_is_header_value(head);
}

OW_COLD static ow_h1_result reject_syntax(ow_h1_reader *reader, const llhttp_t *parser,
                                          ow_str head) {
    llhttp_errno_t error = llhttp_get_errno(parser);
    if (reader->field_count > OW_MAX_HEADERS)
        return ow_h1_set_error(reader, 431, "there are more than 256 headers");
    if (error == HPE_INVALID_METHOD && has_unknown_method(head))
        return ow_h1_set_error(reader, 501, "the method is not known");
    if (error == HPE_PAUSED_H2_UPGRADE)
        return ow_h1_set_error(reader, 505, "this connection does not support HTTP/2");
    return ow_h1_set_error(reader, 400, llhttp_get_error_reason(parser));
}

OW_COLD static ow_h1_result reject_size(ow_h1_reader *reader, ow_str head) {
    ow_str_cut(&head, '\n');
    if (!head.data)
        return ow_h1_set_error(reader, 414, "the start line exceeds the header size limit");
    return ow_h1_set_error(reader, 431, "the headers exceed the size limit");
}

/* RFC 9112, section 2.2: empty lines before a message are ignored. */
static bool begin_head(ow_h1_reader *reader, llhttp_t *parser, llhttp_type_t type, ow_str *input) {
    while (input->len && (input->data[0] == '\r' || input->data[0] == '\n'))
        *input = ow_str_skip(*input, 1);
    if (!input->len)
        return false;
    llhttp_init(parser, type, &settings);
    parser->lenient_flags = LENIENT_VERSION; /* HTTP/1.2 is read as HTTP/1.1 */
    parser->data = reader;
    reader->field_count = 0;
    reader->state = OW_H1_IN_HEAD;
    return true;
}

static void record_start_line(ow_h1_reader *reader, const llhttp_t *parser) {
    reader->status = parser->status_code;
    reader->type = parser->type;
    reader->method = parser->method;
    reader->major = parser->http_major;
    reader->minor = parser->http_minor;
    reader->saw_h2_preface = llhttp_get_errno(parser) == HPE_PAUSED_H2_UPGRADE;
}

/* Appends `*head` to the partial head, and points it at the result. False if out of memory. */
static bool save_partial_head(ow_h1_reader *reader, const llhttp_t *parser, ow_str *head) {
    if (!reader->partial && !(reader->partial = calloc(1, sizeof *reader->partial)))
        return false;
    reader->partial->parser = *parser;
    ow_buf_add(&reader->partial->head, *head);
    *head = ow_buf_as_str(&reader->partial->head);
    assert(head->data || !head->len);
    return !reader->partial->head.failed;
}

ow_h1_result ow_h1_read_head(ow_h1_reader *reader, llhttp_type_t type, size_t limit, ow_str *input,
                             ow_str *head) {
    llhttp_t parser;
    size_t remaining = limit;
    if (reader->partial) {
        parser = reader->partial->parser;
        remaining -= reader->partial->head.len;
    } else if (!begin_head(reader, &parser, type, input)) {
        return OW_H1_NEED_MORE;
    }

    *head = (ow_str){input->data, OW_MIN(input->len, remaining)};
    llhttp_errno_t error = llhttp_execute(&parser, head->data, head->len);
    record_start_line(reader, &parser);
    if (error == HPE_PAUSED || reader->saw_h2_preface)
        head->len = (size_t)(llhttp_get_error_pos(&parser) - head->data);
    *input = ow_str_skip(*input, head->len);

    if ((reader->partial || error != HPE_PAUSED) && !save_partial_head(reader, &parser, head))
        return ow_h1_set_error(reader, 503, ow_status_message(OW_NO_MEMORY));
    if (error == HPE_PAUSED)
        return OW_H1_DONE;
    if (error != HPE_OK && !(error == HPE_INVALID_METHOD && is_unfinished_line(*head)))
        return reject_syntax(reader, &parser, *head);
    return head->len == limit ? reject_size(reader, *head) : OW_H1_NEED_MORE;
}

/* Takes a line, without its CRLF. `data` is NULL if it does not end in one. */
static ow_str take_line(ow_str *text) {
    ow_str line = ow_str_cut(text, '\n');
    if (!text->data || !line.len || line.data[line.len - 1] != '\r')
        return (ow_str){0};
    return (ow_str){line.data, line.len - 1};
}

/* For text within our copy of the head, where some delimiter follows it. */
static ow_str nul_terminate(ow_str text) {
    ((char *)text.data)[text.len] = '\0';
    return text;
}

static bool is_version(ow_str text) {
    return text.len == sizeof "HTTP/1.1" - 1 && memcmp(text.data, "HTTP/", 5) == 0;
}

/* llhttp also accepts RTSP, HTTP/0.9 and runs of spaces. */
static ow_h1_result parse_start_line(ow_h1_reader *reader, ow_str line, ow_message *message) {
    ow_str first = ow_str_cut(&line, ' ');
    if (reader->type == HTTP_RESPONSE) {
        message->status = reader->status;
        if (!is_version(first) || message->status < 100)
            return ow_h1_set_error(reader, 400, "the status line is not valid");
    } else {
        ow_str target = ow_str_cut(&line, ' ');
        if (!target.len || !is_version(line))
            return ow_h1_set_error(reader, 400, "the request line is not valid");
        message->method = llhttp_method_name(reader->method);
        message->target = nul_terminate(target);
    }
    if (reader->major != 1)
        return ow_h1_set_error(reader, 505, "only HTTP/1.1 and HTTP/1.0 are supported");
    return OW_H1_DONE;
}

static bool starts_with_blank(ow_str text) {
    return text.len && (text.data[0] == ' ' || text.data[0] == '\t');
}

/* RFC 9112, section 5.2: a client turns a folded line's break into spaces; a server rejects it. */
static ow_str unfold_line(ow_str line, ow_str *rest) {
    while (line.data && starts_with_blank(*rest)) {
        memset((char *)line.data + line.len, ' ', 2);
        ow_str continuation = take_line(rest);
        line =
            continuation.data ? (ow_str){line.data, line.len + 2 + continuation.len} : continuation;
    }
    return line;
}

static ow_h1_result parse_fields(ow_h1_reader *reader, ow_str text, ow_entry *fields) {
    for (size_t i = 0; i < reader->field_count; i++) {
        ow_str line = take_line(&text);
        if (starts_with_blank(text) && reader->type == HTTP_REQUEST)
            return ow_h1_set_error(reader, 400, "a header is folded over two lines");
        line = unfold_line(line, &text);
        ow_str name = ow_str_cut(&line, ':');
        if (!line.data || !name.len || starts_with_blank(name))
            return ow_h1_set_error(reader, 400, "a header line is not valid");
        fields[i] = (ow_entry){nul_terminate(name), nul_terminate(ow_str_trim(line))};
    }
    /* If we and llhttp do not see the same end, a third party might see yet another. */
    if (!ow_str_equal(text, OW_STR("\r\n")))
        return ow_h1_set_error(reader, 400, "a line does not end in CRLF");
    return OW_H1_DONE;
}

ow_h1_result ow_h1_parse_head(ow_h1_reader *reader, ow_str head, bool bodiless, ow_arena *arena,
                              ow_message *message, ow_message_framing *framing) {
    ow_entry *fields = ow_arena_alloc(arena, reader->field_count * sizeof *fields + head.len);
    if (!fields)
        return ow_h1_set_error(reader, 503, ow_status_message(OW_NO_MEMORY));
    ow_str text = {memcpy(fields + reader->field_count, head.data, head.len), head.len};
    ow_h1_reset(reader);

    *message = (ow_message){.headers = {fields, reader->field_count}, .body = OW_STR("")};
    if (parse_start_line(reader, take_line(&text), message) == OW_H1_ERROR ||
        parse_fields(reader, text, fields) == OW_H1_ERROR)
        return OW_H1_ERROR;
    return ow_h1_parse_framing(reader, message, bodiless, framing);
}
