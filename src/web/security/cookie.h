/* The cookies that a response sets. */
#pragma once

#include "web/pipeline/request.h"

#include <outwait/session.h>

/* Whether the browser used TLS, as the connection, a trusted proxy or the public URL tells. */
bool ow_request_uses_tls(const ow_request *req);

/* The Set-Cookie value that the current response has for `name`, or NULL. */
const char *ow_cookie_find_pending(const ow_request *req, const char *name);
