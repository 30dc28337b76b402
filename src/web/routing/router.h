/* Routes: a tree with one level for each segment of a path. It is built before the loops start,
 * and only read afterwards. */
#pragma once

#include "base/buf.h"

constexpr int OW_MAX_PARAMS = 16;

typedef struct ow_route_entry {
    struct ow_route_entry *next; /* at the same path */
    const char *pattern;
    const char *method; /* NULL for any */
    const char **param_names;
    size_t param_count;
    const struct ow_action *action;
} ow_route_entry;

/* A zeroed node is an empty tree. */
typedef struct ow_route_node {
    ow_str segment;
    struct ow_route_node **literals; /* sorted */
    size_t literal_count;
    struct ow_route_node *param, *catch_all;
    ow_route_entry *routes;
} ow_route_node;

/* Adds a route for the caller to fill in. On failure returns NULL and sets `*error` to a static
 * string; on a conflict, also sets `*conflicting_pattern`. */
ow_route_entry *ow_router_add(ow_route_node *root, ow_arena *arena, const char *pattern,
                              const char **error, const char **conflicting_pattern);

typedef struct ow_route_match {
    const char *method;
    ow_arena *arena;              /* for decoding */
    ow_buf *allowed_methods;      /* unless NULL, gets the methods that the path does have */
    ow_str values[OW_MAX_PARAMS]; /* the parameters, still encoded */
    bool out_of_memory;
} ow_route_match;

/* The most specific route for `match->method` and `path`, or NULL. */
const ow_route_entry *ow_router_find(const ow_route_node *root, ow_str path, ow_route_match *match);
