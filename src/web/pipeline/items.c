/* Per-request items of filters and actions, and the route's state. */
#include "async/function_future.h"
#include "web/pipeline/request.h"

void *ow_state(const ow_request *req) {
    return req->action->options.state;
}

static bool check_item_access(const ow_request *req, const char *name, const char *caller) {
    if (!name || !ow_request_is_on_owner_thread(req))
        ow_fail_current_scope(OW_MISUSE, "%s needs a name, and the request's own thread", caller);
    return name && ow_request_is_on_owner_thread(req);
}

void ow_set_item(ow_request *req, const char *name, void *value) {
    if (check_item_access(req, name, __func__) && ow_check_pointer(value, "a request's item") &&
        !ow_property_set(&req->items, ow_request_get_arena(req), name, OW_PROPERTY_DATA,
                         (ow_property_value){.pointer = value}))
        ow_request_fail(req, OW_NO_MEMORY, "no memory for an item");
}

void *ow_item(const ow_request *req, const char *name) {
    const ow_property *item =
        check_item_access(req, name, __func__) ? ow_property_find(req->items, name) : NULL;
    return item ? item->value.pointer : NULL;
}
