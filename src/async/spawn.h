/* Identifying and inspecting child tasks. */
#pragma once

#include "async/future.h"

/* Whether `future` belongs to a child task. */
bool ow_spawn_is_task_future(const ow_future *future);

/* The future of a child task's scope, or NULL for any other. */
const ow_future *ow_spawn_get_future(const ow_scope *scope);

/* Whether the child task of `future` has started a write. */
bool ow_spawn_has_writes(ow_future *future);
