/* Filters (middleware): hooks that run around actions.
 *
 * The order is authorize, model binding, action_before, the action, action_after, result_before,
 * body generation, result_ready, sending, result_after. Before-hooks run outermost first:
 * application, controller, route. The others run in reverse. Each hook runs as a task on the
 * request's event loop, so it may suspend.
 *
 * A hook may set a response, which replaces any earlier one. If authorize or a before-hook does,
 * the inner filters, the action and that filter's after-hook are skipped.
 *
 * On any failure, the request's work is cancelled and the remaining hooks run in a new scope:
 * action_after of each filter that was entered, then each on_error until a hook sets a response.
 * The result hooks also run for an error response, but no hook runs twice. Together they have until
 * the request's deadline, or 5 s if that is longer. After that the default error response is sent
 * and the remaining hooks are skipped. */
#ifndef OUTWAIT_FILTER_H
#define OUTWAIT_FILTER_H

#include <outwait/request.h>

typedef ow_status ow_hook(ow_request *req, void *state);

/* Any hook may be NULL. */
typedef struct ow_filter {
    ow_hook *authorize;
    ow_hook *action_before, *action_after;
    ow_hook *result_before, *result_after;
    ow_hook *on_error;
    ow_hook *result_ready; /* runs for every filter, whichever set the response */
    void *state;           /* passed to each hook; shared by all event loops */
} ow_filter;

/* Builds the `filters` option from pointers to filters. The filters are copied. */
#define ow_filters(...) ((const ow_filter *const[]){__VA_ARGS__, NULL})

/* A request's error. Every member except `detail` is safe to show to the client. */
typedef struct ow_failure {
    ow_status status;
    int code;            /* the corresponding HTTP status */
    const char *message; /* from ow_reject, or "" */
    ow_entries fields;   /* from model binding: each invalid field and its error message */
    const char *detail;  /* the text that is logged */
    bool handled;        /* a hook has since set a response */
} ow_failure;

/* Returns the request's latest failure before its response was sent, or NULL. */
OW_API const ow_failure *ow_request_failure(const ow_request *req);

/* The built-in error filter. It sends a browser the view "error" or a default page, and any other
 * client application/problem+json (RFC 9457).
 *     ow_use(app, &ow_handle_error); */
OW_API_DATA const ow_filter ow_handle_error;

/* The built-in compression filter. It gzips text of at least 1 KiB, including views, files and
 * streams, for clients that accept gzip.
 *     ow_use(app, &ow_gzip); */
OW_API_DATA const ow_filter ow_gzip;

/* Stores a pointer in the request under a case-insensitive name, so that a filter can pass data to
 * the action or to its later hooks. `value` must point to request memory or static storage. ow_item
 * returns NULL for a name that was never set. */
OW_API void ow_set_item(ow_request *req, const char *name, void *value);
OW_API void *ow_item(const ow_request *req, const char *name);

#endif
