/* The access log: a line for each request that has ended. */
#pragma once

#include "web/routing/service.h"

/* Reads log.access and, if it is on, adds `observer` to `web_service`. */
void ow_access_log_configure(ow_request_observer *observer, ow_web_service *web_service);
