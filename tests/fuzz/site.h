/* The application that the server fuzz targets connect to. */
#pragma once

#include "fuzz/peer.h"

#include <outwait/app.h>

enum { SLOW_MS = 3 };

/* For ow_test_run. It has /echo/{rest...}, /go?to=, and /slow, which takes SLOW_MS. */
ow_app *site_new(void);

/* Connects a new client to `app`. Call it from the test's task. */
fuzz_peer site_connect(ow_app *app);
