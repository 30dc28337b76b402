/* Request observers: the single extension point for metrics, traces and access logs. With no
 * observer, nothing is recorded. */
#pragma once

#include "async/future.h"

#include <outwait/request.h>

struct ow_web_service;

enum { OW_MAX_SPANS = 64 };

/* A settled operation of a request. It lives as long as the request's arena. */
typedef struct ow_span {
    struct ow_span *previous; /* the span that settled before it */
    const ow_future *future;  /* NULL if the future is not retained; then `label` is set */
    ow_time start, end;
    uint32_t count; /* in the latest span: all settled; OW_MAX_SPANS are kept */
    uint8_t status; /* an ow_status */
    char label[];
} ow_span;

/* Names the operation, with no secret in it. */
void ow_span_describe(const ow_span *span, ow_buf *label);

typedef struct ow_request_observer {
    struct ow_request_observer *next;
    /* Optional. The request's head has been received and routed, but nothing has started. */
    void (*on_routed)(struct ow_request_observer *observer, ow_request *req);
    /* Called as each operation settles, in a trace whose `recorder` is this observer. */
    void (*on_settled)(struct ow_request_observer *observer, const ow_future *future);
    /* Called on the request's loop, outside any task, after the response and the last hook. Pending
     * operations have been cancelled, and so are in `req->spans`. A request that its transport
     * rejected is still at OW_STEP_RECEIVING, and may have an empty method and path. */
    void (*on_finished)(struct ow_request_observer *observer, const ow_request *req, ow_time now);
} ow_request_observer;

/* Before the loops run. */
void ow_web_service_add_observer(struct ow_web_service *web_service, ow_request_observer *observer);

/* The loop's `on_settled`, for a web service that has observers. */
void ow_observers_notify_settled(const ow_future *future);

/* Called by the web service and the pipeline. */
void ow_observers_notify_routed(ow_request *req);
void ow_observers_notify_finished(const ow_request *req);
