/* The headers of multipart/form-data: the body's Content-Type, and each part's own. */
#pragma once

#include "base/buf.h"

/* The `boundary` parameter, as a slice of `content_type`; empty if there is none. */
ow_str ow_multipart_get_boundary(ow_str content_type);

/* Each string is a copy with a NUL after it and none within. */
typedef struct ow_part_head {
    ow_str name;
    ow_str filename; /* its last component; `data` is NULL for a text field */
    ow_str type;     /* of a file; `data` is NULL if none was given */
} ow_part_head;

/* Reads header lines, each ending in CRLF. OW_BAD_INPUT unless they are valid and name a field. */
ow_status ow_part_head_parse(ow_arena *arena, ow_str lines, ow_part_head *head);
