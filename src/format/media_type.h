/* The media types of files. */
#pragma once

#include "base/common.h"

/* By the extension of `name`, in any case; application/octet-stream if it is unknown. */
ow_str ow_media_type_from_filename(const char *name);
