/* The probe: the application that benchmarks and acceptance checks drive from outside. It is
 * written as a user would write it, on the public API and the default settings. */
#pragma once

#include <outwait.h>

#define PROBE_MAX_MS INT32_MAX

void probe_action_routes(ow_app *app);
void probe_data_routes(ow_app *app);
void probe_local_routes(ow_app *app);
void probe_static_routes(ow_app *app);
void probe_stream_routes(ow_app *app);
void probe_sweep_routes(ow_app *app);
void probe_page_routes(ow_app *app);
void probe_upstream_routes(ow_app *app);
