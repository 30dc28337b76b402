/* The application: app.c collects what `main` declares, and serve.c runs it. */
#pragma once

#include "app/health.h"
#include "async/thread_pool.h"
#include "client/client.h"
#include "observe/diagnostics/diagnostics.h"
#include "observe/tracing/tracer.h"
#include "server/server.h"
#include "supervisor/control.h"
#include "web/routing/service.h"

#include <outwait/app.h>

typedef struct ow_start_hook {
    struct ow_start_hook *next;
    ow_task_fn *run;
    void *arg;
} ow_start_hook;

/* The task that the test kit runs instead of the listener. */
typedef struct ow_app_test {
    ow_start_hook task;
    ow_status status; /* of the task, or the error that prevented it from running */
} ow_app_test;

struct ow_app {
    ow_app_base base;
    ow_config *config;
    ow_web_service web_service;
    ow_client client; /* the first component */
    ow_server server;
    ow_diagnostics diagnostics;
    ow_thread_pools thread_pools;
    ow_health health;
    ow_tracer tracer;
    ow_request_observer access_log;
    const char *log_file; /* empty for standard error */
    ow_start_hook *hooks;
    ow_app_test *test; /* or NULL */
    size_t loop_count;
    int64_t shutdown_ms, shutdown_delay_ms, pace_us;
    bool supervisor_enabled;
    ow_control control;
};

/* Runs the loops until shutdown or a startup failure. False on failure. */
bool ow_app_serve(ow_app *app);
