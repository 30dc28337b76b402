/* Values to and from the server. All use the text format, except bound bytes; the server infers
 * each parameter's type from where it is used. */
#include "drivers/postgres/query.h"

#include <limits.h>
#include <time.h>

enum { MAX_PARAMETERS = 65535 };

/* Type OIDs from the server's catalog, which never change. */
enum : Oid {
    BOOL = 16,
    BYTEA = 17,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    OID = 26,
    JSON = 114,
    FLOAT4 = 700,
    FLOAT8 = 701,
    TIMESTAMP = 1114,
    TIMESTAMPTZ = 1184,
    JSONB = 3802,
};

static void fail_no_memory(ow_sql_operation *operation) {
    ow_sql_fail(operation, OW_NO_MEMORY, "%s", ow_status_message(OW_NO_MEMORY));
}

static ow_str format_value(ow_sql_operation *operation, ow_value value) {
    if (value.type == OW_VALUE_TEXT)
        return value.as.text;
    ow_buf digits = {0};
    ow_buf_add_value(&digits, value);
    ow_str text = ow_buf_finish(&digits, operation->arena);
    if (!text.data)
        fail_no_memory(operation);
    return text;
}

void ow_pg_bind(ow_pg_query *query) {
    ow_sql_operation *operation = query->operation;
    if (operation->value_count > MAX_PARAMETERS) {
        ow_sql_fail(operation, OW_MISUSE, "the statement has %zu values; the maximum is %d",
                    operation->value_count, MAX_PARAMETERS);
        return;
    }
    if (!operation->value_count)
        return;
    query->values =
        (const char **)ow_arena_alloc(operation->arena, operation->value_count * sizeof(char *));
    query->lengths = ow_arena_alloc(operation->arena, 2 * operation->value_count * sizeof(int));
    if (!query->values || !query->lengths) {
        fail_no_memory(operation);
        return;
    }
    query->formats = query->lengths + operation->value_count;
    for (size_t i = 0; i < operation->value_count; i++) {
        ow_str text = format_value(operation, operation->values[i].value);
        if (text.len > INT_MAX / 2)
            ow_sql_fail(operation, OW_BAD_INPUT,
                        "parameter $%zu exceeds the server's limit of 1 GiB", i + 1);
        query->values[i] = text.data;
        query->lengths[i] = (int)text.len;
        query->formats[i] = operation->values[i].is_bytes;
    }
}

static void add_bytes(ow_sql_operation *operation, const char *escaped) {
    size_t len = 0;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)escaped, &len);
    if (bytes)
        ow_sql_add_bytes(operation, (ow_str){(const char *)bytes, len});
    else
        fail_no_memory(operation);
    PQfreemem(bytes);
}

/* An offset with seconds, which local mean time has, is not valid in RFC 3339. */
static size_t convert_to_utc(char *text, size_t capacity, size_t offset_index) {
    int sign = text[offset_index] == '-' ? -1 : 1;
    struct tm time = {}, offset = {};
    if (!strptime(text, "%Y-%m-%dT%T", &time) || !strptime(text + offset_index + 1, "%T", &offset))
        return strlen(text);
    time.tm_sec -= sign * (offset.tm_hour * 3600 + offset.tm_min * 60 + offset.tm_sec);
    (void)timegm(&time);
    char seconds[sizeof "2024-05-06T07:08:09"];
    memcpy(text, seconds, strftime(seconds, sizeof seconds, "%04Y-%m-%dT%T", &time));
    return offset_index + (size_t)snprintf(text + offset_index, capacity - offset_index, "+00:00");
}

/* "2024-05-06 07:08:09.5+02" becomes "2024-05-06T07:08:09.5+02:00". RFC 3339 has no form for
 * infinity, BC or a year of five digits, so those stay as they are. */
[[gnu::noinline]] static void add_timestamp(ow_sql_operation *operation, ow_str text) {
    constexpr size_t DATE_LENGTH = sizeof "2024-05-06" - 1;
    char converted[sizeof "2024-05-06T07:08:09.123456+01:02:03"] = "";
    if (text.len <= DATE_LENGTH || text.len >= sizeof converted || text.data[4] != '-' ||
        text.data[DATE_LENGTH] != ' ' || !ow_is_digit(text.data[text.len - 1])) {
        ow_sql_add_text(operation, text);
        return;
    }
    memcpy(converted, text.data, text.len);
    converted[DATE_LENGTH] = 'T';
    size_t offset_index = DATE_LENGTH + strcspn(converted + DATE_LENGTH, "+-");
    size_t length = text.len, offset_length = length - offset_index;
    if (offset_length == sizeof "+01" - 1)
        length += (size_t)snprintf(converted + length, sizeof converted - length, ":00");
    else if (offset_length > sizeof "+01:02" - 1)
        length = convert_to_utc(converted, sizeof converted, offset_index);
    ow_sql_add_text(operation, (ow_str){converted, length});
}

/* A NUL follows `text`. */
static void add_scalar(ow_sql_operation *operation, Oid type, ow_str text) {
    switch (type) {
    case BOOL:
        ow_sql_add_bool(operation, text.data[0] == 't');
        break;
    case INT2:
    case INT4:
    case INT8:
    case OID:
    case FLOAT4:
    case FLOAT8:
        ow_sql_add_number(operation, text);
        break;
    case JSON:
    case JSONB:
        ow_sql_add_json(operation, text);
        break;
    case BYTEA:
        add_bytes(operation, text.data);
        break;
    case TIMESTAMP:
    case TIMESTAMPTZ:
        add_timestamp(operation, text);
        break;
    default:
        ow_sql_add_text(operation, text);
    }
}

/* Adds the element that `next` starts, and returns its end. */
static const char *add_element(ow_sql_operation *operation, Oid type, const char *next,
                               ow_buf *element) {
    bool is_quoted = *next == '"';
    element->len = 0;
    for (next += is_quoted; *next && (is_quoted ? *next != '"' : *next != ',' && *next != '}');
         next++) {
        next += *next == '\\' && next[1];
        ow_buf_add_char(element, *next);
    }
    ow_buf_add_char(element, '\0');
    if (element->failed)
        fail_no_memory(operation);
    else if (!is_quoted && strcmp(element->data, "NULL") == 0)
        ow_sql_add_null(operation);
    else
        add_scalar(operation, type, (ow_str){element->data, element->len - 1});
    return next + (is_quoted && *next);
}

/* Reads {{1,NULL},{"a \"b\"",c}}. Bounds that precede it, as in [0:1]={1,2}, are dropped. */
[[gnu::noinline]] static void add_array(ow_sql_operation *operation, Oid element_type,
                                        const char *text) {
    ow_buf element = {};
    for (const char *next = strchrnul(text, '{'); *next && operation->status == OW_OK;) {
        if (*next == '{')
            ow_sql_begin_array(operation);
        else if (*next == '}')
            ow_sql_end_array(operation);
        next = ow_is_one_of(*next, "{},") ? next + 1
                                          : add_element(operation, element_type, next, &element);
    }
    ow_buf_free(&element);
}

static void add_cell(const ow_pg_query *query, const PGresult *result, int row, int column) {
    ow_str text = {PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};
    if (!text.len && PQgetisnull(result, row, column)) {
        ow_sql_add_null(query->operation);
        return;
    }
    Oid type = PQftype(result, column);
    bool may_be_array = text.data[0] == '{' || text.data[0] == '[';
    Oid element_type = may_be_array ? ow_pg_catalog_get_element_type(query->catalog, type) : 0;
    if (element_type)
        add_array(query->operation, element_type, text.data);
    else
        add_scalar(query->operation, type, text);
}

OW_FLATTEN void ow_pg_add_rows(const ow_pg_query *query, const PGresult *result) {
    ow_sql_operation *operation = query->operation;
    int rows = PQntuples(result), columns = PQnfields(result);
    if (rows && !ow_sql_has_columns(operation)) {
        ow_sql_set_column_count(operation, (size_t)columns);
        for (int column = 0; column < columns; column++)
            ow_sql_set_column_name(operation, (size_t)column, ow_str_of(PQfname(result, column)));
    }
    for (int row = 0; row < rows && operation->status == OW_OK; row++) {
        ow_sql_add_row(operation);
        for (int column = 0; column < columns; column++)
            add_cell(query, result, row, column);
    }
}
