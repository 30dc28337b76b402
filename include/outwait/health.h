/* Health checks. Every application serves GET /healthz (liveness) while it runs, and GET /readyz
 * (readiness) while it should receive traffic. Both bypass all filters. */
#ifndef OUTWAIT_HEALTH_H
#define OUTWAIT_HEALTH_H

#include <outwait/app.h>

/* Adds a readiness check. Call it from `main`. Each request to /readyz runs all checks
 * concurrently, as tasks on that request's loop, so they may suspend. If one fails or exceeds
 * "health.timeout_ms", the response is 503. The client sees `name`, which is copied; the error is
 * logged. */
OW_API void ow_app_ready_check(ow_app *app, const char *name, ow_task_fn *check, void *arg);

#endif
