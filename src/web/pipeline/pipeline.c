/* The pipeline, as a state machine. All its state is in the request, so a task runs as many steps
 * as it can, and is released when the action has to wait.
 *
 * Every failure is a cancellation of the active scope. Since cancellation is permanent, the
 * remaining steps run in a recovery scope: a new scope with the same arena. A task of the old scope
 * may still be inside user code; on return it finds its scope cancelled, and runs no further step.
 * So each step advances the state before it calls user code. */
#include "web/pipeline/pipeline.h"

#include "async/task.h"
#include "async/writes.h"
#include "server/admission.h"
#include "web/actions/blocking_action.h"
#include "web/actions/pair.h"
#include "web/binding/bind.h"
#include "web/pages/views.h"
#include "web/pipeline/failure.h"
#include "web/pipeline/observer.h"
#include "web/pipeline/request.h"
#include "web/routing/service.h"
#include "web/security/csrf.h"
#include "web/streams/writer.h"

/* After a failure the hooks get at least RECOVERY_TIMEOUT_MS; during shutdown, at most
 * SHUTDOWN_HOOK_TIMEOUT_MS. */
enum { RECOVERY_TIMEOUT_MS = 5000, SHUTDOWN_HOOK_TIMEOUT_MS = 50 };

/* `scope` is shielded from its parent's cancellation, so `shutdown_listener` detects shutdown. */
typedef struct {
    ow_scope scope;
    ow_scope shutdown_listener; /* empty, and a child of the loop's root scope */
} recovery_scope;

static ow_status set_step(ow_request *req, ow_pipeline_step step) {
    req->pipeline.step = (uint8_t)step;
    return OW_OK;
}

ow_status ow_pipeline_call(ow_request *req, ow_status (*handler)(ow_request *req)) {
    const ow_scope *scope = ow_current.scope;
    ow_status handler_status = handler(req);
    return ow_scope_get_outcome(scope, handler_status);
}

/* Afterwards `req->has_response` is true if `hook` set a response. */
static ow_status call_hook(ow_request *req, ow_hook *hook, const ow_filter *filter) {
    const ow_scope *scope = ow_current.scope;
    req->has_response = false;
    ow_status handler_status = hook ? hook(req, filter->state) : OW_OK;
    OW_TRY(ow_scope_get_outcome(scope, handler_status));
    if (req->has_response)
        ow_failure_mark_handled(req);
    return OW_OK;
}

/* Whether the current response reports success. A stream reports success only by its end. */
static bool is_success_response(const ow_request *req) {
    return req->exchange.response.status < 400 && !req->pipeline.is_streaming;
}

static ow_status run_authorize_hooks(ow_request *req) {
    OW_TRY(ow_csrf_check(req));
    while (req->pipeline.authorize_index < req->action->filter_count) {
        const ow_filter *filter = &req->action->filters[req->pipeline.authorize_index++];
        OW_TRY(call_hook(req, filter->authorize, filter));
        if (req->has_response)
            return set_step(req, OW_STEP_BEFORE_RESULT);
    }
    return set_step(req, OW_STEP_BIND);
}

static ow_status bind_model(ow_request *req) {
    if (req->action->model)
        OW_TRY(ow_pipeline_call(req, ow_bind_model));
    return set_step(req, OW_STEP_BEFORE_ACTION);
}

static ow_status run_before_action_hooks(ow_request *req) {
    for (; req->pipeline.action_hook_depth < req->action->filter_count;
         req->pipeline.action_hook_depth++) {
        const ow_filter *filter = &req->action->filters[req->pipeline.action_hook_depth];
        OW_TRY(call_hook(req, filter->action_before, filter));
        if (req->has_response)
            return set_step(req, OW_STEP_AFTER_ACTION);
    }
    return set_step(req, OW_STEP_ACTION);
}

/* The response has been sent, and the remaining hooks need a deadline again. */
static ow_status finish_stream(ow_request *req, ow_status handler_status) {
    OW_TRY(ow_stream_writer_finish(req, ow_complete_writes(handler_status)));
    ow_time min_deadline = ow_time_after(ow_clock_read(), RECOVERY_TIMEOUT_MS);
    ow_exchange_set_deadline(&req->exchange, OW_MAX(req->exchange.deadline, min_deadline));
    return OW_OK;
}

static ow_status run_action(ow_request *req) {
    if (req->action->completed)
        return ow_pair_start(req);
    if (req->action->blocking)
        return ow_blocking_action_start(req);
    ow_status handler_status = ow_pipeline_call(req, req->action->handler);
    if (req->pipeline.step != OW_STEP_ACTION && !ow_current.scope->cancelled)
        return finish_stream(req, handler_status);
    OW_TRY(handler_status);
    return set_step(req, OW_STEP_AFTER_ACTION);
}

static ow_status complete_action(ow_request *req) {
    OW_TRY(req->action->completed ? ow_pair_complete(req) : ow_blocking_action_complete(req));
    return set_step(req, OW_STEP_AFTER_ACTION);
}

static ow_status run_after_action_hooks(ow_request *req) {
    while (req->pipeline.action_hook_depth) {
        const ow_filter *filter = &req->action->filters[--req->pipeline.action_hook_depth];
        OW_TRY(call_hook(req, filter->action_after, filter));
    }
    /* Lets the result hooks see a failed write. They may still commit a transaction. */
    if (req->action->filter_count && is_success_response(req))
        OW_TRY(ow_await_writes());
    return set_step(req, OW_STEP_ON_ERROR);
}

static ow_status run_error_hooks(ow_request *req) {
    size_t count = req->action->filter_count;
    while (ow_failure_is_unhandled(req) && req->pipeline.error_hook_index < count) {
        const ow_filter *filter = &req->action->filters[count - ++req->pipeline.error_hook_index];
        OW_TRY(call_hook(req, filter->on_error, filter));
    }
    return set_step(req, req->pipeline.result_started ? OW_STEP_RESULT : OW_STEP_BEFORE_RESULT);
}

static ow_status run_before_result_hooks(ow_request *req) {
    req->pipeline.result_started = true;
    for (; req->pipeline.result_hook_depth < req->action->filter_count;
         req->pipeline.result_hook_depth++) {
        const ow_filter *filter = &req->action->filters[req->pipeline.result_hook_depth];
        OW_TRY(call_hook(req, filter->result_before, filter));
        if (req->has_response)
            break;
    }
    return set_step(req, OW_STEP_RESULT);
}

static ow_status send_result(ow_request *req) {
    set_step(req, OW_STEP_AFTER_RESULT);
    req->pipeline.client_disconnected = !req->exchange.transport;
    if (req->pipeline.has_failed)
        ow_failure_add_headers(req);
    if (req->action->options.web_service->sends_request_id)
        ow_request_add_id_header(req);
    ow_exchange_respond(&req->exchange);
    return OW_OK;
}

static ow_status execute_result(ow_request *req) {
    for (size_t count = req->action->filter_count;;) {
        if (req->exchange.response.needs_render)
            OW_TRY(ow_pipeline_call(req, ow_view_render));
        if (req->pipeline.result_ready_index == count)
            break;
        const ow_filter *filter = &req->action->filters[count - ++req->pipeline.result_ready_index];
        OW_TRY(call_hook(req, filter->result_ready, filter));
    }
    if (is_success_response(req))
        OW_TRY(ow_complete_writes(OW_OK));
    return send_result(req);
}

static ow_status run_after_result_hooks(ow_request *req) {
    while (req->pipeline.result_hook_depth) {
        const ow_filter *filter = &req->action->filters[--req->pipeline.result_hook_depth];
        OW_TRY(call_hook(req, filter->result_after, filter));
    }
    if (req->exchange.response.status < 400) /* a disconnect may have ended a stream early */
        OW_TRY(req->pipeline.is_streaming ? ow_await_writes() : ow_complete_writes(OW_OK));
    return set_step(req, OW_STEP_DONE);
}

static ow_status run_steps_until(ow_request *req, ow_pipeline_step last) {
    static ow_status (*const steps[OW_STEP_DONE + 1])(ow_request *) = {
        [OW_STEP_AUTHORIZE] = run_authorize_hooks,
        [OW_STEP_BIND] = bind_model,
        [OW_STEP_BEFORE_ACTION] = run_before_action_hooks,
        [OW_STEP_ACTION] = run_action,
        [OW_STEP_COMPLETE] = complete_action,
        [OW_STEP_AFTER_ACTION] = run_after_action_hooks,
        [OW_STEP_ON_ERROR] = run_error_hooks,
        [OW_STEP_BEFORE_RESULT] = run_before_result_hooks,
        [OW_STEP_RESULT] = execute_result,
        [OW_STEP_AFTER_RESULT] = run_after_result_hooks,
    };
    const ow_scope *scope = ow_current.scope;
    while (req->pipeline.step != last && steps[req->pipeline.step] && !scope->cancelled)
        OW_TRY(steps[req->pipeline.step](req));
    return OW_OK;
}

static ow_status run_steps(void *self) {
    ow_request *req = self;
    req->pipeline.has_task = true;
    return run_steps_until(req, OW_STEP_DONE);
}

ow_status ow_pipeline_send_stream_head(ow_request *req) {
    ow_scope *scope = ow_current.scope;
    req->pipeline.is_streaming = true;
    scope->joins_tasks = false; /* a stream's tasks, such as a heartbeat, run until it ends */
    set_step(req, OW_STEP_AFTER_ACTION);
    ow_status status = run_steps_until(req, OW_STEP_AFTER_RESULT);
    if (status == OW_OK && !req->pipeline.is_streaming)
        status = ow_fail(OW_CANCELLED, "a hook replaced the streamed response");
    if (status != OW_OK)
        ow_scope_cancel(scope, status);
    return scope->cancelled;
}

static ow_request *get_request(ow_scope *scope) {
    return (ow_request *)(scope->kind == &ow_request_scope_kind ? scope : scope->parent);
}

/* The cleanups of `scope` are deferred to the request's end, since later hooks may use what they
 * release. */
static void close_recovery_scope(ow_request *req, ow_scope *scope) {
    if (scope == &req->exchange.scope)
        return;
    ow_scope_close(&((recovery_scope *)scope)->shutdown_listener);
    ow_scope_move_cleanups(scope, &req->exchange.scope);
    ow_scope_close(scope);
}

/* Thread pool time is not loop time, and a stream's run time is spread over its lifetime. */
static void record_cost(const ow_request *req) {
    const ow_scope *scope = &req->exchange.scope;
    if (scope->run_time && !scope->pool_admitted && !req->pipeline.is_streaming)
        ow_route_cost_record((ow_route_cost *)&req->action->cost, scope->run_time);
}

static void finish_request(ow_request *req) {
    record_cost(req);
    close_recovery_scope(req, req->exchange.active_scope);
    ow_scope_ref(&req->exchange.scope);
    ow_scope_close(&req->exchange.scope);
    ow_observers_notify_finished(req);
    ow_scope_unref(&req->exchange.scope);
}

static void on_task_returned(void *owner, ow_status status) {
    ow_scope *scope = owner;
    if (status != OW_OK)
        ow_scope_cancel(scope, status);
    else if (get_request(scope)->pipeline.step == OW_STEP_DONE)
        finish_request(get_request(scope));
}

static void advance_pipeline(ow_loop_callback *callback) {
    ow_request *req = OW_CONTAINER_OF(callback, ow_request, exchange.callback);
    req->pipeline.has_task = false;
    if (req->pipeline.step == OW_STEP_DONE)
        finish_request(req);
    else
        ow_task_run(req->exchange.active_scope, run_steps, req, on_task_returned,
                    req->exchange.active_scope);
}

static void on_cancelled(ow_scope *scope);

static void on_shutdown(ow_scope *shutdown_listener) {
    ow_scope_cancel(&OW_CONTAINER_OF(shutdown_listener, recovery_scope, shutdown_listener)->scope,
                    shutdown_listener->cancelled);
}

static bool open_recovery_scope(ow_request *req) {
    static const ow_scope_kind listener_kind = {.on_cancelled = on_shutdown};
    static const ow_scope_kind kind = {.shielded = true, .on_cancelled = on_cancelled};
    ow_exchange *exchange = &req->exchange;
    ow_scope *previous = exchange->active_scope;
    recovery_scope *next = ow_arena_alloc(previous->arena, sizeof *next);
    if (!next)
        return false;
    ow_scope_open(&next->scope, &kind, &exchange->scope, previous->arena);
    ow_scope_open(&next->shutdown_listener, &listener_kind, &previous->loop->root_scope, NULL);
    next->scope.joins_tasks = !ow_method_is_safe(exchange->request.method);
    exchange->active_scope = &next->scope;
    close_recovery_scope(req, previous);
    ow_scope_set_deadline(&next->scope, exchange->deadline);
    return true;
}

/* Sends the current response, skipping the remaining hooks. */
static void respond_without_hooks(ow_request *req) {
    if (req->pipeline.step < OW_STEP_AFTER_RESULT)
        send_result(req);
    set_step(req, OW_STEP_DONE);
}

static ow_time get_hook_deadline(ow_time deadline, bool failed_before) {
    ow_time now = ow_clock_read();
    if (!failed_before)
        deadline = OW_MAX(deadline, ow_time_after(now, RECOVERY_TIMEOUT_MS));
    if (ow_current.loop->root_scope.cancelled)
        deadline = OW_MIN(deadline, ow_time_after(now, SHUTDOWN_HOOK_TIMEOUT_MS));
    return deadline;
}

/* Records the failure and moves the pipeline to error handling. False if no hook is to run. */
static bool begin_recovery(ow_request *req) {
    ow_pipeline_state *state = &req->pipeline;
    ow_exchange *exchange = &req->exchange;
    bool failed_before = state->has_failed;
    bool unrecoverable =
        failed_before && (exchange->deadline <= ow_clock_now() ||
                          (!state->has_task && exchange->active_scope->cancelled == OW_BUSY));
    if (req->action->completed)
        ow_pair_close(req);
    ow_failure_log(req);
    if (state->step < OW_STEP_AFTER_RESULT) {
        /* Running out of time or stacks for the error hooks must not hide the error itself. */
        if (!unrecoverable || !ow_failure_is_unhandled(req))
            ow_failure_record(req);
        ow_failure_set_response(req);
        set_step(req, OW_STEP_AFTER_ACTION);
    }
    req->rejection = NULL;
    state->has_failed = true;
    exchange->deadline = get_hook_deadline(exchange->deadline, failed_before);
    return req->action->filter_count && !unrecoverable;
}

static void on_cancelled(ow_scope *scope) {
    ow_request *req = get_request(scope);
    if (req->pipeline.step == OW_STEP_RECEIVING)
        return;
    bool switching_scope = req->pipeline.switching_scope;
    req->pipeline.switching_scope = false;
    ow_loop_queue_ready(&req->exchange.callback, advance_pipeline);
    if (switching_scope && open_recovery_scope(req))
        return;
    if (!begin_recovery(req) || !open_recovery_scope(req))
        respond_without_hooks(req);
}

static void on_finished(ow_scope *scope) {
    ow_peer *peer = OW_CONTAINER_OF(scope, ow_exchange, scope)->peer;
    if (peer)
        peer->finished_count++;
}

static void on_released(ow_scope *scope) {
    ow_peer *peer = OW_CONTAINER_OF(scope, ow_exchange, scope)->peer;
    if (peer)
        peer->finished_count--;
    ow_counter_add(&scope->loop->request_count, -1);
    ow_peer_unref(peer);
    ow_scope_free(scope);
}

const ow_scope_kind ow_request_scope_kind = {
    .on_cancelled = on_cancelled, .on_released = on_released, .on_finished = on_finished};

void ow_pipeline_start(ow_loop_callback *callback) {
    ow_request *req = OW_CONTAINER_OF(callback, ow_request, exchange.callback);
    ow_scope *scope = &req->exchange.scope;
    scope->joins_tasks = !ow_method_is_safe(req->exchange.request.method);
    ow_scope_set_deadline(scope, req->exchange.deadline);
    set_step(req, OW_STEP_AUTHORIZE);
    if (scope->cancelled)
        on_cancelled(scope);
    else
        advance_pipeline(callback);
}

void ow_pipeline_reject(ow_exchange *exchange) {
    ow_request *req = (ow_request *)exchange;
    ow_request_replace_response(req, 503, OW_STR("text/plain; charset=utf-8"),
                                OW_STR("503 Service Unavailable: the server is overloaded\n"));
    (void)ow_request_add_header(req, OW_STR("Retry-After"), OW_STR("1"));
    respond_without_hooks(req);
    finish_request(req);
}

void ow_pipeline_suspend(ow_request *req) {
    set_step(req, OW_STEP_WAITING);
}

void ow_pipeline_resume(ow_request *req) {
    bool waiting = req->pipeline.step == OW_STEP_WAITING;
    set_step(req, OW_STEP_COMPLETE);
    if (waiting)
        ow_loop_queue_ready(&req->exchange.callback, advance_pipeline);
}

void ow_pipeline_cancel_work(ow_request *req) {
    req->pipeline.switching_scope = true;
    ow_scope_cancel(req->exchange.active_scope, OW_CANCELLED);
}
