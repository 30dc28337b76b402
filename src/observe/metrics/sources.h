/* The objects that the diagnostics read. All of them outlive the diagnostics thread. */
#pragma once

#include "async/thread_pool.h"
#include "client/client.h"
#include "observe/tracing/tracer.h"
#include "server/server.h"
#include "web/routing/service.h"

typedef struct ow_diagnostics_sources {
    ow_web_service *web_service;
    const ow_server *server; /* also gives the loops */
    const ow_client *client;
    const ow_components *components;
    ow_thread_pools *thread_pools;
    const ow_tracer *tracer;
} ow_diagnostics_sources;
