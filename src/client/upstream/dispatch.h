/* A dispatch: the attempts that get one request its response. For an upstream they follow its
 * balancer and its retry policy; a one-off URL has one. */
#pragma once

#include "client/attempt.h"

typedef struct ow_dispatch ow_dispatch;

/* One of these ends it, possibly before ow_dispatch_start returns. It may then be started again. */
typedef struct ow_dispatch_events {
    void (*on_response)(ow_dispatch *dispatch, ow_client_response *response);
    void (*on_failure)(ow_dispatch *dispatch, ow_status status, const char *reason);
} ow_dispatch_events;

struct ow_dispatch {
    /* Its owner sets these in a zeroed one. */
    const ow_dispatch_events *events;
    const ow_client_request *request;
    bool keeps_endpoint; /* it follows a redirect within the last endpoint's origin */
    bool is_hedge;       /* it avoids `attempt.endpoint_index`, and is never retried */

    /* Over all its attempts, and its earlier runs. */
    bool was_sent;       /* a server may have received the request */
    bool is_unconfirmed; /* and no response has ruled out its effect */

    /* Set by the step that takes it. Ends it with no event, and returns the latest complete
     * response or NULL. */
    ow_client_response *(*cancel)(ow_dispatch *dispatch, ow_status reason);
    struct ow_retry_state *retry; /* NULL until it needs a timer */
    ow_attempt attempt;           /* the latest */
};

void ow_dispatch_start(ow_dispatch *dispatch);
