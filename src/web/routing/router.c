/* Adding and finding routes. A literal is compared after decoding, so `%2F` is never a separator.
 */
#include "web/routing/router.h"

#include "format/form/urlencoded.h"
#include "http/message.h"

#include <llhttp.h>

static const char no_memory_error[] = "out of memory";

static int compare_segments(ow_str a, ow_str b) {
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return memcmp(a.data, b.data, a.len);
}

/* The child for `segment`, or NULL; `*index` receives its index or insertion point. */
static ow_route_node *find_literal(const ow_route_node *node, ow_str segment, size_t *index) {
    size_t low = 0, high = node->literal_count;
    while (low < high) {
        *index = low + (high - low) / 2;
        int order = compare_segments(segment, node->literals[*index]->segment);
        if (order == 0)
            return node->literals[*index];
        if (order < 0)
            high = *index;
        else
            low = *index + 1;
    }
    *index = low;
    return NULL;
}

static ow_route_node *add_literal(ow_route_node *node, ow_arena *arena, ow_str text) {
    ow_str segment = ow_percent_decode(arena, text, false);
    size_t index = 0, count = node->literal_count;
    ow_route_node *child = segment.data ? find_literal(node, segment, &index) : NULL;
    if (child || !segment.data || !(child = ow_arena_alloc_aligned(arena, sizeof *child)))
        return child;

    const size_t size = sizeof(ow_route_node *);
    if ((count & (count - 1)) == 0) { /* full: the capacity is a power of two */
        ow_route_node **literals = ow_arena_alloc(arena, OW_MAX(2 * count, 1) * size);
        if (!literals)
            return NULL;
        node->literals = count ? memcpy(literals, node->literals, count * size) : literals;
    }
    memmove(&node->literals[index + 1], &node->literals[index], (count - index) * size);
    child->segment = segment;
    node->literals[index] = child;
    node->literal_count++;
    return child;
}

static const char *add_param(ow_route_entry *route, ow_arena *arena, ow_str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!ow_is_alnum(name.data[i]) && name.data[i] != '_')
            name.len = 0;
    if (!name.len)
        return "a parameter name must consist of letters, digits and _";
    for (size_t i = 0; i < route->param_count; i++)
        if (ow_str_equal(ow_str_of(route->param_names[i]), name))
            return "two parameters have the same name";
    if (route->param_count == OW_MAX_PARAMS)
        return "a route has at most 16 parameters";
    const char *copy = route->param_names[route->param_count++] = ow_arena_copy(arena, name);
    return copy ? NULL : no_memory_error;
}

/* Moves `*node` down by one segment of a pattern. Returns the error message, or NULL. */
static const char *add_segment(ow_route_node **node, ow_route_entry *route, ow_arena *arena,
                               ow_str segment, bool last) {
    if (segment.len < 2 || segment.data[0] != '{' || segment.data[segment.len - 1] != '}') {
        if (memchr(segment.data, '{', segment.len) || memchr(segment.data, '}', segment.len))
            return "a {parameter} must be a whole segment";
        *node = add_literal(*node, arena, segment);
        return *node ? NULL : no_memory_error;
    }
    ow_str name = {segment.data + 1, segment.len - 2};
    bool is_catch_all = name.len > 3 && memcmp(name.data + name.len - 3, "...", 3) == 0;
    if (is_catch_all && !last)
        return "a {parameter...} must come last";
    name.len -= is_catch_all ? 3 : 0;
    ow_route_node **child = is_catch_all ? &(*node)->catch_all : &(*node)->param;
    if (!*child)
        *child = ow_arena_alloc_aligned(arena, sizeof **child);
    *node = *child;
    return *node ? add_param(route, arena, name) : no_memory_error;
}

/* The static name of a method that a request can have, or NULL. */
static const char *find_known_method(ow_str name) {
#define NAME(number, symbol, text) #text,
    static const char *const methods[] = {HTTP_METHOD_MAP(NAME)};
#undef NAME
    for (size_t i = 0; i < OW_ARRAY_SIZE(methods); i++)
        if (ow_str_equal(name, ow_str_of(methods[i])))
            return methods[i];
    return NULL;
}

static const char *read_pattern(ow_route_node **node, ow_route_entry *route, ow_arena *arena) {
    ow_str path = ow_str_trim(ow_str_of(route->pattern));
    if (path.len && path.data[0] != '/') {
        route->method = find_known_method(ow_str_cut(&path, ' '));
        path = ow_str_trim(path);
        if (!route->method)
            return "the pattern must start with an uppercase method, such as GET, or with /";
    }
    if (!path.len || path.data[0] != '/' || strpbrk(path.data, "?#") || ow_has_dot_segment(path))
        return "the path must start with /, and have no query and no . or .. segment";
    const char *error = NULL;
    for (path = ow_str_skip(path, 1); path.data && !error;) {
        ow_str segment = ow_str_cut(&path, '/');
        error = add_segment(node, route, arena, segment, !path.data);
    }
    return error;
}

ow_route_entry *ow_router_add(ow_route_node *root, ow_arena *arena, const char *pattern,
                              const char **error, const char **conflicting_pattern) {
    *error = no_memory_error;
    ow_route_entry *route = ow_arena_alloc_aligned(arena, sizeof *route);
    if (!route || !(route->pattern = ow_arena_copy(arena, ow_str_of(pattern))) ||
        !(route->param_names = ow_arena_alloc(arena, OW_MAX_PARAMS * sizeof(char *))))
        return NULL;
    ow_route_node *node = root;
    if ((*error = read_pattern(&node, route, arena)))
        return NULL;

    ow_route_entry **link = &node->routes;
    for (; *link; link = &(*link)->next) {
        if ((*link)->method == route->method) {
            *error = "it matches the same requests as";
            *conflicting_pattern = (*link)->pattern;
            return NULL;
        }
    }
    return *link = route;
}

static void add_allowed_method(ow_buf *allowed_methods, ow_str method) {
    ow_str listed = ow_buf_as_str(allowed_methods);
    for (ow_str other; ow_header_take_element(&listed, &other);)
        if (ow_str_equal(other, method))
            return;
    ow_buf_printf(allowed_methods, "%s%s", allowed_methods->len ? ", " : "", method.data);
}

static const ow_route_entry *find_method(const ow_route_node *node, const ow_route_match *match) {
    const ow_route_entry *any = NULL, *get = NULL;
    for (const ow_route_entry *route = node->routes; route; route = route->next) {
        if (!route->method) {
            any = route;
            continue;
        }
        if (!strcmp(route->method, match->method))
            return route;
        get = strcmp(route->method, "GET") == 0 ? route : get;
        if (match->allowed_methods)
            add_allowed_method(match->allowed_methods, ow_str_of(route->method));
    }
    if (get && match->allowed_methods)
        add_allowed_method(match->allowed_methods, OW_STR("HEAD"));
    return get && !strcmp(match->method, "HEAD") ? get : any;
}

/* `path` is what follows a slash; `data` is NULL when there was none. */
static const ow_route_entry *find_route(const ow_route_node *node, ow_str path, size_t param_count,
                                        ow_route_match *match) {
    if (!path.data)
        return find_method(node, match);
    ow_str rest = path, segment = ow_str_cut(&rest, '/'), decoded = segment;
    if (node->literal_count && memchr(segment.data, '%', segment.len))
        decoded = ow_percent_decode(match->arena, segment, false);
    if (!decoded.data) {
        match->out_of_memory = true;
        return NULL;
    }

    size_t index = 0;
    const ow_route_node *literal = find_literal(node, decoded, &index);
    const ow_route_entry *route = literal ? find_route(literal, rest, param_count, match) : NULL;
    if (!route && node->param && segment.len) {
        match->values[param_count] = segment;
        route = find_route(node->param, rest, param_count + 1, match);
    }
    if (!route && node->catch_all) {
        match->values[param_count] = path;
        route = find_method(node->catch_all, match);
    }
    return route;
}

const ow_route_entry *ow_router_find(const ow_route_node *root, ow_str path,
                                     ow_route_match *match) {
    match->out_of_memory = false;
    return path.data[0] == '/' ? find_route(root, ow_str_skip(path, 1), 0, match) : NULL;
}
