/* A file as a body source, where sendfile cannot be used: with TLS, HTTP/2 or a filter. */
#pragma once

#include "server/exchange.h"

/* Replaces the response's `file`, if it has one, with a `source`. False for lack of memory. */
bool ow_file_body_source_install(ow_exchange *exchange);
