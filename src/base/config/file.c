/* The INI file as a source.
 *
 * inih parses lines that feed_line supplies and counts. feed_line parses section headers itself,
 * since inih truncates a section name at 49 bytes and drops what follows the `]`, silently. */
#include "base/config/internal.h"
#include "base/utf8.h"

#include <errno.h>
#include <ini.h>

#define NO_BREAK_SPACE "\xC2\xA0"

enum { MAX_FILE_SIZE = 1 << 20 };

typedef struct ini_file {
    ow_config *config;
    ow_str rest;
    unsigned line;
    const char *section; /* with its dot; NULL under an invalid header, whose keys are skipped */
} ini_file;

/* The line's text is not quoted, as it may hold a secret. */
static void report_line_error(ini_file *file, const char *cause) {
    ow_config_add_error(file->config, NULL, "%s:%u: %s", file->config->path, file->line, cause);
}

/* Also removes no-break spaces, which are common in text that is copied from a web page. */
static ow_str trim_whitespace(ow_str text) {
    for (;;) {
        text = ow_str_trim(text);
        if (text.len >= 2 && !memcmp(text.data, NO_BREAK_SPACE, 2))
            text = ow_str_skip(text, 2);
        else if (text.len >= 2 && !memcmp(text.data + text.len - 2, NO_BREAK_SPACE, 2))
            text.len -= 2;
        else
            return text;
    }
}

/* A line ends with LF, CRLF or CR. */
static ow_str take_line(ini_file *file) {
    ow_str line = {file->rest.data, strcspn(file->rest.data, "\r\n")};
    ow_str rest = ow_str_skip(file->rest, line.len);
    file->rest = ow_str_skip(rest, strncmp(rest.data, "\r\n", 2) ? OW_MIN(rest.len, 1) : 2);
    file->line++;
    return trim_whitespace(line);
}

/* `[upstream catalog]` is `[upstream.catalog]`. */
static const char *make_section_prefix(ow_config *config, ow_str name) {
    ow_buf prefix = {0};
    for (size_t i = 0; i < name.len; i++) {
        if (!strchr(" \t.", name.data[i]))
            ow_buf_add_char(&prefix, name.data[i]);
        else if (prefix.len && prefix.data[prefix.len - 1] != '.')
            ow_buf_add_char(&prefix, '.');
    }
    if (prefix.len)
        ow_buf_add_char(&prefix, '.');
    return ow_config_finish_buf(config, &prefix);
}

static void read_section_header(ini_file *file, ow_str after_bracket) {
    ow_str name = trim_whitespace(ow_str_cut(&after_bracket, ']'));
    ow_str suffix = trim_whitespace(after_bracket);
    file->section = NULL;
    if (!after_bracket.data)
        report_line_error(file, "the section header has no closing ]");
    else if (suffix.len && !strchr(";#", suffix.data[0]))
        report_line_error(file, "a [section] header needs a line of its own");
    else
        file->section = make_section_prefix(file->config, name);
}

/* inih's buffer is larger than the whole file, so every line fits. */
static char *feed_line(char *buffer, int size, void *stream) {
    ini_file *file = stream;
    if (!file->rest.len)
        return NULL;
    ow_str line = take_line(file);
    if (line.len && line.data[0] == '[') {
        read_section_header(file, ow_str_skip(line, 1));
        line.len = 0;
    }
    (void)snprintf(buffer, (size_t)size, "%.*s", OW_STR_ARGS(line));
    return buffer;
}

/* `"a" or "b"` starts and ends with a quote, but is not wrapped in a pair. */
static ow_str strip_quotes(ow_str value) {
    bool starts_with_quote = value.len >= 2 && (value.data[0] == '"' || value.data[0] == '\'');
    if (starts_with_quote && strchr(value.data + 1, value.data[0]) == value.data + value.len - 1)
        return (ow_str){value.data + 1, value.len - 2};
    return value;
}

static void add_pair(ini_file *file, ow_str key, ow_str value) {
    ow_config *config = file->config;
    const char *name = ow_config_format(config, "%s%.*s", file->section, OW_STR_ARGS(key));
    ow_config_add_entry(
        config, (ow_config_entry){.source = OW_FROM_FILE,
                                  .line = file->line,
                                  .name = name,
                                  .value = ow_config_copy_string(config, strip_quotes(value))});
}

static int read_pair(void *user, const char *no_section, const char *key, const char *value) {
    (void)no_section;
    ini_file *file = user;
    ow_str name = trim_whitespace(ow_str_of(key));
    if (!value || !name.len || memchr(name.data, ' ', name.len))
        report_line_error(file, "expected key = value, a [section], or a comment after # or ;");
    else if (!ow_str_is_utf8(ow_str_of(value)))
        report_line_error(file, "the value is not valid UTF-8; save the file as UTF-8");
    else if (file->section)
        add_pair(file, name, trim_whitespace(ow_str_of(value)));
    return 1;
}

typedef struct ini_options {
    bool multiline, inline_comments, no_value, use_stack, reallocate;
    int line_size;
} ini_options;

/* inih's options are process-global, and the program may use inih too. */
static ini_options swap_options(ini_options options) {
    ini_options previous = {ini_allow_multiline, ini_allow_inline_comments, ini_allow_no_value,
                            ini_use_stack,       ini_allow_realloc,         ini_initial_alloc};
    ini_allow_multiline = options.multiline;
    ini_allow_inline_comments = options.inline_comments;
    ini_allow_no_value = options.no_value;
    ini_use_stack = options.use_stack;
    ini_allow_realloc = options.reallocate;
    ini_initial_alloc = options.line_size;
    return previous;
}

/* `text` is followed by a NUL. */
static void parse_file(ow_config *config, ow_str text) {
    if (!text.len)
        return;
    config->file_text = ow_config_copy_string(config, text);
    ini_file file = {config, text, 0, ""};
    if (strlen(text.data) < text.len) {
        file.line = 1;
        for (const char *at = text.data; *at; at++)
            file.line += *at == '\n';
        report_line_error(&file, "holds a NUL byte, so it is UTF-16 or not text; save it as UTF-8");
        return;
    }
    file.rest = ow_str_skip(text, ow_utf8_get_bom_length(text));

    /* `no_value` sends every malformed line to read_pair, which leaves inih one way to fail. */
    ini_options previous =
        swap_options((ini_options){.no_value = true, .line_size = (int)text.len + 1});
    config->out_of_memory |= ini_parse_stream(feed_line, &file, read_pair, &file) < 0;
    swap_options(previous);
}

/* Reads one byte past the limit, to detect a file that exceeds it. Returns 0 or an errno. */
static int read_file(const char *path, ow_buf *text) {
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    int error = ENOMEM;
    if (ow_buf_reserve(text, MAX_FILE_SIZE + 1)) {
        text->len = fread(text->data, 1, MAX_FILE_SIZE + 1, file);
        text->data[text->len] = '\0';
        error = ferror(file) ? errno : 0;
    }
    (void)fclose(file);
    return error;
}

void ow_config_load_file(ow_config *config, ow_str override_text) {
    bool is_explicit_path = config->path != NULL;
    if (!is_explicit_path)
        config->path = OW_CONFIG_FILE;
    if (override_text.data) {
        parse_file(config, override_text);
        return;
    }

    ow_buf text = {0};
    int error = read_file(config->path, &text);
    if (error && (is_explicit_path || error != ENOENT))
        ow_config_add_error(config, NULL, "%s: cannot read the configuration file: %s",
                            config->path, strerror(error));
    else if (text.len > MAX_FILE_SIZE)
        ow_config_add_error(config, NULL, "%s: a configuration file may be at most 1 MiB",
                            config->path);
    else
        parse_file(config, ow_buf_as_str(&text));
    ow_buf_free(&text);
}

ow_str ow_config_get_file_text(const ow_config *config) {
    return ow_str_or_empty(config->file_text);
}
