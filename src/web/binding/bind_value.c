/* Converts one input value to one struct member. Text is parsed leniently, since people type it
 * into forms; JSON types are strict, since a program wrote them. */
#include "web/binding/bind.h"

#include "base/utf8.h"

#include <math.h>

ow_bind_type ow_binding_get_item_type(const ow_binding *binding) {
    if (binding->type == OW_BIND_TEXT_LIST)
        return OW_BIND_TEXT;
    if (binding->type == OW_BIND_INT_LIST)
        return OW_BIND_INT;
    return binding->type == OW_BIND_DOUBLE_LIST ? OW_BIND_DOUBLE : binding->type;
}

static size_t get_integer_size(const ow_binding *binding) {
    return ow_binding_is_list(binding) ? sizeof(int64_t) : binding->size;
}

void ow_binding_get_range(const ow_binding *binding, long double *min, long double *max) {
    bool declared = binding->range[0] != 0 || binding->range[1] != 0;
    *min = declared ? binding->range[0] : -INFINITY;
    *max = declared ? binding->range[1] : INFINITY;
    ow_bind_type type = ow_binding_get_item_type(binding);
    if (type == OW_BIND_DOUBLE)
        return;
    /* Unsigned members stop at INT64_MAX too, as every integer here does. */
    int bits = (int)get_integer_size(binding) * 8;
    long double limit = ldexpl(1, type == OW_BIND_UINT && bits < 64 ? bits : bits - 1);
    *min = ceill(fmaxl(*min, type == OW_BIND_UINT ? 0 : -limit));
    *max = floorl(fminl(*max, limit - 1));
}

/* The byte length of the whitespace character at one end of `text`, or 0. The non-ASCII ones are
 * the no-break spaces of pasted text, and the ideographic space of East Asian keyboards. */
static size_t get_space_length(ow_str text, bool at_end) {
    static const char *const unicode_spaces[] = {"\u00a0", "\u202f", "\u3000"};
    if (!text.len)
        return 0;
    char edge = text.data[at_end ? text.len - 1 : 0];
    if ((unsigned char)edge < 0x80)
        return ow_is_one_of(edge, " \t\r\n");
    for (size_t i = 0; i < OW_ARRAY_SIZE(unicode_spaces); i++) {
        size_t len = strlen(unicode_spaces[i]);
        if (len <= text.len &&
            memcmp(text.data + (at_end ? text.len - len : 0), unicode_spaces[i], len) == 0)
            return len;
    }
    return 0;
}

ow_str ow_bind_trim(ow_str text) {
    for (size_t space_length; (space_length = get_space_length(text, false));)
        text = ow_str_skip(text, space_length);
    for (size_t space_length; (space_length = get_space_length(text, true));)
        text.len -= space_length;
    return text;
}

static bool report_error(ow_buf *error, const char *text) {
    ow_buf_add(error, ow_str_of(text));
    return false;
}

static void add_bound(ow_buf *error, const char *prefix, long double bound, bool is_integer) {
    ow_buf_add(error, ow_str_of(prefix));
    if (is_integer)
        ow_buf_add_int(error, (int64_t)bound);
    else
        ow_buf_add_double(error, (double)bound);
}

/* The message states every constraint, so that the next attempt can be valid. */
static bool report_number_error(const ow_binding *binding, ow_buf *error) {
    bool is_integer = ow_binding_get_item_type(binding) != OW_BIND_DOUBLE;
    long double min = 0, max = 0;
    ow_binding_get_range(binding, &min, &max);
    report_error(error, is_integer ? "must be a whole number" : "must be a number");
    if (isfinite(min))
        add_bound(error, isfinite(max) ? " from " : " of at least ", min, is_integer);
    if (isfinite(max))
        add_bound(error, isfinite(min) ? " to " : " of at most ", max, is_integer);
    return false;
}

static bool is_in_range(const ow_binding *binding, long double number) {
    long double min = 0, max = 0;
    ow_binding_get_range(binding, &min, &max);
    return number >= min && number <= max;
}

static bool store_integer(const ow_binding *binding, int64_t number, void *destination,
                          ow_buf *error) {
    if (!is_in_range(binding, (long double)number))
        return report_number_error(binding, error);
    uint16_t as_short = (uint16_t)number;
    uint32_t as_int = (uint32_t)number;
    size_t size = get_integer_size(binding);
    memcpy(destination,
           size == 2   ? (void *)&as_short
           : size == 4 ? (void *)&as_int
                       : (void *)&number,
           size);
    return true;
}

static bool store_double(const ow_binding *binding, double number, void *destination,
                         ow_buf *error) {
    if (!isfinite(number) || !is_in_range(binding, number))
        return report_number_error(binding, error);
    *(double *)destination = number;
    return true;
}

static bool store_text(const ow_binding *binding, ow_str text, void *destination, ow_buf *error) {
    size_t characters = 0;
    for (ow_str rest = text; rest.len; characters++) {
        size_t length = rest.data[0] ? ow_utf8_get_sequence_length(rest) : 0;
        if (!length)
            return report_error(error, "must be text in UTF-8, with no NUL");
        /* A browser counts a line break as one character, and sends it as two. */
        bool crlf = rest.len > 1 && rest.data[0] == '\r' && rest.data[1] == '\n';
        rest = ow_str_skip(rest, length + crlf);
    }
    bool too_long = binding->max_length && characters > binding->max_length;
    if (too_long || characters < binding->min_length) {
        size_t limit = too_long ? binding->max_length : binding->min_length;
        ow_buf_printf(error, "must have at %s %zu character%s", too_long ? "most" : "least", limit,
                      limit == 1 ? "" : "s");
        return false;
    }
    *(const char **)destination = text.data;
    return true;
}

static bool store_bool(ow_str text, void *destination, ow_buf *error) {
    bool value = false;
    if (!ow_str_to_bool(text, &value))
        return report_error(error, "must be true or false");
    *(bool *)destination |= value; /* a checked box overrides its hidden field */
    return true;
}

bool ow_bind_text(const ow_binding *binding, ow_str text, void *destination, ow_buf *error) {
    int64_t integer = 0;
    switch (ow_binding_get_item_type(binding)) {
    case OW_BIND_TEXT:
        return store_text(binding, text, destination, error);
    case OW_BIND_BOOL:
        return store_bool(ow_bind_trim(text), destination, error);
    case OW_BIND_DOUBLE:
        return store_double(binding, ow_str_to_double(ow_bind_trim(text)), destination, error);
    case OW_BIND_JSON:
        return report_error(error, "must be sent in a JSON body");
    default:
        return ow_str_to_int(ow_bind_trim(text), &integer)
                   ? store_integer(binding, integer, destination, error)
                   : report_number_error(binding, error);
    }
}

bool ow_bind_json(const ow_binding *binding, ow_json *value, void *destination, ow_buf *error) {
    int64_t integer = 0;
    double real = NAN;
    switch (ow_binding_get_item_type(binding)) {
    case OW_BIND_TEXT:
        return ow_json_type_of(value) == OW_JSON_STRING
                   ? store_text(binding, ow_json_to_str(value), destination, error)
                   : report_error(error, "must be a string");
    case OW_BIND_BOOL:
        return ow_json_to_bool(value, destination) || report_error(error, "must be true or false");
    case OW_BIND_DOUBLE:
        return ow_json_to_double(value, &real) ? store_double(binding, real, destination, error)
                                               : report_number_error(binding, error);
    case OW_BIND_JSON:
        *(ow_json **)destination = value;
        return true;
    default:
        return ow_json_to_int(value, &integer) ? store_integer(binding, integer, destination, error)
                                               : report_number_error(binding, error);
    }
}
