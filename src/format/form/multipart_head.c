/* Parses a part's headers, as RFC 7578 and the HTML standard define them and as clients send them.
 *
 * Clients disagree about quoted strings. Browsers write a quote as %22 and leave a backslash alone,
 * while Go and older curl put a backslash before both. So a header is parsed with backslash escapes
 * if it is valid that way, and otherwise without. */
#include "format/form/multipart_head.h"

#include "format/form/urlencoded.h"

/* A parameter as it was written, less its quotes. `text.data` is NULL if it is absent. */
typedef struct {
    ow_str text;
    bool escaped;
} parameter;

/* `*rest` begins at the opening quote. */
static bool cut_quoted(ow_str *rest, bool escapes, parameter *value) {
    size_t end = 1;
    for (; end < rest->len && rest->data[end] != '"'; end++)
        if (escapes && rest->data[end] == '\\' &&
            (++end == rest->len || !ow_is_one_of(rest->data[end], "\\\"")))
            return false;
    if (end == rest->len)
        return false;
    *value = (parameter){{rest->data + 1, end - 1}, escapes};
    *rest = ow_str_skip(*rest, end + 1);
    return !ow_str_trim(ow_str_cut(rest, ';')).len;
}

/* Takes `name=value;` off `*rest`. A name with no value leaves `*value` absent. */
static bool cut_parameter(ow_str *rest, bool escapes, ow_str *name, parameter *value) {
    ow_str after = *rest, item = ow_str_cut(&after, ';');
    *name = ow_str_trim(ow_str_cut(&item, '='));
    *value = (parameter){ow_str_trim(item), false};
    if (!value->text.len || value->text.data[0] != '"') {
        *rest = after;
        return true;
    }
    *rest = ow_str_skip(*rest, (size_t)(value->text.data - rest->data));
    return cut_quoted(rest, escapes, value);
}

/* Rejects a duplicate parameter, since a proxy may have validated the other occurrence. */
static bool find_parameter_with(ow_str list, bool escapes, ow_str target_name, parameter *found) {
    *found = (parameter){0};
    while (list.len) {
        ow_str name;
        parameter value;
        if (!cut_parameter(&list, escapes, &name, &value))
            return false;
        if (!ow_str_equal_nocase(name, target_name))
            continue;
        if (found->text.data)
            return false;
        *found = value;
    }
    return true;
}

/* False if the list is not valid. */
static bool find_parameter(ow_str list, ow_str target_name, parameter *found) {
    return find_parameter_with(list, true, target_name, found) ||
           find_parameter_with(list, false, target_name, found);
}

ow_str ow_multipart_get_boundary(ow_str content_type) {
    parameter boundary;
    return find_parameter(content_type, OW_STR("boundary"), &boundary) ? boundary.text : OW_STR("");
}

/* Browsers encode these three bytes and no others, so any other % stands for itself. */
static ow_str decode_plain(ow_arena *arena, parameter value) {
    char *out = ow_arena_alloc(arena, value.text.len + 1);
    if (!out)
        return (ow_str){0};
    size_t len = 0;
    for (size_t i = 0; i < value.text.len; i++) {
        char c = value.text.data[i];
        int32_t byte = c == '%' ? ow_hex_parse(ow_str_skip(value.text, i + 1), 2) : -1;
        if (byte == '"' || byte == '\r' || byte == '\n') {
            c = (char)byte;
            i += 2;
        } else if (c == '\\' && value.escaped) {
            c = value.text.data[++i];
        }
        out[len++] = c;
    }
    out[len] = '\0';
    return (ow_str){out, len};
}

/* Reads the parameter `extended_name`, of the form charset'language'text (RFC 8187), or else the
 * parameter of that name without the `*`. With neither, `*text` is unchanged. */
static ow_status read_text(ow_arena *arena, ow_str list, ow_str extended_name, ow_str *text) {
    parameter plain, extended;
    if (!find_parameter(list, extended_name, &extended) ||
        !find_parameter(list, (ow_str){extended_name.data, extended_name.len - 1}, &plain))
        return OW_BAD_INPUT;
    bool is_utf8 = ow_str_equal_nocase(ow_str_cut(&extended.text, '\''), OW_STR("utf-8"));
    (void)ow_str_cut(&extended.text, '\'');
    if (extended.text.data && (is_utf8 || !plain.text.data))
        *text = ow_percent_decode(arena, extended.text, false);
    else if (plain.text.data)
        *text = decode_plain(arena, plain);
    else
        return OW_OK;
    if (!text->data)
        return OW_NO_MEMORY;
    return strlen(text->data) == text->len ? OW_OK : OW_BAD_INPUT;
}

static ow_str get_basename(ow_str path) {
    size_t start = path.len;
    while (start && !ow_is_one_of(path.data[start - 1], "/\\"))
        start--;
    ow_str last = ow_str_skip(path, start);
    return ow_str_equal(last, OW_STR(".")) || ow_str_equal(last, OW_STR("..")) ? OW_STR("") : last;
}

static bool split_lines(ow_str lines, ow_str *disposition, ow_str *type) {
    if (memchr(lines.data, '\0', lines.len))
        return false;
    while (lines.len) {
        ow_str value = ow_str_cut(&lines, '\r');
        ow_str name = ow_str_cut(&value, ':');
        if (!value.data || !lines.len || lines.data[0] != '\n')
            return false;
        lines = ow_str_skip(lines, 1);
        if (ow_str_equal_nocase(name, OW_STR("Content-Type"))) {
            *type = ow_str_trim(value);
        } else if (ow_str_equal_nocase(name, OW_STR("Content-Disposition"))) {
            if (disposition->data)
                return false;
            *disposition = value;
        }
    }
    return true;
}

ow_status ow_part_head_parse(ow_arena *arena, ow_str lines, ow_part_head *head) {
    ow_str disposition = {0}, type = {0};
    *head = (ow_part_head){0};
    if (!split_lines(lines, &disposition, &type) ||
        !ow_str_equal_nocase(ow_str_trim(ow_str_cut(&disposition, ';')), OW_STR("form-data")))
        return OW_BAD_INPUT;
    OW_TRY(read_text(arena, disposition, OW_STR("name*"), &head->name));
    OW_TRY(read_text(arena, disposition, OW_STR("filename*"), &head->filename));
    if (!head->name.data)
        return OW_BAD_INPUT;
    if (!head->filename.data)
        return OW_OK;
    head->filename = get_basename(head->filename);
    if (!type.len)
        return OW_OK;
    head->type = (ow_str){ow_arena_copy(arena, type), type.len};
    return head->type.data ? OW_OK : OW_NO_MEMORY;
}
