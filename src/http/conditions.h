/* Conditional and range requests (RFC 9110, sections 13 and 14). */
#pragma once

#include "http/date.h"
#include "http/message.h"

/* Identifies a version of a resource. */
typedef struct ow_validators {
    char etag[sizeof "\"0123456789abcdef\""]; /* strong */
    char date[OW_DATE_SIZE];                  /* of `modified`; empty if that is not known */
    time_t modified;
} ow_validators;

/* Validators with an ETag made from `hash`, and no date. */
ow_validators ow_validators_from_hash(uint64_t hash);

/* Sets the modification date, clamped to the current time. */
void ow_validators_set_date(ow_validators *validators, time_t modified);

typedef struct ow_range_result {
    int status; /* 200, 206, 304, 412 or 416 */
    uint64_t offset, length;
} ow_range_result;

/* The status and byte range for a GET or HEAD of a resource of `size` bytes. A header that is not
 * valid is ignored, and so is a request for several ranges. */
ow_range_result ow_evaluate_preconditions(const ow_message *request,
                                          const ow_validators *validators, uint64_t size);
