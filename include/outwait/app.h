/* The application: declares settings, upstreams and hooks, and runs the server. See route.h for
 * routes.
 *
 * Call these from `main`. They need no error checks: each error is recorded, and ow_app_run reports
 * them all and returns without serving.
 *
 * `main` runs in the supervisor process and again in each worker, so it should only declare
 * things. */
#ifndef OUTWAIT_APP_H
#define OUTWAIT_APP_H

#include <outwait/client.h>
#include <outwait/route.h>
#include <outwait/scope.h>

/* Reads the command-line flags, the environment and the configuration file. Until ow_app_run, the
 * current scope is one that lives as long as the application and cannot suspend. */
OW_API ow_app *ow_app_new(int argc, char **argv);

/* Sets the default of a setting, such as "server.port". The configuration file, the environment and
 * flags still override it. A NULL `value` is a no-op. For a custom setting, call it before
 * ow_app_setting. */
OW_API void ow_app_default(ow_app *app, const char *name, const char *value);

/* Declares a custom setting, such as "shop.currency", and returns its value. `fallback` is the
 * default; NULL makes the setting required. `help` is its description in --help. */
OW_API const char *ow_app_setting(ow_app *app, const char *name, const char *fallback,
                                  const char *help);

/* Declares an upstream, whose URL is the setting "upstream.NAME.url". Any event loop may use it. */
OW_API ow_upstream *ow_app_upstream(ow_app *app, const char *name);

/* Runs `hook(arg)` as a task in each worker before it accepts requests. Use it to open resources
 * and start long-running background jobs. Hooks run in order, and a failure stops the worker. Their
 * memory and their ow_defer cleanups live until the worker has stopped. */
OW_API void ow_app_on_start(ow_app *app, ow_task_fn *hook, void *arg);

/* Serves until SIGINT or SIGTERM, drains in-flight work, frees the application, and returns the
 * exit status for `main`. Unless "server.supervisor" is off, a worker process serves, and this
 * process replaces it after a crash or on SIGHUP. Blocks. */
OW_API int ow_app_run(ow_app *app);

#endif
