/* Handles: weak references that other threads can look up safely after the object is freed.
 *
 * One lock guards the process-wide table. While the lock is held, an object that was found cannot
 * be unregistered, and so stays valid. */
#pragma once

#include "base/common.h"

#include <outwait/promise.h>

typedef ow_promise ow_handle;

/* `kind` is any address that identifies the object's type. False for lack of memory. */
bool ow_handle_register(ow_handle *handle, const void *kind, void *object);

void ow_handles_lock(void);
void ow_handles_unlock(void);

/* Under the lock. Each returns the object, or NULL if the handle has been unregistered. */
void *ow_handle_find(ow_handle handle, const void *kind);
void *ow_handle_unregister(ow_handle handle, const void *kind);
