/* A scope's child nodes are its pending futures and its child scopes. A child task has one of each,
 * and is shown once. The work is bounded whatever the size of the tree. */
#include "observe/diagnostics/wait_tree.h"

#include "async/loop.h"
#include "async/spawn.h"
#include "base/quote.h"
#include "observe/diagnostics/report.h"

enum { MAX_NODES = 32, MAX_DEPTH = 8 };

typedef struct {
    ow_buf *out;
    ow_wait_tree_format format;
    const ow_scope *active;
    int remaining_nodes, depth; /* `remaining_nodes` is negative once the tree is truncated */
    bool is_first;              /* at this depth */
} tree_writer;

static void begin_node(tree_writer *self, ow_str label) {
    if (self->format == OW_WAIT_TREE_JSON) {
        ow_report_add_separator(self->out);
        ow_buf_add(self->out, OW_STR("{\"label\":"));
        ow_buf_add_quoted(self->out, ow_report_truncate(label));
    } else {
        ow_buf_add(self->out, !self->is_first ? OW_STR(", ") : ow_str_of(self->depth ? " (" : ""));
        ow_buf_add(self->out, ow_report_truncate(label));
    }
    self->is_first = false;
}

static void write_children(tree_writer *self, ow_scope *scope);

static void write_subtree(tree_writer *self, ow_scope *scope) {
    bool json = self->format == OW_WAIT_TREE_JSON;
    if (json) {
        ow_time deadline = ow_scope_get_deadline(scope);
        ow_report_add_duration(self->out, "left_ms",
                               deadline == OW_NEVER ? deadline : deadline - ow_clock_now());
        ow_buf_add(self->out, OW_STR(",\"waits\":["));
    }
    self->depth++;
    self->is_first = true;
    write_children(self, scope);
    if (json || !self->is_first)
        ow_buf_add_char(self->out, json ? ']' : ')');
    self->is_first = false;
    self->depth--;
}

/* Either of `future` and `scope` may be NULL. */
static void write_node(tree_writer *self, const ow_future *future, ow_scope *scope) {
    ow_buf label = {0};
    bool truncated = --self->remaining_nodes < 0 || self->depth > MAX_DEPTH;
    if (truncated)
        ow_buf_add(&label, OW_STR("and more"));
    else if (future)
        future->kind->describe(future, &label);
    else
        ow_buf_add(&label, scope->kind->shielded ? OW_STR("a shield") : OW_STR("a scope"));
    begin_node(self, ow_buf_as_str(&label));
    ow_buf_free(&label);

    bool json = self->format == OW_WAIT_TREE_JSON;
    if (json && !truncated && ow_future_is_pending(future))
        ow_report_add_duration(self->out, "age_ms", ow_future_get_age(future));
    if (scope && !truncated)
        write_subtree(self, scope);
    if (json)
        ow_buf_add_char(self->out, '}');
}

static void write_children(tree_writer *self, ow_scope *scope) {
    size_t visited_count = 0; /* a scope can hold any number of futures that are not shown */
    OW_LIST_FOR_EACH (link, &scope->futures) {
        const ow_future *future = OW_CONTAINER_OF(link, ow_future, link);
        if (self->remaining_nodes < 0 || ++visited_count > (size_t)4 * MAX_NODES)
            break;
        if (future->kind->describe && !ow_spawn_is_task_future(future))
            write_node(self, future, NULL);
    }
    OW_LIST_FOR_EACH (link, &scope->children) {
        ow_scope *child = OW_CONTAINER_OF(link, ow_scope, sibling);
        if (self->remaining_nodes < 0)
            break;
        if (child == self->active)
            write_children(self, child);
        else
            write_node(self, ow_spawn_get_future(child), child);
    }
}

void ow_wait_tree_write(ow_buf *out, ow_wait_tree_format format, ow_scope *root,
                        const ow_scope *active) {
    write_children(
        &(tree_writer){out, format, active, .remaining_nodes = MAX_NODES, .is_first = true}, root);
}
