/* The tree of what a request or a background job waits on. Call on its loop, outside any task. */
#pragma once

#include "async/scope.h"
#include "base/buf.h"

/* As the elements of a JSON array, or as one line: `task load (a delay of 5 ms), pool job zip`. */
typedef enum ow_wait_tree_format { OW_WAIT_TREE_JSON, OW_WAIT_TREE_TEXT } ow_wait_tree_format;

/* The contents of `active`, which is `root` or a child of it, count as the root's own. */
void ow_wait_tree_write(ow_buf *out, ow_wait_tree_format format, ow_scope *root,
                        const ow_scope *active);
