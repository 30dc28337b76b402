/* Connections that hold session state, each pinned to the scope whose statement set it. */
#include "sql/internal.h"

typedef struct {
    ow_list link;
    const ow_sql_driver *driver;
    const ow_scope *owner;
    void *connection;
    ow_cleanup cleanup;
} pin;

static ow_list *get_pins(const ow_sql_operation *operation) {
    return &operation->source->pins[ow_current.loop->index];
}

void *ow_sql_get_pinned(const ow_sql_operation *operation) {
    OW_LIST_FOR_EACH (link, get_pins(operation)) {
        const pin *each = OW_CONTAINER_OF(link, pin, link);
        if (operation->call && ow_scope_is_within(operation->call->future.scope, each->owner))
            return each->connection;
    }
    return NULL;
}

/* A stream or a background job with no deadline may run indefinitely, so each of its iterations has
 * its own pin, and a lost connection fails only that iteration. */
static ow_scope *choose_owner(ow_scope *scope) {
    ow_scope *outermost = ow_scope_get_outermost(scope);
    return ow_scope_get_deadline(outermost) == OW_NEVER && !outermost->cancelled
               ? ow_scope_get_memory_owner(scope)
               : outermost;
}

static void release_pin(void *self) {
    pin *released = self;
    ow_list_remove(&released->link);
    released->driver->unpin(released->connection);
}

bool ow_sql_pin(ow_sql_operation *operation, void *connection) {
    if (!operation->call)
        return false;
    ow_scope *owner = choose_owner(operation->call->future.scope);
    pin *added = ow_arena_alloc(owner->arena, sizeof *added);
    if (!added) {
        ow_sql_fail(operation, OW_NO_MEMORY, "out of memory pinning the connection");
        return false;
    }
    *added = (pin){.driver = operation->source->driver, .owner = owner, .connection = connection};
    ow_list_push_back(get_pins(operation), &added->link);
    ow_scope_on_finish(owner, &added->cleanup, release_pin, added);
    return true;
}
