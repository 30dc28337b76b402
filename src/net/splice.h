/* Moving bytes from one socket to another inside the kernel, which avoids two copies. */
#pragma once

#include "net/io.h"
#include "net/stream.h"

/* Moves up to `max_bytes` that `from` has available. Neither stream may have TLS, and `to` must
 * have nothing unsent; bytes that its socket does not accept are appended to its output. OW_IO_EOF
 * and OW_IO_FAILED mean only that `from` must be read without splicing. */
ow_io ow_splice(ow_stream *from, ow_stream *to, uint64_t max_bytes);
