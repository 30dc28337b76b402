/* Gzip compression of a complete body or of a streamed one. */
#pragma once

#include "server/exchange.h"

/* The compressed text, in `arena`; or NULL `data`, if memory ran out or the scope was cancelled.
 * Needs a task: yields to the loop between the chunks of a large `text`. */
ow_str ow_deflate(ow_str text, ow_arena *arena);

/* A source that owns `inner` and produces its body compressed; or NULL if out of memory. */
ow_body_source *ow_deflate_source(ow_body_source *inner, ow_arena *arena);
