/* JSON values, which preserve every digit of every number.
 *
 * NULL represents JSON null and is the result of a failed lookup, so lookups can be chained. A
 * value is owned by the scope that created it, and is copied when inserted into a container of
 * another scope. Only the owning scope or a nested one may modify it. Any thread may read a value
 * that is not being modified. An allocation failure or API misuse fails the current scope (see
 * scope.h). */
#ifndef OUTWAIT_JSON_H
#define OUTWAIT_JSON_H

#include <outwait/status.h>

/* The maximum nesting depth of arrays and objects, when parsing and when serializing. */
#define OW_JSON_MAX_DEPTH 512

typedef struct ow_json ow_json;

typedef enum ow_json_type {
    OW_JSON_NULL,
    OW_JSON_BOOL,
    OW_JSON_NUMBER,
    OW_JSON_STRING,
    OW_JSON_ARRAY,
    OW_JSON_OBJECT,
} ow_json_type;

/* Parses `text`, skipping any byte-order mark. On OW_BAD_INPUT, `*value` is NULL and ow_error
 * returns the reason; the scope does not fail. */
OW_API [[nodiscard]] ow_status ow_json_parse(ow_str text, ow_json **value);

/* Serializes `value` compactly. Invalid UTF-8 becomes U+FFFD. A cyclic or too deeply nested value
 * is API misuse. On failure, the result's `data` is NULL. */
OW_API ow_str ow_json_write(const ow_json *value);

/* Constructors. `text` is copied. A NULL string, an infinity or a NaN becomes null. */
OW_API ow_json *ow_json_object(void);
OW_API ow_json *ow_json_array(void);
OW_API ow_json *ow_json_string(const char *text);
OW_API ow_json *ow_json_str(ow_str text);
OW_API ow_json *ow_json_bool(bool truth);
OW_API ow_json *ow_json_int(int64_t number);
OW_API ow_json *ow_json_double(double number);

/* Creates a number of any size or precision from its JSON text. Invalid `digits` fails the scope
 * with OW_BAD_INPUT. */
OW_API ow_json *ow_json_number(const char *digits);

/* Sets a member, replacing any with the same key. `key` is copied. Returns `object`, or NULL. */
OW_API ow_json *ow_json_set(ow_json *object, const char *key, ow_json *value);

/* Appends an element. Returns `array`, or NULL. */
OW_API ow_json *ow_json_push(ow_json *array, ow_json *value);

/* Returns the type of `value`. */
OW_API ow_json_type ow_json_type_of(const ow_json *value);

/* Returns the number of elements or members; 0 for other types. */
OW_API size_t ow_json_count(const ow_json *value);

/* Returns the member named `key`. For duplicate keys it returns the last, as JavaScript does. */
OW_API ow_json *ow_json_get(const ow_json *object, const char *key);

/* Return the element or member at `index`, and that member's key. Members keep their order. */
OW_API ow_json *ow_json_at(const ow_json *container, size_t index);
OW_API ow_str ow_json_key_at(const ow_json *object, size_t index);

/* Returns a string as a C string; NULL for other types, and for a string that contains U+0000. */
OW_API const char *ow_json_to_string(const ow_json *value);

/* Returns a string's bytes or a number's original digits; `data` is NULL for other types. */
OW_API ow_str ow_json_to_str(const ow_json *value);

/* These return false and leave `*out` unchanged, unless `value` has that type and is in range. An
 * integer is never rounded: 3.0 and 3e2 are integers, and 3.5 is not. */
OW_API [[nodiscard]] bool ow_json_to_int(const ow_json *value, int64_t *out);
OW_API [[nodiscard]] bool ow_json_to_double(const ow_json *value, double *out);
OW_API [[nodiscard]] bool ow_json_to_bool(const ow_json *value, bool *out);

#endif
