/* Code shared by child tasks and other work that runs on a copy of the caller's struct. */
#pragma once

#include "async/future.h"

/* The future of a user's function. The argument struct is at `future.data`. */
typedef struct ow_function_future {
    ow_future future;
    ow_task_fn *fn; /* NULL until it is prepared */
    size_t size;
    const char *name;
} ow_function_future;

/* Sets `fn` and copies `in_out` to `arena`. `function->name` must be set. On false the current
 * scope has failed. */
bool ow_function_future_prepare(ow_function_future *function, ow_task_fn *fn, ow_arena *arena,
                                const void *in_out, size_t size);

/* Settles `function`, if it is pending, with `status` and the error message of `scope`. */
void ow_function_future_settle(ow_function_future *function, ow_status status,
                               const ow_scope *scope);

/* Copies the argument of a successful `future` to `out`. Fails with OW_MISUSE unless `future` is a
 * function future whose argument has `size` bytes. */
ow_status ow_function_future_copy_out(const ow_future *future, void *out, size_t size);

/* Copies `argument` to `arena`, for the function `name`. NULL, after failing the current scope, for
 * lack of memory or, in a debug build, if the struct points into the current task's stack. */
void *ow_copy_argument(ow_arena *arena, const void *argument, size_t size, const char *name);

/* The same stack check for one `pointer`, which `description` names in the error. On false the
 * current scope has failed. */
bool ow_check_pointer(void *pointer, const char *description);

typedef bool ow_address_predicate(const void *context, void *address);

/* Whether a struct has a pointer into the current task's stack, or one for which
 * `is_caller_memory`, which may be NULL, returns true. Always false with NDEBUG. */
bool ow_argument_points_to_caller(const void *argument, size_t size,
                                  ow_address_predicate *is_caller_memory, const void *context);
