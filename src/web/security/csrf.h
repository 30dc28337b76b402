/* CSRF protection: rejects requests that another site's page made a browser send. */
#pragma once

#include "base/config/config.h"

#include <outwait/request.h>

struct ow_web_service;

void ow_csrf_configure(struct ow_web_service *web_service);

/* The origins of `urls`, as browsers write them, comma-separated. An invalid URL is recorded as an
 * error of `setting`, which may be NULL. */
ow_str ow_origin_list_parse(struct ow_web_service *web_service, const char *setting,
                            const char *urls);
bool ow_origin_list_contains(ow_str list, ow_str origin);

/* Rejects the request with 403 if it comes from an origin that its route does not trust. */
ow_status ow_csrf_check_origin(ow_request *req);

/* As ow_csrf_check_origin, but only for unsafe methods. */
ow_status ow_csrf_check(ow_request *req);
