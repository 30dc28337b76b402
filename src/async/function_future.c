/* The argument struct of a user function: validated, copied in, and copied back out. */
#include "async/function_future.h"

#include "async/task.h"

#include <outwait/task.h>

/* Only a debug build checks, since stale padding can look like a pointer. */
bool ow_argument_points_to_caller([[maybe_unused]] const void *argument,
                                  [[maybe_unused]] size_t size,
                                  [[maybe_unused]] ow_address_predicate *is_caller_memory,
                                  [[maybe_unused]] const void *context) {
#ifndef NDEBUG
    for (size_t offset = 0; argument && offset + sizeof(void *) <= size; offset += sizeof(void *)) {
        void *word = NULL;
        memcpy((void *)&word, (const char *)argument + offset, sizeof word);
        if ((ow_current.task && ow_task_is_stack_address(ow_current.task, word)) ||
            (is_caller_memory && is_caller_memory(context, word)))
            return true;
    }
#endif
    return false;
}

void *ow_copy_argument(ow_arena *arena, const void *argument, size_t size, const char *name) {
    if (ow_argument_points_to_caller(argument, size, NULL, NULL)) {
        ow_fail_current_scope(
            OW_MISUSE, "the struct for %s points into its caller's stack: use ow_alloc", name);
        return NULL;
    }
    void *copy = ow_arena_alloc_aligned(arena, size);
    if (!copy)
        ow_fail_current_scope(OW_NO_MEMORY, "no memory to start %s", name);
    else if (argument)
        memcpy(copy, argument, size);
    return copy;
}

bool ow_check_pointer(void *pointer, const char *description) {
    if (!ow_argument_points_to_caller((const void *)&pointer, sizeof pointer, NULL, NULL))
        return true;
    ow_fail_current_scope(OW_MISUSE, "%s points into its caller's stack: use ow_alloc",
                          description);
    return false;
}

bool ow_function_future_prepare(ow_function_future *function, ow_task_fn *fn, ow_arena *arena,
                                const void *in_out, size_t size) {
    if (!fn)
        ow_fail_current_scope(OW_MISUSE, OW_NULL_TASK_ERROR);
    else if ((function->future.data = ow_copy_argument(arena, in_out, size, function->name)))
        function->fn = fn;
    function->size = size;
    return function->fn != NULL;
}

void ow_function_future_settle(ow_function_future *function, ow_status status,
                               const ow_scope *scope) {
    if (!ow_future_is_pending(&function->future))
        return;
    if (status != OW_OK && scope->error)
        ow_future_fail(&function->future, status, "%s", scope->error);
    else
        ow_future_settle(&function->future, status);
}

ow_status ow_function_future_copy_out(const ow_future *future, void *out, size_t size) {
    if (!future->kind->is_function_future || ((const ow_function_future *)future)->size != size)
        return ow_fail_current_scope(
            OW_MISUSE,
            "ow_await_into needs a child task or pool job, and an output of "
            "the same size as its argument (got %zu bytes)",
            size);
    memcpy(out, future->data, size);
    return OW_OK;
}

ow_status ow_await_into_sized(ow_future *future, void *out, size_t size) {
    OW_TRY(ow_await(future));
    bool failed_but_optional = future->status != OW_OK;
    return failed_but_optional ? OW_OK : ow_function_future_copy_out(future, out, size);
}
