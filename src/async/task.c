/* Tasks. Each ow_task is stored at the top of its own stack, so a suspended task occupies a single
 * page. A task that has finished stays suspended in its main function, ready for the next call. */
#include "async/task.h"

#include "async/context.h"
#include "async/loop.h"
#include "async/stack.h"
#include "async/valgrind.h"
#include "base/memory/free_list.h"

#include <stdio.h>

#if OW_ASAN
#include <sanitizer/asan_interface.h>
#endif

enum { TRIM_BATCH_SIZE = 256 };

struct ow_task {
    ow_free_node free_node;
    ow_loop_callback resume_callback;
    ow_context context;
    ow_scope *start_scope;     /* where it was started */
    ow_scope *suspended_scope; /* where it suspended */
    ow_task_fn *fn;            /* NULL once it has returned */
    void *arg;
    void (*done)(void *owner, ow_status status);
    void *owner;
    uint64_t id;
    ow_status returned;
    unsigned valgrind_id;
};

static thread_local ow_context loop_context;
static thread_local ow_free_list cached_tasks;
static thread_local uint64_t last_task_id;

uint64_t ow_task_get_id(const ow_task *task) {
    return task->id;
}

const char *ow_task_get_stack_bottom(const ow_task *task) {
    return (const char *)(task + 1) - OW_STACK_SIZE;
}

bool ow_task_is_stack_address(const ow_task *task, void *address) {
#if OW_ASAN
    if (__asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), address, NULL, NULL))
        return true;
#endif
    return (uintptr_t)address - (uintptr_t)ow_task_get_stack_bottom(task) < OW_STACK_SIZE;
}

static void task_main(void *self) {
    ow_task *task = self;
    ow_context_finish_switch(&task->context, &loop_context);
    while (task->fn) {
        task->returned = task->fn(task->arg);
        task->fn = NULL;
        ow_context_switch(&task->context, &loop_context, false);
    }
    ow_context_switch(&task->context, &loop_context, true);
}

static ow_task *task_new(void) {
    char *bottom = ow_stack_new();
    if (!bottom)
        return NULL;
    ow_task *task = (ow_task *)(void *)(bottom + OW_STACK_SIZE) - 1;
    ow_context_init(&task->context, bottom, (char *)task, task_main, task);
    task->valgrind_id = VALGRIND_STACK_REGISTER(bottom, (char *)task);
    return task;
}

static void task_free(void *self) {
    ow_task *task = self;
    char *bottom = (char *)(task + 1) - OW_STACK_SIZE;
#if OW_ASAN
    /* Let the task make its final switch, which frees the frames that the sanitizer keeps for
     * it. */
    ow_context_switch(&loop_context, &task->context, false);
    __asan_unpoison_memory_region(bottom, OW_STACK_SIZE);
#endif
    ow_context_destroy(&task->context);
    VALGRIND_STACK_DEREGISTER(task->valgrind_id);
    ow_stack_free(bottom);
}

static void resume_task(ow_loop_callback *callback) {
    ow_task *task = OW_CONTAINER_OF(callback, ow_task, resume_callback);
    ow_current.task = task;
    ow_current.scope = task->suspended_scope;
    __atomic_store_n(&ow_current.running_name, task->suspended_scope->name, __ATOMIC_RELAXED);
    __atomic_store_n(&ow_current.running_since, ow_clock_now(), __ATOMIC_RELAXED);
    ow_context_switch(&loop_context, &task->context, false);
    ow_scope_get_outermost(task->start_scope)->run_time +=
        ow_clock_read() - ow_current.running_since;
    __atomic_store_n(&ow_current.running_since, 0, __ATOMIC_RELAXED);
    task->suspended_scope = ow_current.scope;
    ow_current.task = NULL;
    ow_current.scope = NULL;
    if (task->fn)
        return;

    ow_scope *start_scope = task->start_scope;
    task->done(task->owner, ow_scope_get_outcome(start_scope, task->returned));
    ow_free_list_push(&cached_tasks, task);
    ow_scope_unref_active(start_scope);
}

OW_COLD static void set_stack_error(ow_scope *scope) {
    char error[128];
    (void)snprintf(error, sizeof error,
                   "cannot allocate a task stack (%zu in use; check memory and vm.max_map_count)",
                   ow_stack_get_count());
    ow_scope_set_error(scope, error);
}

void ow_task_run(ow_scope *scope, ow_task_fn *fn, void *arg,
                 void (*done)(void *owner, ow_status status), void *owner) {
    ow_scope_ref_active(scope);
    ow_task *task = NULL;
    if (!scope->cancelled && !fn)
        ow_scope_set_error(scope, OW_NULL_TASK_ERROR);
    else if (!scope->cancelled && !(task = ow_free_list_pop(&cached_tasks)) && !(task = task_new()))
        set_stack_error(scope);
    if (!task) {
        done(owner, ow_scope_get_outcome(scope, fn ? OW_BUSY : OW_MISUSE));
        ow_scope_unref_active(scope);
        return;
    }
    task->start_scope = task->suspended_scope = scope;
    task->id = ++last_task_id;
    task->fn = fn;
    task->arg = arg;
    task->done = done;
    task->owner = owner;
    resume_task(&task->resume_callback);
}

void ow_task_suspend(void) {
    ow_context_switch(&ow_current.task->context, &loop_context, false);
}

void ow_task_wake(ow_task *task) {
    ow_loop_queue_ready(&task->resume_callback, resume_task);
}

bool ow_tasks_trim_cache(void) {
    size_t unused_count = ow_free_list_take_min_count(&cached_tasks);
    for (size_t i = 0; i < OW_MIN(unused_count, TRIM_BATCH_SIZE); i++)
        task_free(ow_free_list_pop(&cached_tasks));
    return unused_count > TRIM_BATCH_SIZE;
}

void ow_tasks_clear_cache(void) {
    while (cached_tasks.count)
        task_free(ow_free_list_pop(&cached_tasks));
}
