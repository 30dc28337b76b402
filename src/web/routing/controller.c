/* Declaring controllers, filters and routes. */
#include "web/routing/controller.h"

#include "web/binding/bind.h"
#include "web/pages/page.h"
#include "web/routing/service.h"

static bool can_declare(const ow_controller *controller, const char *caller) {
    return controller && ow_web_service_check_declaring(controller->web_service, caller);
}

void ow_use_in(ow_controller *controller, const ow_filter *filter) {
    if (!can_declare(controller, "ow_use"))
        return;
    if (!filter) {
        ow_config_add_error(controller->web_service->config, NULL, "ow_use needs a filter");
        return;
    }
    ow_filter_link **last = &controller->filters;
    while (*last)
        last = &(*last)->next;
    if ((*last = ow_alloc(1, sizeof **last)))
        (*last)->filter = *filter;
}

static void init_child_controller(ow_controller *controller, const ow_controller *parent,
                                  const ow_controller_options *options) {
    *controller = (ow_controller){.web_service = parent->web_service,
                                  .parent = parent,
                                  .prefix = parent->prefix,
                                  .timeout_ms = options->timeout_ms,
                                  .max_body = options->max_body,
                                  .state = options->state};
    for (const ow_filter *const *filter = options->filters; filter && *filter; filter++)
        ow_use_in(controller, *filter);
}

ow_controller *ow_controller_new_with(ow_controller *parent, const char *prefix,
                                      const ow_controller_options *options) {
    if (!can_declare(parent, "ow_controller_new"))
        return NULL;
    ow_str path = ow_str_or_empty(prefix);
    if (path.len && path.data[0] != '/') {
        ow_config_add_error(parent->web_service->config, NULL,
                            "controller \"%s\": a prefix must start with /", prefix);
        return NULL;
    }
    while (path.len && path.data[path.len - 1] == '/')
        path.len--;
    ow_controller *controller = ow_alloc(1, sizeof *controller);
    const char *full_prefix = ow_format("%s%.*s", parent->prefix, OW_STR_ARGS(path));
    if (!controller || !full_prefix)
        return NULL;
    init_child_controller(controller, parent, options ? options : &(ow_controller_options){0});
    controller->prefix = full_prefix;
    return controller;
}

/* A pattern with no path is left for the router to reject. */
static const char *prepend_prefix(const char *prefix, const char *pattern) {
    const char *path = strchr(pattern, '/');
    if (!path || !*prefix)
        return pattern;
    return ow_format("%.*s%s%s", (int)(path - pattern), pattern, prefix,
                     strcmp(path, "/") ? path : "");
}

static ow_route_entry *add_route(ow_web_service *web_service, const char *pattern,
                                 const char *error) {
    const char *conflicting_pattern = NULL;
    ow_route_entry *route = error ? NULL
                                  : ow_router_add(&web_service->routes, web_service->scope->arena,
                                                  pattern, &error, &conflicting_pattern);
    if (conflicting_pattern)
        ow_config_add_error(web_service->config, NULL, "route \"%s\": %s \"%s\"", pattern, error,
                            conflicting_pattern);
    else if (!route)
        ow_config_add_error(web_service->config, NULL, "route \"%s\": %s", pattern, error);
    return route;
}

/* `error` is the caller's own validation error, or NULL. */
static void add_action(ow_controller *controller, const char *pattern, ow_action action,
                       const ow_route_options *options, const char *error) {
    static const ow_route_options default_options;
    ow_web_service *web_service = controller->web_service;
    options = options ? options : &default_options;
    pattern = prepend_prefix(controller->prefix, pattern ? pattern : "");
    if (!error && options->model)
        error = ow_model_validate(options->model);
    if (!error && options->stream_body &&
        (options->model || options->blocking || !ow_action_is_coroutine(&action)))
        error = ".stream_body requires a coroutine action with no .model";
    ow_action *added = ow_alloc(1, sizeof *added);
    ow_route_entry *route = pattern && added ? add_route(web_service, pattern, error) : NULL;
    if (!route)
        return;
    *added = action;
    added->route = route;
    added->blocking = options->blocking;
    added->cross_site = options->cross_site;
    added->stream_body = options->stream_body;
    added->model = options->model;
    added->summary = options->summary ? ow_format("%s", options->summary) : NULL;
    init_child_controller(&added->options, controller,
                          &(ow_controller_options){options->timeout_ms, options->max_body,
                                                   options->state, options->filters});
    route->action = added;
    *web_service->last_action = added;
    web_service->last_action = &added->next;
}

void ow_route_with(ow_controller *controller, const char *pattern, ow_handler *handler,
                   const ow_route_options *options) {
    if (can_declare(controller, "ow_route"))
        add_action(controller, pattern, (ow_action){.handler = handler}, options,
                   handler ? NULL : "the handler is NULL");
}

static const char *validate_pair(ow_handler *start, ow_handler *completed, bool blocking) {
    if (!start || !completed)
        return start ? "the completed handler is NULL" : "the start handler is NULL";
    return blocking ? "a pair runs on the event loop, and cannot be .blocking" : NULL;
}

void ow_route_pair_with(ow_controller *controller, const char *pattern, ow_handler *start,
                        ow_handler *completed, const ow_route_options *options) {
    if (can_declare(controller, "ow_route_pair"))
        add_action(controller, pattern, (ow_action){.handler = start, .completed = completed},
                   options, validate_pair(start, completed, options && options->blocking));
}

void ow_route_page_with(ow_controller *controller, const char *path, const ow_page *page,
                        const ow_route_options *options) {
    if (!can_declare(controller, "ow_route_page"))
        return;
    ow_route_options page_options = options ? *options : (ow_route_options){0};
    const char *error = NULL;
    if (!page || !page->view || page_options.model || page_options.blocking)
        error = "a page needs a .view, takes its model from .form, and cannot be .blocking";
    else if (page->form)
        error = ow_model_validate(page->form);
    ow_action action = {.handler = ow_page_handle, .page = page};
    add_action(controller, ow_format("GET %s", path ? path : ""), action, &page_options, error);
    if (error || !page->postback)
        return;
    page_options.model = page->form;
    add_action(controller, ow_format("POST %s", path ? path : ""), action, &page_options, NULL);
}

/* Stores up to OW_MAX_FILTERS filters of `controller` and its ancestors, outermost first. Returns
 * the total count, which may be larger. */
static size_t collect_filters(const ow_controller *controller, ow_filter *filters) {
    size_t count = controller->parent ? collect_filters(controller->parent, filters) : 0;
    for (const ow_filter_link *link = controller->filters; link; link = link->next, count++)
        if (count < OW_MAX_FILTERS)
            filters[count] = link->filter;
    return count;
}

void ow_action_resolve(ow_action *action) {
    ow_controller *options = &action->options;
    for (const ow_controller *outer = options->parent; outer; outer = outer->parent) {
        /* the root's timeout is from the settings */
        action->has_timeout = options->timeout_ms != 0;
        options->timeout_ms = options->timeout_ms ? options->timeout_ms : outer->timeout_ms;
        options->max_body = options->max_body ? options->max_body : outer->max_body;
        options->state = options->state ? options->state : outer->state;
    }
    if (options->timeout_ms != OW_NO_TIMEOUT)
        options->timeout_ms = OW_MAX(options->timeout_ms, 0);

    const ow_views *views = &options->web_service->views;
    bool views_broken = views->declared && !views->compiled; /* already reported */
    if (action->page && !views_broken && !ow_views_contains(views, action->page->view))
        ow_config_add_error(options->web_service->config, NULL,
                            "route \"%s\": there is no view \"%s\"", action->route->pattern,
                            action->page->view);

    ow_filter collected[OW_MAX_FILTERS];
    size_t count = collect_filters(options, collected);
    ow_filter *filters = ow_alloc(count, sizeof *filters);
    if (count > OW_MAX_FILTERS) {
        ow_config_add_error(options->web_service->config, NULL,
                            "route \"%s\": it has more than %d filters",
                            action->route ? action->route->pattern : "/", OW_MAX_FILTERS);
    } else if (filters) {
        action->filters = memcpy(filters, collected, count * sizeof *filters);
        action->filter_count = (uint8_t)count;
    }
}
