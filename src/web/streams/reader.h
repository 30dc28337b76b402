/* A request's body, read by its action as it arrives. */
#pragma once

#include "server/exchange.h"

/* The service's `expect_body`, for a route with `.stream_body`. */
bool ow_stream_reader_expect_body(ow_exchange *exchange, ow_body_policy *policy);
