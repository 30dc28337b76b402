/* The endpoints for liveness and readiness. */
#pragma once

#include <outwait/health.h>

typedef struct ow_health {
    struct ow_ready_check *checks;
    size_t check_count;
    int64_t timeout_ms;
} ow_health;

/* Reads the settings and adds the routes, after the application has declared all its routes. */
void ow_health_configure(ow_app *app);
