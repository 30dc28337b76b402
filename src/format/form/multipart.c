/* The framing of multipart bodies (RFC 2046, section 5.1.1).
 *
 * A delimiter is CRLF, two dashes and the boundary. Its only CR is its first byte, so a match that
 * fails never backtracks. Until its line ends, an apparent delimiter may still be content, so it is
 * consumed as content and trimmed afterwards. */
#include "format/form/multipart.h"

#include "format/form/urlencoded.h"

typedef enum {
    IN_CONTENT, /* or in the preamble */
    AFTER_DELIMITER,
    IN_PADDING,
    AFTER_CR,
    AFTER_DASH,
    AFTER_LAST_DELIMITER,
    IN_HEAD,
    IN_EPILOGUE,
} state;

/* Bytes by which `pending` may exceed the text limit, since it also buffers the delimiter line. */
enum { MAX_DELIMITER_LINE = 1024 };

static_assert(OW_MAX_FIELDS == 10000 && OW_MAX_PART_HEAD == 16384 && OW_MAX_BOUNDARY == 200,
              "the error messages quote these limits");
static const ow_multipart_error
    invalid_boundary = {400,
                        "the multipart Content-Type needs a valid boundary, of up to 200 bytes"},
    invalid_head = {400,
                    "a part needs valid headers, with Content-Disposition: form-data and a name"},
    head_too_large = {400, "a part's headers are over 16 KiB"},
    too_many_parts = {400, "the form has more than 10000 parts"},
    truncated_body = {400, "the multipart body ends before its last boundary"},
    text_too_large = {413, "the form's text fields exceed the size limit"},
    no_memory = {503, "out of memory"};

static bool set_error(ow_multipart *self, const ow_multipart_error *error) {
    if (!self->error)
        self->error = error;
    return false;
}

static bool count_text_bytes(ow_multipart *self, size_t bytes) {
    if (bytes > self->text_remaining)
        return set_error(self, &text_too_large);
    self->text_remaining -= bytes;
    return true;
}

/* The line break before the content may also be the one that begins a delimiter. */
static void begin_content(ow_multipart *self) {
    self->state = IN_CONTENT;
    self->matched = sizeof "\r\n" - 1;
    self->content_start = self->offset;
    self->pending.len = 0;
}

void ow_multipart_init(ow_multipart *parser, ow_arena *arena, ow_str content_type,
                       size_t max_text) {
    *parser = (ow_multipart){.arena = arena, .text_remaining = max_text, .delimiter = "\r\n--"};
    ow_str boundary = ow_multipart_get_boundary(content_type);
    if (!boundary.len || boundary.len > OW_MAX_BOUNDARY ||
        memchr(boundary.data, '\r', boundary.len)) {
        set_error(parser, &invalid_boundary);
        return;
    }
    size_t prefix = strlen(parser->delimiter);
    memcpy(parser->delimiter + prefix, boundary.data, boundary.len);
    parser->delimiter_len = prefix + boundary.len;
    begin_content(parser);
}

static bool is_in_text_field(const ow_multipart *self) {
    return self->head.name.data && !self->head.filename.data;
}

static void consume_content(ow_multipart *self, ow_str *input, size_t count) {
    if (is_in_text_field(self)) {
        size_t len = self->pending.len + count;
        if (len > MAX_DELIMITER_LINE && len - MAX_DELIMITER_LINE > self->text_remaining)
            set_error(self, &text_too_large);
        else
            ow_buf_add(&self->pending, (ow_str){input->data, count});
    }
    self->offset += count;
    *input = ow_str_skip(*input, count);
}

static void add_field(ow_multipart *self, size_t size) {
    if (self->pending.failed || !count_text_bytes(self, size))
        return;
    self->pending.len = size;
    ow_entry field = {self->head.name, ow_buf_finish(&self->pending, self->arena)};
    if (!field.value.data)
        set_error(self, &no_memory);
    ow_buf_add(&self->fields, (ow_str){(const char *)&field, sizeof field});
}

static void add_file(ow_multipart *self, uint64_t size) {
    const ow_part_head *head = &self->head;
    ow_upload file = {.field = head->name.data,
                      .filename = head->filename.data,
                      .type = head->type.data ? head->type.data : "application/octet-stream",
                      .size = size,
                      .offset_ = self->content_start};
    if (size || head->filename.len) /* a browser sends a part even when no file was chosen */
        ow_buf_add(&self->files, (ow_str){(const char *)&file, sizeof file});
}

static void end_part(ow_multipart *self, state next) {
    uint64_t span = self->delimiter_end - self->content_start;
    uint64_t size = span - OW_MIN(span, self->delimiter_len);
    if (is_in_text_field(self))
        add_field(self, size);
    else if (self->head.name.data)
        add_file(self, size);
    self->pending.len = 0;
    self->state = (uint8_t)next;
    if (next == IN_HEAD && ++self->part_count > OW_MAX_FIELDS)
        set_error(self, &too_many_parts);
}

/* These two return the number of bytes of `input` consumed, and update `matched`. */
static size_t continue_match(ow_multipart *self, ow_str input) {
    size_t count = OW_MIN(input.len, self->delimiter_len - self->matched);
    bool same = !memcmp(input.data, self->delimiter + self->matched, count);
    self->matched = same ? self->matched + count : 0;
    return same ? count : 0;
}

/* memchr for the CR is a little faster on random bytes, but slower on lines of text. */
static size_t find_delimiter(ow_multipart *self, ow_str input) {
    const char *found = memmem(input.data, input.len, self->delimiter, self->delimiter_len);
    if (found) {
        self->matched = self->delimiter_len;
        return (size_t)(found - input.data) + self->delimiter_len;
    }
    ow_str tail = ow_str_skip(input, input.len - OW_MIN(input.len, self->delimiter_len - 1));
    const char *cr = memrchr(tail.data, '\r', tail.len);
    if (cr)
        (void)continue_match(self, ow_str_skip(tail, (size_t)(cr - tail.data)));
    return input.len;
}

static void read_content(ow_multipart *self, ow_str *input) {
    consume_content(self, input,
                    self->matched ? continue_match(self, *input) : find_delimiter(self, *input));
    if (self->matched == self->delimiter_len) {
        self->matched = 0;
        self->delimiter_end = self->offset;
        self->state = AFTER_DELIMITER;
    }
}

/* IN_CONTENT if `c` shows that the line is not a delimiter. */
static state get_next_state(state before, char c) {
    bool blank = c == ' ' || c == '\t';
    if (before == AFTER_CR)
        return c == '\n' ? IN_HEAD : IN_CONTENT;
    if (before == AFTER_DASH)
        return c == '-' ? AFTER_LAST_DELIMITER : IN_CONTENT;
    if (before == AFTER_LAST_DELIMITER)
        return blank || c == '\r' || c == '\n' ? IN_EPILOGUE : IN_CONTENT;
    if (before == AFTER_DELIMITER && c == '-')
        return AFTER_DASH;
    if (c == '\r')
        return AFTER_CR;
    return blank ? IN_PADDING : IN_CONTENT;
}

static void read_delimiter_line(ow_multipart *self, ow_str *input) {
    state next = get_next_state(self->state, input->data[0]);
    if (next != IN_CONTENT)
        consume_content(self, input, 1);
    if (next == IN_HEAD || next == IN_EPILOGUE)
        end_part(self, next);
    else
        self->state = (uint8_t)next;
}

static void end_head(ow_multipart *self, ow_str lines) {
    ow_part_head *head = &self->head;
    ow_status status = ow_part_head_parse(self->arena, lines, head);
    if (status != OW_OK)
        set_error(self, status == OW_BAD_INPUT ? &invalid_head : &no_memory);
    else if (count_text_bytes(self, lines.len))
        begin_content(self);
}

static void read_head(ow_multipart *self, ow_str *input) {
    const char *end = memchr(input->data, '\n', input->len);
    ow_str line = {input->data, end ? (size_t)(end - input->data) + 1 : input->len};
    if (line.len > OW_MAX_PART_HEAD - self->pending.len) {
        set_error(self, &head_too_large);
        return;
    }
    ow_buf_add(&self->pending, line);
    self->offset += line.len;
    *input = ow_str_skip(*input, line.len);

    ow_str head = ow_buf_as_str(&self->pending);
    if (!head.data || self->pending.failed)
        return;
    ow_str last = head.len > 4 ? ow_str_skip(head, head.len - 4) : head;
    if (ow_str_equal(last, OW_STR("\r\n\r\n")) || ow_str_equal(last, OW_STR("\r\n")))
        end_head(self, (ow_str){head.data, head.len - 2});
}

static bool check_no_error(ow_multipart *self) {
    if (self->pending.failed || self->fields.failed || self->files.failed)
        set_error(self, &no_memory);
    return !self->error;
}

bool ow_multipart_feed(ow_multipart *parser, ow_str chunk) {
    while (check_no_error(parser) && chunk.len && parser->state != IN_EPILOGUE) {
        if (parser->state == IN_CONTENT)
            read_content(parser, &chunk);
        else if (parser->state == IN_HEAD)
            read_head(parser, &chunk);
        else
            read_delimiter_line(parser, &chunk);
    }
    return !parser->error;
}

bool ow_multipart_finish(ow_multipart *parser, ow_multipart_form *form) {
    if (parser->state == AFTER_LAST_DELIMITER && !parser->error)
        end_part(parser, IN_EPILOGUE);
    if (!check_no_error(parser) || parser->state != IN_EPILOGUE)
        return set_error(parser, &truncated_body);
    ow_str fields = ow_buf_finish(&parser->fields, parser->arena);
    ow_str files = ow_buf_finish(&parser->files, parser->arena);
    if (!fields.data || !files.data)
        return set_error(parser, &no_memory);
    *form = (ow_multipart_form){{(const void *)fields.data, fields.len / sizeof(ow_entry)},
                                (void *)files.data,
                                files.len / sizeof(ow_upload)};
    return true;
}

void ow_multipart_free(ow_multipart *parser) {
    ow_buf_free(&parser->pending);
    ow_buf_free(&parser->fields);
    ow_buf_free(&parser->files);
}
