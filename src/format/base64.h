/* Base64, with padding and no line breaks (RFC 4648, section 4). */
#pragma once

#include "base/buf.h"

void ow_buf_add_base64(ow_buf *buf, ow_str bytes);
