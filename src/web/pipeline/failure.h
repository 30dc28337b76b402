/* Failures, and the default response when no filter handles one. */
#pragma once

#include <outwait/filter.h>

/* Logs why the active scope was cancelled. */
void ow_failure_log(const ow_request *req);

/* Records the cancellation as `req->failure`. Unless it is a rejection, the response's headers are
 * dropped. */
void ow_failure_record(ow_request *req);

/* Replaces the response with the plain-text response for `req->failure`. */
void ow_failure_set_response(ow_request *req);

/* Tests and sets whether a hook has responded to `req->failure`. */
bool ow_failure_is_unhandled(const ow_request *req);
void ow_failure_mark_handled(ow_request *req);

/* Adds the headers that every error response has, whoever wrote its body. */
void ow_failure_add_headers(ow_request *req);

/* Adds X-Request-Id to the response, unless it has one. */
void ow_request_add_id_header(ow_request *req);
