/* Multipart bodies. A small one is an ordinary body, parsed on first use. A large one is parsed as
 * it arrives and spooled, just as it was sent, to one file, of which each upload is a range. */
#pragma once

#include "base/config/config.h"
#include "format/form/multipart.h"
#include "server/exchange.h"

typedef struct ow_upload_options {
    const char *directory;
    size_t max_body, max_text;
    size_t spool_over;
    size_t max_spooled; /* by all requests together */
} ow_upload_options;

/* `max_in_memory` is the limit of a body that is not multipart. */
void ow_upload_configure(ow_upload_options *options, ow_config *config, size_t max_in_memory);

/* The service's `expect_body`. */
bool ow_upload_expect_body(ow_exchange *exchange, uint64_t length, ow_body_policy *policy);

/* The form of a multipart request, which is empty if parsing it rejected the request. */
const ow_multipart_form *ow_upload_get_form(ow_request *req);

/* A sink that, before the request starts, gives it either an in-memory body or a spooled body and
 * its `form`. A `length` that does not fit in upload.max_spooled is rejected immediately. NULL if
 * out of memory. */
ow_body_sink *ow_spool_new(ow_request *req, const ow_upload_options *options, uint64_t length);

/* The file of a request whose body is spooled. */
int ow_spool_get_fd(const ow_request *req);
