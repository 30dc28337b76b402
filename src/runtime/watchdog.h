/* The watchdog: a thread that logs the route and backtrace of user code that blocks its loop. */
#pragma once

#include "runtime/component.h"

/* Adds it to the application, before the components are configured. */
void ow_watchdog_add(ow_components *components);
