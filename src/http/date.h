/* HTTP's dates (RFC 9110, section 5.6.7), whatever the locale. */
#pragma once

#include "base/common.h"

#include <time.h>

constexpr size_t OW_DATE_SIZE = sizeof "Sun, 06 Nov 1994 08:49:37 GMT";

/* `timestamp` is between 1970 and 9999. */
void ow_date_write(char text[OW_DATE_SIZE], time_t timestamp);

/* The current date, valid until this thread's next call. */
ow_str ow_date_now(void);

/* Reads any of the three forms. False if `text` is not wholly one of them, or names no real day. */
bool ow_date_read(const char *text, time_t *timestamp);
