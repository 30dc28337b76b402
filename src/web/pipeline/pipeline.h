/* The pipeline: the steps that every request passes through, from its filters to its response. */
#pragma once

#include "server/exchange.h"

#include <outwait/request.h>

typedef enum ow_pipeline_step : uint8_t {
    OW_STEP_RECEIVING, /* the transport has not started the request */
    OW_STEP_AUTHORIZE,
    OW_STEP_BIND,
    OW_STEP_BEFORE_ACTION,
    OW_STEP_ACTION,
    OW_STEP_WAITING, /* for a pair's operations or for the thread pool, with no task */
    OW_STEP_COMPLETE,
    OW_STEP_AFTER_ACTION,
    OW_STEP_ON_ERROR,
    OW_STEP_BEFORE_RESULT,
    OW_STEP_RESULT,
    OW_STEP_AFTER_RESULT,
    OW_STEP_DONE,
} ow_pipeline_step;

/* Zero is the initial state. The indices and depths count filters. */
typedef struct ow_pipeline_state {
    ow_pipeline_step step;
    uint8_t authorize_index;
    uint8_t action_hook_depth, result_hook_depth; /* filters whose after-hooks must still run */
    uint8_t error_hook_index, result_ready_index;
    bool result_started : 1; /* the result_before hooks must not run again */
    bool has_failed : 1;
    bool client_disconnected : 1; /* disconnected before the response was sent */
    bool has_task : 1;            /* the latest attempt to acquire a task succeeded */
    bool switching_scope : 1;     /* the scope's pending cancellation is not a failure */
    bool is_streaming : 1;        /* the current response is the stream that the action started */
    bool timeout_set : 1;
} ow_pipeline_state;

/* The kind of a request's own scope. */
extern const ow_scope_kind ow_request_scope_kind;

/* The service's `start` and `reject`. */
void ow_pipeline_start(ow_loop_callback *callback);
void ow_pipeline_reject(ow_exchange *exchange);

/* Called in OW_STEP_ACTION: releases the task until ow_pipeline_resume. */
void ow_pipeline_suspend(ow_request *req);

/* Called by an action that starts a stream: runs the steps that would follow its return, up to and
 * including sending the head. If a hook replaces the response, the action is cancelled. */
ow_status ow_pipeline_send_stream_head(ow_request *req);

/* Advances to OW_STEP_COMPLETE. The step is queued, never run synchronously. */
void ow_pipeline_resume(ow_request *req);

/* Cancels the request's work, and continues the pipeline from its current step in a new scope. */
void ow_pipeline_cancel_work(ow_request *req);

/* Runs `handler` and returns its outcome. After a failure the pipeline has already advanced, and
 * the caller must not touch `req`. */
ow_status ow_pipeline_call(ow_request *req, ow_status (*handler)(ow_request *req));
