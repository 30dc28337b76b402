/* The interceptor for an upstream's `authorization` setting. The call's own request never has the
 * header, so a redirect to another origin cannot carry it. */
#include "client/interceptor.h"

typedef struct {
    ow_interceptor interceptor;
    ow_entry header;
} authorization_interceptor;

static const ow_client_request *copy_with_header(const ow_client_request *request,
                                                 ow_entry header) {
    size_t count = request->headers.count;
    ow_client_request *copy = ow_arena_alloc(ow_client_request_get_arena(request),
                                             sizeof *copy + (count + 1) * sizeof header);
    if (!copy)
        return NULL;
    ow_entry *headers = (ow_entry *)(copy + 1);
    headers[0] = header;
    for (size_t i = 0; i < count; i++)
        headers[i + 1] = request->headers.items[i];
    *copy = *request;
    copy->headers = (ow_entries){headers, count + 1};
    return copy;
}

static void add_authorization(const ow_interceptor *self, ow_dispatch *dispatch) {
    ow_entry header = ((const authorization_interceptor *)self)->header;
    if (!ow_client_request_has_header(dispatch->request, header.name))
        dispatch->request = copy_with_header(dispatch->request, header);
    if (dispatch->request)
        ow_interceptor_forward(self->next, dispatch);
    else
        dispatch->events->on_failure(dispatch, OW_NO_MEMORY, ow_status_message(OW_NO_MEMORY));
}

ow_interceptor *ow_authorization_interceptor_new(ow_arena *arena, ow_str value) {
    authorization_interceptor *self = ow_arena_alloc(arena, sizeof *self);
    if (self)
        *self = (authorization_interceptor){{.intercept = add_authorization},
                                            {OW_STR("Authorization"), value}};
    return (ow_interceptor *)self;
}
