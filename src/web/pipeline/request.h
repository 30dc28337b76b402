/* The web layer's request: an exchange, its action, and its pipeline state. */
#pragma once

#include "http/deadline.h"
#include "server/exchange.h"
#include "web/pipeline/pipeline.h"
#include "web/pipeline/property_list.h"
#include "web/routing/controller.h"

#include <outwait/response.h>

/* The streams of a coroutine action. Either may be NULL. */
typedef struct ow_request_streams {
    struct ow_stream_reader *reader;
    struct ow_stream_writer *writer;
} ow_request_streams;

struct ow_request {
    ow_exchange exchange;
    const ow_action *action;
    ow_str *params;
    /* Parsed on first use. */
    const ow_entries *query, *form, *cookies;
    ow_json *json;

    struct ow_bound_model *bound_model;
    ow_property *items;
    union { /* by the kind of action */
        struct ow_pair_manager *pair;
        struct ow_blocking_action *blocking;
        ow_request_streams *streams;
    };
    const ow_failure *failure;   /* the latest */
    const ow_failure *rejection; /* how to report the pending cancellation */
    struct ow_span *spans;       /* the latest, if the service has observers */
    ow_pipeline_state pipeline;
    uint8_t routing_status : 7; /* an ow_status: the routing error, if any */
    bool has_response : 1;      /* set by the current hook or action */
};

/* Whether this thread may change the request: its loop's, or its blocking action's. */
static inline bool ow_request_is_on_owner_thread(const ow_request *req) {
    return req->exchange.scope.loop == ow_current.loop;
}

/* The arena for this thread's allocations on behalf of `req`. */
static inline ow_arena *ow_request_get_arena(const ow_request *req) {
    return (ow_request_is_on_owner_thread(req) ? &req->exchange.scope : ow_current.scope)->arena;
}

/* The scope whose cleanups wait for the response to have been sent. */
static inline ow_scope *ow_request_get_owner_scope(ow_request *req) {
    return req->exchange.scope.loop ? &req->exchange.scope : req->exchange.active_scope;
}

/* Whether the Upgrade header names WebSocket. */
bool ow_request_is_websocket_upgrade(const ow_request *req);

/* The deadline from the caller's Outwait-Timeout header, or OW_NEVER. */
static inline ow_time ow_request_get_caller_deadline(const ow_request *req) {
    return ow_deadline_clamp(&req->exchange.request, req->exchange.arrived_at, OW_NEVER);
}

/* The earlier of `requested` and the caller's deadline. Expiry of the caller's deadline counts as a
 * disconnect, so it does not apply to requests that may write: unsafe methods and WebSockets. */
static inline ow_time ow_request_clamp_deadline(const ow_request *req, ow_time requested) {
    ow_time caller_deadline = ow_request_get_caller_deadline(req);
    bool applies = caller_deadline < requested && ow_method_is_safe(req->exchange.request.method) &&
                   !ow_request_is_websocket_upgrade(req);
    return applies ? caller_deadline : requested;
}

/* Sets the deadline of `req` and its thread pool jobs to `requested`, clamped as above. Call on the
 * request's loop. */
void ow_request_set_deadline(ow_request *req, ow_time requested);

/* Whether the program set the deadline, which a stream then keeps. */
static inline bool ow_request_has_own_timeout(const ow_request *req) {
    return req->action->has_timeout || req->pipeline.timeout_set;
}

/* Allocated on first use. NULL if out of memory. */
ow_request_streams *ow_request_get_streams(ow_request *req);

/* OW_OK if the running code may set the response. Code outside the active scope (after a failure or
 * ow_pair_finish) may not. Nor may code in a failed scope, whose results may be NULL. */
ow_status ow_request_check_can_respond(const ow_request *req);

/* As ow_fail_current_scope, for the whole request, whichever of its scopes is current. */
OW_COLD ow_status ow_request_fail(ow_request *req, ow_status status, const char *detail);
/* As ow_request_fail with OW_MISUSE, which it returns. */
OW_COLD OW_PRINTF(2, 3) ow_status ow_request_report_misuse(ow_request *req, const char *format,
                                                           ...);

/* Rejects the request with 400 for invalid input. From a thread pool job it fails that job. */
OW_COLD OW_PRINTF(3, 4) ow_status ow_request_reject_input(ow_request *req, ow_entries fields,
                                                          const char *format, ...);

/* Adds a header that is valid, and that is static or in the arena. False if out of memory. */
bool ow_request_add_header(ow_request *req, ow_str name, ow_str value);

/* As ow_request_add_header, unless the response already has a header called `name`. */
bool ow_request_add_default_header(ow_request *req, ow_str name, ow_str value);

/* The name of a redirect's Location header, which is removed if the response is replaced. */
extern const ow_str ow_redirect_header;

/* Sets the response with no checks, and keeps the headers that were added. */
void ow_request_replace_response(ow_request *req, int status, ow_str type, ow_str body);

/* Sets the response. The caller must have passed ow_request_check_can_respond. `body` and `type`
 * are static or in the request's arena; NULL `data` in either means that memory ran out. */
ow_status ow_request_set_response(ow_request *req, ow_str body, ow_str type,
                                  const ow_send_options *options);

/* The body's media type, in the case in which it was sent and with no parameters; or empty. */
ow_str ow_request_get_media_type(const ow_request *req);
bool ow_request_has_form(const ow_request *req);
bool ow_request_is_multipart(const ow_request *req);

/* As ow_all_form, but returns a pointer to the stored entries. */
const ow_entries *ow_request_get_form(ow_request *req);

/* A body on disk has a length and no bytes. */
static inline bool ow_request_is_spooled(const ow_request *req) {
    return !req->exchange.request.body.data && req->exchange.request.body.len;
}
