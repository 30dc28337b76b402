/* Promises, for the framework's own use. */
#pragma once

#include <outwait/promise.h>

/* As ow_promise_new, for a promise that another task will settle: virtual time does not wait for
 * it. */
ow_future *ow_promise_new_internal(ow_promise *promise, const char *name);
