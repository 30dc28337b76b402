/* A blocking action runs as a thread pool job, on a copy of the request.
 *
 * The copy shares the received data, which is immutable, and has the job's scope and arena instead
 * of the request's. So the whole API works on it unchanged, while the loop can still time out the
 * original. The response is copied back unless the request has been cancelled. */
#include "web/actions/blocking_action.h"

#include "async/blocking.h"
#include "web/pages/views.h"
#include "web/pipeline/request.h"

typedef struct ow_blocking_action {
    ow_request request_copy;
    ow_request *original;
    ow_thread_pool_job *job;
    ow_observer observer;
    ow_time queue_deadline; /* the caller's deadline, checked when the job starts */
    ow_loop_callback deadline_callback;
    atomic_bool deadline_update_pending;
} ow_blocking_action;

static ow_status run_action(void *self) {
    ow_request *request_copy = self;
    if (((ow_blocking_action *)self)->queue_deadline <= ow_clock_read_loop_time())
        return ow_fail(OW_TIMEOUT, "the caller's Outwait-Timeout expired in the thread pool queue");
    return request_copy->action->handler(request_copy);
}

static void on_settled(ow_observer *observer, ow_future *future) {
    if (!future->scope->cancelled)
        ow_pipeline_resume(OW_CONTAINER_OF(observer, ow_blocking_action, observer)->original);
}

ow_status ow_blocking_action_start(ow_request *req) {
    ow_property *items = req->items;
    OW_TRY(ow_view_data_fork(req, &items)); /* hooks may write it while a timed-out action runs */
    ow_thread_pool_job *job = ow_thread_pool_job_new(run_action, NULL, sizeof(ow_blocking_action),
                                                     req->exchange.scope.name);
    ow_future *future = (ow_future *)job;
    if (!ow_future_is_pending(future))
        return ow_await(future);

    ow_blocking_action *self = req->blocking = future->data;
    self->request_copy = *req;
    self->request_copy.items = items;
    self->request_copy.exchange.scope = (ow_scope){.arena = job->scope->arena,
                                                   .request_id = job->scope->request_id,
                                                   .trace = req->exchange.scope.trace,
                                                   .run_time = req->exchange.scope.run_time};
    self->request_copy.exchange.active_scope = job->scope;
    self->original = req;
    self->job = job;
    ow_time caller_deadline = ow_request_get_caller_deadline(req);
    self->queue_deadline = caller_deadline > ow_clock_read() ? caller_deadline : OW_NEVER;
    job->is_action = true;
    ow_thread_pool_job_submit(job, &ow_current.loop->thread_pools->user);
    if (!ow_future_is_pending(future))
        return ow_await(future);
    ow_future_observe(future, &self->observer, on_settled);
    ow_pipeline_suspend(req);
    return OW_OK;
}

ow_status ow_blocking_action_complete(ow_request *req) {
    const ow_request *request_copy = &req->blocking->request_copy;
    req->exchange.response = request_copy->exchange.response;
    req->exchange.scope.has_error_response = request_copy->exchange.scope.has_error_response;
    req->items = request_copy->items;
    req->rejection = request_copy->rejection;
    return ow_await((ow_future *)req->blocking->job);
}

/* The job's thread posted `callback` before the job's completion, so the request is still alive. */
static void on_deadline_changed(ow_loop_callback *callback) {
    ow_blocking_action *self = OW_CONTAINER_OF(callback, ow_blocking_action, deadline_callback);
    self->deadline_update_pending = false;
    if (ow_future_is_pending((ow_future *)self->job))
        ow_exchange_set_deadline(&self->original->exchange, self->job->deadline);
}

void ow_blocking_action_set_deadline(ow_request *req, ow_time deadline) {
    ow_blocking_action *self = req->blocking;
    self->job->deadline = deadline;
    if (!atomic_exchange(&self->deadline_update_pending, true))
        ow_loop_post(self->job->work.loop, &self->deadline_callback, on_deadline_changed);
}
