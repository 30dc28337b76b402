/* Model binding: model.c checks declarations, bind.c finds each field's input, and bind_value.c
 * converts that input to the member. */
#pragma once

#include "base/buf.h"

#include <outwait/model.h>

typedef struct ow_bound_model {
    void *value;
    ow_entries errors; /* each invalid field's name and error message */
    bool provided[];   /* indexed by binding */
} ow_bound_model;

static inline const char *ow_binding_get_name(const ow_binding *binding) {
    return binding->name ? binding->name : binding->member;
}

static inline bool ow_binding_is_list(const ow_binding *binding) {
    return binding->type >= OW_BIND_TEXT_LIST;
}

/* Whether a field of this name in a form or query is for the binding. */
bool ow_binding_has_name(const ow_binding *binding, ow_str name);

/* The type of the member or, for a list, of its items. */
ow_bind_type ow_binding_get_item_type(const ow_binding *binding);

/* The bounds of a number's range, narrowed to what its member can hold. */
void ow_binding_get_range(const ow_binding *binding, long double *min, long double *max);

/* Stores one value at `destination`: text as a person typed it, or a JSON value that is not null.
 * On false, `error` holds the message. Text is pointed to, not copied. */
bool ow_bind_text(const ow_binding *binding, ow_str text, void *destination, ow_buf *error);
bool ow_bind_json(const ow_binding *binding, ow_json *value, void *destination, ow_buf *error);

/* `text` without the white space at either end, no-break spaces and line ends included. */
ow_str ow_bind_trim(ow_str text);

/* Called in `main`. Returns the declaration's error, allocated in the current scope; or NULL. */
const char *ow_model_validate(const ow_model *model);

/* The pipeline's step: binds the action's model, and rejects the request if a field is invalid. */
ow_status ow_bind_model(ow_request *req);
