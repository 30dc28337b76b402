/* Typed values by case-insensitive name: a request's items, and a pair's parameters.
 *
 * ow_property_set only prepends, so another thread may read from an older head. */
#pragma once

#include "base/memory/arena.h"

typedef enum ow_property_type : uint8_t {
    OW_PROPERTY_INT,
    OW_PROPERTY_DOUBLE,
    OW_PROPERTY_TEXT,
    OW_PROPERTY_JSON,
    OW_PROPERTY_DATA,
    OW_PROPERTY_FUTURE,
} ow_property_type;

typedef union ow_property_value {
    int64_t integer;
    double real;
    void *pointer;
} ow_property_value;

typedef struct ow_property {
    const struct ow_property *next;
    ow_property_value value;
    ow_property_type type;
    char name[];
} ow_property;

/* False if out of memory. */
bool ow_property_set(ow_property **list, ow_arena *arena, const char *name, ow_property_type type,
                     ow_property_value value);

/* The most recently set property called `name`, or NULL. */
const ow_property *ow_property_find(const ow_property *list, const char *name);
