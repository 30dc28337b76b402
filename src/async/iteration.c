/* The scopes of OW_WHILE. An iteration behaves like its enclosing scope with shorter-lived memory:
 * its cancellation and its error message propagate to that scope. */
#include "async/writes.h"
#include "base/memory/block.h"

/* `arena` starts empty, so an iteration that only waits uses one minimum-size block. */
typedef struct {
    ow_scope scope;
    ow_arena arena;
    size_t size;
} iteration_scope;

static void propagate_error(const ow_scope *scope) {
    if (scope->error && !scope->parent->cancelled)
        ow_scope_set_error(scope->parent, scope->error);
}

static void on_cancelled(ow_scope *scope) {
    propagate_error(scope);
    ow_scope_cancel(scope->parent, scope->cancelled);
}

static void on_released(ow_scope *scope) {
    ow_scope_free(scope);
    ow_block_release(scope, ((iteration_scope *)scope)->size);
}

static void close_iteration(void **iteration) {
    ow_scope *scope = *iteration;
    *iteration = NULL;
    ow_current.scope = scope->parent;
    propagate_error(scope);
    ow_scope_close(scope);
}

/* Called on exit from OW_WHILE, which may be a `return` of a failure. */
void ow_round_end_(void **round) {
    if (!*round)
        return;
    ow_complete_writes_deferred();
    close_iteration(round);
}

void *ow_round_first_(void) {
    static const ow_scope_kind kind = {.on_cancelled = on_cancelled, .on_released = on_released};
    ow_scope *outer = ow_scope_require_current("OW_WHILE");
    if (!outer)
        return NULL;
    size_t size = sizeof(iteration_scope);
    iteration_scope *self = ow_block_alloc(&size);
    if (!self) {
        ow_fail_current_scope(OW_NO_MEMORY, "no memory for an iteration of OW_WHILE");
        return NULL;
    }
    *self = (iteration_scope){.size = size};
    ow_scope_open(&self->scope, &kind, outer, &self->arena);
    return ow_current.scope = &self->scope;
}

void ow_round_next_(void **round) {
    if (*round) {
        ow_status status = ow_complete_writes(OW_OK);
        if (status != OW_OK)
            ow_scope_cancel(*round, status);
        close_iteration(round);
    }
    *round = ow_round_first_();
}
