/* The single code path that sends a file as a response. */
#pragma once

#include "web/pipeline/request.h"

#include <outwait/files.h>

typedef struct ow_file_root {
    const char *directory; /* either this or `embedded` */
    const ow_embedded *embedded;
    bool cached;               /* see ow_file_open_cached */
    const char *cache_control; /* valid in a header, and outlives the request; or NULL */
} ow_file_root;

/* As ow_send_file. The caller must have passed ow_request_check_can_respond. */
ow_status ow_respond_with_file(ow_request *req, const ow_file_root *root, const char *name,
                               const ow_send_options *options);
