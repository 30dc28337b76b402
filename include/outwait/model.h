/* Model binding: parses and validates request input into a C struct before the action runs.
 *
 *     typedef struct { const char *name; int age; bool member; } person;
 *     static const ow_model person_model = OW_MODEL(person,
 *         OW_BIND(person, name, .required = true, .max_length = 40),
 *         OW_BIND(person, age, .range = {0, 150}),
 *         OW_BIND(person, member));
 *
 * Define a model at file scope. A field's value comes from the route parameters, or else the body
 * (a form or a JSON object), or else the query string. Names are case-insensitive. Invalid input
 * gets a 400 that names each invalid field. */
#ifndef OUTWAIT_MODEL_H
#define OUTWAIT_MODEL_H

#include <outwait/request.h>

/* Member types for repeated keys and JSON arrays. */
typedef struct ow_text_list {
    const char *const *items;
    size_t count;
} ow_text_list;

typedef struct ow_int_list {
    const int64_t *items;
    size_t count;
} ow_int_list;

typedef struct ow_double_list {
    const double *items;
    size_t count;
} ow_double_list;

typedef enum ow_bind_type {
    OW_BIND_TEXT,
    OW_BIND_INT,  /* of the member's size */
    OW_BIND_UINT, /* of the member's size, up to INT64_MAX */
    OW_BIND_DOUBLE,
    OW_BIND_BOOL,
    OW_BIND_JSON, /* any value in a JSON body, not validated */
    OW_BIND_TEXT_LIST,
    OW_BIND_INT_LIST,
    OW_BIND_DOUBLE_LIST,
} ow_bind_type;

typedef enum ow_bind_source { OW_FROM_ANYWHERE, OW_FROM_BODY, OW_FROM_QUERY } ow_bind_source;

typedef struct ow_binding {
    /* Set by OW_BIND. */
    const char *member;
    ow_bind_type type;
    size_t offset, size;

    const char *name;              /* in the request; the member's name by default */
    ow_bind_source from;           /* a route parameter still takes precedence */
    bool required;                 /* must be present and not blank */
    const char *fallback;          /* the default, as form text; zero if unset */
    long double range[2];          /* inclusive bounds of a number; either may be infinite */
    size_t min_length, max_length; /* of a string, in Unicode code points */
    size_t max_items;              /* of a list */
    const char *help;              /* for the OpenAPI document */
} ow_binding;

typedef struct ow_model {
    const char *name;
    size_t size;
    const ow_binding *bindings;
    size_t count;
} ow_model;

/* Returns the struct bound for the request's route; NULL until binding has succeeded. Calling it on
 * a route with no model is API misuse. */
OW_API void *ow_model_of(ow_request *req);

/* Returns whether the request supplied a value for `member`, as opposed to zero or the fallback. */
OW_API bool ow_given(ow_request *req, const char *member);

#ifndef __cplusplus
/* clang-format off */
#define OW_MODEL(type, ...) {#type, sizeof(type), OW_ARRAY_(ow_binding, __VA_ARGS__)}

#define OW_BIND(type, member, ...)                                                                 \
    {#member, OW_BIND_TYPE_(((type *)0)->member), offsetof(type, member),                          \
     sizeof(((type *)0)->member), __VA_ARGS__}
/* clang-format on */

#define OW_BIND_TYPE_(x)                                                                           \
    _Generic((x),                                                                                  \
        const char *: OW_BIND_TEXT,                                                                \
        bool: OW_BIND_BOOL,                                                                        \
        double: OW_BIND_DOUBLE,                                                                    \
        short: OW_BIND_INT,                                                                        \
        int: OW_BIND_INT,                                                                          \
        long: OW_BIND_INT,                                                                         \
        long long: OW_BIND_INT,                                                                    \
        unsigned short: OW_BIND_UINT,                                                              \
        unsigned: OW_BIND_UINT,                                                                    \
        unsigned long: OW_BIND_UINT,                                                               \
        unsigned long long: OW_BIND_UINT,                                                          \
        ow_json *: OW_BIND_JSON,                                                                   \
        ow_text_list: OW_BIND_TEXT_LIST,                                                           \
        ow_int_list: OW_BIND_INT_LIST,                                                             \
        ow_double_list: OW_BIND_DOUBLE_LIST)
#endif

#endif
