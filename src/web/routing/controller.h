/* Controllers and their actions. They are declared before the loops run, and only read after. */
#pragma once

#include "server/exchange.h"
#include "web/pipeline/log_limiter.h"

#include <outwait/route.h>

constexpr int OW_MAX_FILTERS = 64;

typedef struct ow_filter_link {
    struct ow_filter_link *next;
    ow_filter filter;
} ow_filter_link;

struct ow_controller {
    struct ow_web_service *web_service;
    const ow_controller *parent;
    const char *prefix; /* including the parents', with no trailing slash */
    int64_t timeout_ms;
    size_t max_body;
    void *state;
    ow_filter_link *filters;
};

/* What a route does. */
typedef struct ow_action {
    struct ow_action *next;             /* in declaration order */
    size_t index;                       /* in that order */
    const struct ow_route_entry *route; /* NULL for the action of requests that match none */
    ow_controller options; /* as declared; after ow_action_resolve, with inherited values */
    ow_handler *handler;
    ow_handler *completed; /* a pair's completed handler */
    bool blocking, cross_site, stream_body;
    bool has_timeout;        /* from the route or a controller, and not from the settings */
    bool bypasses_admission; /* skips the admission queue, and is never shed */
    ow_route_cost cost;      /* loops write only this and `warning_limiter` */
    ow_log_limiter warning_limiter;
    const struct ow_page *page;
    const ow_model *model;
    const char *summary;
    const struct ow_file_root *files; /* of ow_static's routes */
    const ow_filter *filters;         /* outermost first */
    uint8_t filter_count;
} ow_action;

static inline bool ow_action_is_coroutine(const ow_action *action) {
    return !action->completed && !action->blocking && !action->page;
}

/* Resolves the options and filters that `action` inherits, once everything has been declared. */
void ow_action_resolve(ow_action *action);
