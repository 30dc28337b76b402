/* Pairs: pair.c counts outstanding operations, pair_parameters.c stores values, and pair_sync.c
 * gives other threads access. */
#pragma once

#include "async/handle.h"
#include "web/pipeline/property_list.h"

#include <outwait/pair.h>

typedef enum ow_pair_stage : uint8_t {
    OW_PAIR_STARTING,
    OW_PAIR_WAITING,
    OW_PAIR_CLOSED
} ow_pair_stage;

typedef struct ow_pair_manager {
    size_t outstanding_count; /* excludes the start handler, which `stage` tracks */
    ow_property *parameters;
    ow_future *failed_future; /* the first tracked future that failed */
    ow_handle handle;         /* zero until ow_pair_handle_of is called */
    ow_pair_stage stage;
    bool finished;
    bool cancels_after_writes; /* it was finished while a write was incomplete */
} ow_pair_manager;

/* The pipeline's two steps, and its notification that the request has failed. */
ow_status ow_pair_start(ow_request *req);
ow_status ow_pair_complete(ow_request *req);
void ow_pair_close(ow_request *req);

/* The manager; or NULL, after reporting `caller`'s misuse. `req` is not touched unless the running
 * code belongs to it, since elsewhere it may have been freed. */
ow_pair_manager *ow_pair_get_manager(ow_request *req, const char *caller);

ow_status ow_pair_set(ow_request *req, const char *name, ow_property_type type,
                      ow_property_value value, const char *caller);
void ow_pair_unregister_handle(ow_pair_manager *pair);
