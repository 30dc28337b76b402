/* An exchange: one request and its response, whatever protocol carries them.
 *
 * The transport opens it through the service, fills it, and starts it. From then on the service
 * must close the scope, and responds exactly once. If the client disconnects first, the exchange
 * continues or is cancelled without a transport. */
#pragma once

#include "async/loop.h"
#include "http/message.h"
#include "server/body_writer.h"
#include "server/peer.h"

typedef struct ow_response_header {
    struct ow_response_header *next;
    ow_entry entry;
} ow_response_header;

typedef struct ow_file_range {
    struct ow_open_file *file; /* lasts as long as the exchange's scope */
    uint64_t offset, length;
} ow_file_range;

/* All that it points to is static or in the exchange's arena. */
typedef struct ow_response {
    int status;
    bool needs_render;   /* the service has yet to render the body */
    ow_str content_type; /* empty for none */
    ow_str body;
    const ow_file_range *file;   /* unless NULL, replaces `body` */
    ow_body_source *source;      /* likewise: a streamed body */
    ow_response_header *headers; /* newest first, until it is sent */
} ow_response;

/* Of the body, in whichever form; or OW_UNKNOWN_LENGTH. */
static inline uint64_t ow_response_get_length(const ow_response *response) {
    if (response->source)
        return response->source->length;
    return response->file ? response->file->length : response->body.len;
}

typedef struct ow_exchange ow_exchange;

typedef struct ow_server_transport {
    /* Sends the response. References the scope if it needs the body after returning. Opens a writer
     * on a `source`, or aborts the source; may convert a `file` to a source (see
     * file_body_source.h). */
    void (*respond)(struct ow_server_transport *transport, ow_exchange *exchange);
} ow_server_transport;

struct ow_exchange {
    ow_scope scope;
    ow_scope *active_scope;         /* where its work runs: `scope`, or one within it */
    ow_server_transport *transport; /* NULL after the response or a disconnect */
    ow_loop_callback callback;      /* in an admission queue or the ready queue */
    ow_peer *peer; /* referenced by the transport, released by the service; NULL in the test kit */
    ow_time arrived_at, queued_at, deadline; /* it is queued once its body is complete */
    ow_message request;                      /* `target` is the path alone */
    ow_str query;
    ow_response response;
};

/* Consumes a request body in chunks, instead of the transport buffering it. It lives in the
 * exchange's arena. The exchange starts once the sink has the last chunk and is not paused.
 *
 * A *streaming* sink is read while the handler runs. The exchange starts as soon as its head is
 * parsed, and the sink begins paused: its first `resume` triggers "100 Continue". It enforces its
 * own timeout, sets no `error_status`, and stays open while a response is streamed. */
typedef struct ow_body_sink {
    /* `chunk` is valid during the call. False pauses input until `resume`, and the pause does not
     * count towards the read timeout. */
    bool (*on_data)(struct ow_body_sink *sink, ow_str chunk, bool last);
    /* Non-NULL makes the sink streaming. Called when the rest of the body will not arrive, with an
     * HTTP `status` and a static `reason`. It may only queue work. */
    void (*on_error)(struct ow_body_sink *sink, int status, const char *reason);
    /* Set in `expect_body`, in `on_data` or before `resume` to reject the request with this status
     * and static reason. */
    int error_status;
    const char *reason;

    /* Set by the transport. `resume` requires `transport`, which is NULL once the sink is detached.
     * `resume` may be called when not paused, but not from `on_data`, which it may call. */
    ow_server_transport *transport;
    void (*resume)(struct ow_body_sink *sink);
    int64_t read_timeout_ms; /* the maximum interval between chunks */
} ow_body_sink;

/* How to receive a request's body, as routing decides from its head. */
typedef struct ow_body_policy {
    size_t max_body;
    bool accepts_body;       /* false if the request will be rejected regardless of its body */
    bool bypasses_admission; /* true for a health check */
    ow_body_sink *sink;      /* NULL to have the body buffered in memory */
} ow_body_policy;

/* The nanoseconds for which a route's requests run on their loop, on average. It begins as 0. */
typedef _Atomic uint32_t ow_route_cost;

typedef struct ow_service {
    /* A zeroed exchange with an open scope under the loop's `root_scope`; or NULL. */
    ow_exchange *(*open)(const struct ow_service *service);
    /* Called when the head is parsed. Sets the deadline, but starts nothing. */
    ow_body_policy (*route)(const struct ow_service *service, ow_exchange *exchange);
    /* Called when the body is complete. `callback` is the exchange's `callback`. */
    void (*start)(ow_loop_callback *callback);
    /* After `route`, if the route accepts a body and the request has one. May change `policy`.
     * False for lack of memory. */
    bool (*expect_body)(ow_exchange *exchange, uint64_t length, ow_body_policy *policy);
    /* After `route`. NULL for a request that bypasses admission, such as a health check. */
    const ow_route_cost *(*get_cost)(const ow_exchange *exchange);
    /* Instead of `start`: responds with 503, and runs no user code. */
    void (*reject)(ow_exchange *exchange);
    /* Optional. Called when the transport has rejected the request instead of starting it, and is
     * about to close the scope. The head may be in any state from unread to routed. */
    void (*on_rejected)(const struct ow_service *service, ow_exchange *exchange, int status);
} ow_service;

/* Splits the target as it was sent into path and query. Returns 0, or the status with which to
 * reject it and a static `*reason`. */
int ow_exchange_split_target(ow_exchange *exchange, const char **reason);

/* Moves the deadline of an exchange that has started. */
static inline void ow_exchange_set_deadline(ow_exchange *exchange, ow_time deadline) {
    exchange->deadline = deadline;
    ow_scope_set_deadline(exchange->active_scope, deadline);
}

/* Sends the response, if there is still a transport. */
void ow_exchange_respond(ow_exchange *exchange);

/* Whether the request can be cancelled without leaving a partial write: its method is safe, or it
 * is a blocking action that this call removed from the thread pool's queue. On true, the caller
 * must cancel it. */
bool ow_exchange_try_cancel(ow_exchange *exchange);

/* The client disconnected. Cancels the request if ow_exchange_try_cancel allows; otherwise it runs
 * to completion. */
void ow_exchange_on_disconnect(ow_exchange *exchange);
