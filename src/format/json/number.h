/* JSON numbers, which are stored as text and converted on demand. */
#pragma once

#include "base/common.h"

/* Whether all of `text` is a number by RFC 8259's grammar. */
bool ow_json_is_number(ow_str text);
