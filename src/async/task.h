/* Tasks: a stack that user code borrows for one call, so that it can wait. */
#pragma once

#include "async/scope.h"

typedef struct ow_task ow_task;

/* A function future reports this itself, since it may run on a pool thread with no task. */
#define OW_NULL_TASK_ERROR "the task's function is NULL"

/* Runs `fn(arg)` in `scope` now, until it waits or returns. Once `fn` has returned, calls `done` on
 * the loop's stack with the scope's outcome; the scope is referenced until after that. In a scope
 * that is already cancelled, or if no stack can be allocated (OW_BUSY), `fn` never runs. Call it on
 * the loop's stack, from a callback in the ready queue. */
void ow_task_run(ow_scope *scope, ow_task_fn *fn, void *arg,
                 void (*done)(void *owner, ow_status status), void *owner);

/* Suspends the current task until ow_task_wake. */
void ow_task_suspend(void);
void ow_task_wake(ow_task *task);

/* An id that is unique to each ow_task_run on this loop, even when a stack is reused. */
uint64_t ow_task_get_id(const ow_task *task);

/* The lowest address of the task's stack. Safe in a signal handler. */
const char *ow_task_get_stack_bottom(const ow_task *task);

/* Whether `address` is that of a local variable of the task. */
bool ow_task_is_stack_address(const ow_task *task, void *address);

/* Frees a batch of the stacks that were unused since the last call. True if more remain. */
bool ow_tasks_trim_cache(void);
void ow_tasks_clear_cache(void);
