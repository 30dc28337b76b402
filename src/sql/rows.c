/* Building rows, straight into JSON values. All the rows of a result share their keys. */
#include "format/json/json.h"
#include "format/json/number.h"
#include "format/json/tree.h"
#include "sql/internal.h"

enum { BATCH_ROWS = 1000, BATCH_BYTES = 256 * 1024, MAX_SOFT_LIMIT = 4 << 20, MAX_ARRAY_DEPTH = 6 };

size_t ow_sql_get_result_limit(const ow_sql_operation *operation) {
    return operation->source->result_limit;
}

void ow_sql_fail_too_large(ow_sql_operation *operation) {
    ow_sql_fail(operation, OW_REPLY_TOO_LARGE,
                "the result exceeds %zu bytes: read it with ow_sql_cursor, or raise "
                "database.%s.result_limit",
                operation->source->result_limit, operation->source->component.name);
}

/* Counts `size` bytes against `result_limit`, before they are allocated. False once the operation
 * fails. */
static bool count_result_bytes(ow_sql_operation *operation, size_t size) {
    operation->rows.size += size;
    if (operation->rows.size > operation->source->result_limit)
        ow_sql_fail_too_large(operation);
    return operation->status == OW_OK;
}

static void *check_allocation(ow_sql_operation *operation, void *memory) {
    if (!memory)
        ow_sql_fail(operation, OW_NO_MEMORY, "out of memory for the result rows");
    return memory;
}

static ow_json *new_text(ow_sql_operation *operation, ow_json_type type, ow_str text) {
    if (!count_result_bytes(operation, sizeof(ow_json) + text.len + 1))
        return NULL;
    return check_allocation(
        operation, ow_json_new_text(operation->rows.arena, type, text.len ? text : OW_STR("")));
}

void ow_sql_set_column_count(ow_sql_operation *operation, size_t count) {
    ow_sql_rows *rows = &operation->rows;
    if (operation->status != OW_OK)
        return;
    rows->column_count = count;
    rows->keys =
        check_allocation(operation, ow_sql_arena_new(&rows->arena, count * sizeof(ow_json *)));
    if (rows->keys)
        rows->row_array =
            check_allocation(operation, ow_json_new_container(rows->arena, OW_JSON_ARRAY, 1));
}

void ow_sql_set_column_name(ow_sql_operation *operation, size_t index, ow_str name) {
    ow_json *key = new_text(operation, OW_JSON_STRING, name);
    if (key)
        operation->rows.keys[index] = key;
}

void ow_sql_add_row(ow_sql_operation *operation) {
    ow_sql_rows *rows = &operation->rows;
    size_t slots = 2 * rows->column_count;
    if (!count_result_bytes(operation, sizeof(ow_json_container) + (slots + 2) * sizeof(ow_json *)))
        return;
    rows->last_row = ow_json_reserve_slot(rows->row_array)
                         ? ow_json_new_container(rows->arena, OW_JSON_OBJECT, slots)
                         : NULL;
    if (!check_allocation(operation, rows->last_row))
        return;
    rows->last_row->head.may_have_duplicate_keys = true; /* a join can give two columns one name */
    rows->row_array->slots[rows->row_array->head.size++] = &rows->last_row->head;
}

static void add_element(ow_sql_operation *operation, ow_json *value) {
    ow_json_container *array = operation->rows.arrays[operation->rows.array_depth - 1];
    if (count_result_bytes(operation, 2 * sizeof value) &&
        check_allocation(operation, ow_json_reserve_slot(array) ? array : NULL))
        array->slots[array->head.size++] = value;
}

static void add_cell(ow_sql_operation *operation, ow_json *value) {
    if (operation->status != OW_OK)
        return;
    if (operation->rows.array_depth) {
        add_element(operation, value);
        return;
    }
    ow_json_container *row = operation->rows.last_row;
    uint32_t at = row->head.size;
    row->slots[at] = operation->rows.keys[at / 2];
    row->slots[at + 1] = value;
    row->head.size += 2;
    if (row->head.size == row->capacity)
        ow_json_build_index(row);
}

void ow_sql_add_null(ow_sql_operation *operation) {
    add_cell(operation, NULL);
}

void ow_sql_add_bool(ow_sql_operation *operation, bool truth) {
    add_cell(operation, ow_json_bool(truth));
}

void ow_sql_add_text(ow_sql_operation *operation, ow_str text) {
    add_cell(operation, new_text(operation, OW_JSON_STRING, text));
}

void ow_sql_add_bytes(ow_sql_operation *operation, ow_str bytes) {
    ow_json *value = new_text(operation, OW_JSON_STRING, bytes);
    if (value)
        value->is_bytes = true;
    add_cell(operation, value);
}

void ow_sql_begin_array(ow_sql_operation *operation) {
    ow_sql_rows *rows = &operation->rows;
    if (rows->array_depth == MAX_ARRAY_DEPTH)
        ow_sql_fail(operation, OW_BAD_REPLY, "an array has more than %d dimensions",
                    MAX_ARRAY_DEPTH);
    if (!count_result_bytes(operation, sizeof(ow_json_container) + sizeof(ow_json *)))
        return;
    if (!rows->arrays)
        rows->arrays = check_allocation(
            operation, ow_arena_alloc(rows->arena, MAX_ARRAY_DEPTH * sizeof *rows->arrays));
    ow_json_container *array =
        check_allocation(operation, ow_json_new_container(rows->arena, OW_JSON_ARRAY, 1));
    add_cell(operation, (ow_json *)array);
    if (operation->status == OW_OK)
        rows->arrays[rows->array_depth++] = array;
}

void ow_sql_end_array(ow_sql_operation *operation) {
    operation->rows.array_depth -= operation->rows.array_depth > 0;
}

/* Estimates the size of `text` once parsed: "0," is two bytes, but needs a value and its slot. */
static size_t estimate_parsed_size(ow_str text) {
    enum { VALUE_SIZE = sizeof(ow_json) + sizeof(ow_json *) + 8 /* for its NUL and alignment */ };
    size_t size = VALUE_SIZE + text.len;
    bool quoted = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (c == '\\')
            i++;
        else if (c == '"')
            quoted = !quoted;
        else if (!quoted && (c == ',' || c == ':'))
            size += VALUE_SIZE;
        else if (!quoted && (c == '[' || c == '{'))
            size += sizeof(ow_json_container) + sizeof(ow_json *);
    }
    return size;
}

void ow_sql_add_json(ow_sql_operation *operation, ow_str text) {
    ow_json *value = NULL;
    ow_json_error error;
    if (!count_result_bytes(operation, estimate_parsed_size(text)))
        return;
    ow_status status = ow_json_read(operation->rows.arena, text, &value, &error);
    if (status == OW_NO_MEMORY)
        check_allocation(operation, NULL);
    add_cell(operation, status == OW_BAD_INPUT ? new_text(operation, OW_JSON_STRING, text) : value);
}

void ow_sql_add_number(ow_sql_operation *operation, ow_str digits) {
    ow_json_type type = ow_json_is_number(digits) ? OW_JSON_NUMBER : OW_JSON_STRING;
    add_cell(operation, new_text(operation, type, digits));
}

size_t ow_sql_get_row_count(const ow_sql_operation *operation) {
    return operation->rows.row_array ? operation->rows.row_array->head.size : 0;
}

size_t ow_sql_get_soft_limit(const ow_sql_operation *operation) {
    return OW_MIN(operation->source->result_limit / 16, MAX_SOFT_LIMIT);
}

bool ow_sql_is_batch_full(const ow_sql_operation *operation) {
    const ow_sql_rows *rows = &operation->rows;
    if (!operation->is_streaming || operation->status != OW_OK || !rows->last_row)
        return false;
    return ow_sql_get_row_count(operation) >= BATCH_ROWS ||
           rows->size >= OW_MIN(BATCH_BYTES, operation->source->result_limit / 2);
}
