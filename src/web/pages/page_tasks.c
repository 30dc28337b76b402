/* A page's registered tasks, as child tasks. They start in groups: one serial task, or a run of
 * parallel ones. */
#include "web/pages/page.h"

#include "async/function_future.h"
#include "async/spawn.h"
#include "web/pipeline/request.h"

#include <outwait/task.h>

enum {
    MAX_TASKS = 10000,           /* a task may register tasks, including itself */
    MAX_RENDER_RESERVE_MS = 250, /* time to render after a task with `on_timeout` */
};

typedef struct {
    ow_list link;
    ow_request *req;
    ow_page_task_fn *fn;
    void *arg;
    ow_page_task_options options;
} page_task;

/* The tasks that have started and whose results are pending, and their futures. */
typedef struct {
    page_task **tasks;
    ow_future **futures;
    size_t count;
} task_group;

ow_status ow_page_task_with(ow_request *req, ow_page_task_fn *fn, void *arg,
                            const ow_page_task_options *options) {
    OW_TRY(ow_request_check_can_respond(req));
    ow_page_context *context = ow_page_get_context(req, "ow_page_task");
    if (!context || !ow_check_pointer(arg, "a page task's argument"))
        return OW_MISUSE;
    if (!fn || context->tasks_finished)
        return ow_request_fail(req, OW_MISUSE,
                               fn ? "ow_page_task was called after the page's tasks had run"
                                  : "ow_page_task needs a function");
    if (++context->task_count > MAX_TASKS)
        return ow_request_fail(req, OW_MISUSE, "a page may register at most 10,000 tasks");
    page_task *task = ow_arena_alloc(ow_request_get_arena(req), sizeof *task);
    if (!task)
        return ow_request_fail(req, OW_NO_MEMORY, "no memory for a page's task");
    *task = (page_task){.req = req, .fn = fn, .arg = arg, .options = *options};
    ow_list_push_back(&context->tasks, &task->link);
    return OW_OK;
}

static ow_status call_task(void *self) {
    const page_task *task = *(page_task **)self;
    return task->fn(task->req, task->arg);
}

static ow_time get_task_deadline(const page_task *task, ow_time shared_deadline) {
    ow_time deadline = shared_deadline;
    if (task->options.timeout_ms)
        deadline = OW_MIN(deadline, ow_time_after(ow_clock_now(), task->options.timeout_ms));
    const ow_exchange *exchange = &task->req->exchange;
    if (!task->options.on_timeout || exchange->deadline == OW_NEVER)
        return deadline;
    ow_time render_reserve =
        OW_MIN((exchange->deadline - exchange->arrived_at) / 10, MAX_RENDER_RESERVE_MS * OW_MS);
    return OW_MIN(deadline, exchange->deadline - render_reserve);
}

/* A task whose deadline has passed is cancelled before it can run. */
static ow_future *start_task(page_task *task, ow_time shared_deadline) {
    const char *name = task->options.fn_name_ ? task->options.fn_name_ : "of a page";
    ow_future *future = ow_spawn_sized(call_task, (void *)&task, sizeof(page_task *), name);
    ow_time deadline = get_task_deadline(task, shared_deadline),
            remaining = deadline - ow_clock_now();
    return deadline == OW_NEVER
               ? future
               : ow_timeout(future, remaining > 0 ? (remaining + OW_MS - 1) / OW_MS : 0);
}

static size_t get_next_group_size(const ow_page_context *context) {
    size_t count = 0;
    OW_LIST_FOR_EACH (link, &context->tasks) {
        if (!OW_CONTAINER_OF(link, page_task, link)->options.parallel)
            break;
        count++;
    }
    return OW_MAX(count, 1);
}

static void remove_task(task_group *running, size_t index) {
    running->count--;
    running->tasks[index] = running->tasks[running->count];
    running->futures[index] = running->futures[running->count];
}

/* A task that has started a write runs to its end, since the page may still send a success
 * response. */
static void cancel_read_only_tasks(task_group *running) {
    for (size_t i = running->count; i--;) {
        if (running->futures[i] && ow_spawn_has_writes(running->futures[i]))
            continue;
        ow_cancel(running->futures[i]);
        remove_task(running, i);
    }
}

static ow_status finish_group(ow_request *req, task_group *running) {
    for (;;) {
        if (req->has_response)
            cancel_read_only_tasks(running);
        if (!running->count)
            return OW_OK;
        size_t first = 0;
        ow_status status = ow_await_first_of(&first, running->futures, running->count);
        if (first == running->count)
            return status;
        const page_task *task = running->tasks[first];
        remove_task(running, first);
        if (status == OW_TIMEOUT && task->options.on_timeout)
            status = task->options.on_timeout(req, task->arg);
        OW_TRY(ow_scope_get_outcome(ow_current.scope, status));
    }
}

static ow_status run_group(ow_request *req, ow_page_context *context, ow_time deadline) {
    size_t count = get_next_group_size(context);
    task_group running = {ow_alloc(count, sizeof(page_task *)),
                          ow_alloc(count, sizeof(ow_future *)), count};
    if (!running.tasks || !running.futures)
        return OW_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        running.tasks[i] = OW_CONTAINER_OF(ow_list_pop_front(&context->tasks), page_task, link);
        running.futures[i] = start_task(running.tasks[i], deadline);
    }
    ow_status status = finish_group(req, &running);
    cancel_read_only_tasks(&running);
    if (running.count) /* after a failure, whose detail this wait keeps */
        OW_TRY(ow_await_settled_of(running.futures, running.count));
    return status;
}

ow_status ow_page_run_tasks(ow_request *req, ow_page_context *context) {
    int64_t timeout_ms = context->page->tasks_timeout_ms;
    ow_time deadline = ow_time_after(ow_clock_read(), timeout_ms ? timeout_ms : OW_NO_TIMEOUT);
    while (!ow_list_is_empty(&context->tasks) && !req->has_response)
        OW_TRY(run_group(req, context, deadline));
    return OW_OK;
}
