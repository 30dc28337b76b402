/* What routing and the CSRF check need of CORS. */
#pragma once

#include "web/routing/controller.h"

/* The innermost policy among the action's filters, or NULL. */
const struct ow_cors *ow_cors_find_policy(const ow_action *action);

/* The method that the request asks permission to use, if it is a preflight; or NULL. */
const char *ow_cors_get_preflight_method(const ow_request *req);

/* Responds to a preflight for a route that has this policy. */
ow_status ow_cors_handle_preflight(ow_request *req, const struct ow_cors *self);

/* Whether the route's policy lets the page that sent this request use an unsafe method. */
bool ow_cors_is_trusted(const ow_request *req);
