/* Declaring an application, and checking all of it before anything is served. */
#include "app/app.h"

#include "base/log/file.h"
#include "base/log/log.h"
#include "net/io.h"
#include "observe/access_log.h"
#include "runtime/threads.h"
#include "runtime/watchdog.h"
#include "server/tls/context.h"
#include "supervisor/supervisor.h"
#include "supervisor/systemd.h"

#include <outwait/testing.h>

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_LOOPS = 1024, MAX_THREADS = 32768, MAX_QUEUE_LENGTH = 1000000, EXIT_USAGE = 2 };

/* If stdin, stdout or stderr were closed, a socket could get its descriptor, and the log could go
 * to a client. */
static void occupy_standard_descriptors(void) {
    int fd = 0;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

static ow_app *create_app(int argc, char **argv, bool for_test) {
    static const ow_scope_kind kind = {.on_released = ow_scope_free};
    occupy_standard_descriptors();
    ow_control control;
    ow_control_init(&control);
    ow_config *config = for_test ? ow_config_new_for_test()
                                 : ow_worker_image_load_config(&control.image, argc, argv);
    ow_app *app = config ? ow_scope_new(sizeof *app, &kind, NULL) : NULL;
    if (!app) {
        if (config)
            ow_config_free(config);
        return NULL;
    }
    app->base.scope.name = "main";
    app->config = config;
    app->control = control;
    ow_web_service_init(&app->web_service, &app->base.scope, config);
    app->base.components = (ow_components){.config = config, .arena = app->base.scope.arena};
    ow_client_init(&app->client, &app->base.components);
    ow_web_service_register(&app->web_service, &app->base.components);
    ow_server_tls_declare(&app->base.components, &app->server);
    ow_current.scope = &app->base.scope;
    return app;
}

ow_app *ow_app_new(int argc, char **argv) {
    return create_app(argc, argv, false);
}

ow_app *ow_test_app(void) {
    return create_app(0, NULL, true);
}

static bool can_declare(ow_app *app, const char *caller) {
    return app && ow_web_service_check_declaring(&app->web_service, caller);
}

void ow_app_default(ow_app *app, const char *name, const char *value) {
    if (can_declare(app, __func__) && value)
        ow_config_set_default(app->config, name, value);
}

const char *ow_app_setting(ow_app *app, const char *name, const char *fallback, const char *help) {
    return can_declare(app, __func__) ? ow_config_get_string(app->config, name, fallback, help)
                                      : "";
}

ow_upstream *ow_app_upstream(ow_app *app, const char *name) {
    return can_declare(app, __func__) ? ow_client_upstream(&app->client, name) : NULL;
}

ow_controller *ow_app_controller(ow_app *app) {
    return app ? &app->web_service.root : NULL;
}

void ow_app_views_with(ow_app *app, const ow_views_options *options) {
    if (can_declare(app, "ow_app_views"))
        ow_views_declare(&app->web_service, options);
}

void ow_app_on_start(ow_app *app, ow_task_fn *hook, void *arg) {
    if (!can_declare(app, __func__))
        return;
    if (!hook)
        ow_config_add_error(app->config, NULL, "ow_app_on_start needs a hook");
    ow_start_hook **last = &app->hooks;
    while (*last)
        last = &(*last)->next;
    *last = ow_alloc(1, sizeof **last);
    if (*last)
        **last = (ow_start_hook){.run = hook, .arg = arg};
}

static int64_t count_usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static void configure_log(ow_app *app) {
    ow_config *config = app->config;
    static const char *const levels[] = {"debug", "info", "warn", "error", NULL};
    static const char *const formats[] = {"text", "json", NULL};
    int level = ow_config_get_choice(config, "log.level", OW_LOG_INFO, levels,
                                     "Minimum level that is logged: debug, info, warn or error");
    int format = ow_config_get_choice(config, "log.format", OW_LOG_TEXT, formats,
                                      "Log format: text or json");
    ow_log_configure((ow_log_level)level, (ow_log_format)format);
    app->log_file = ow_config_get_string(
        config, "log.file", "", "File to append to instead of standard error; may be rotated");
    ow_access_log_configure(&app->access_log, &app->web_service);
}

static bool open_log(const ow_app *app) {
    if (app->test || !*app->log_file || ow_log_file_open(app->log_file))
        return true;
    const char *reason = ow_errno_get_message(errno);
    ow_log_error("cannot open log.file", ow_field("file", app->log_file),
                 ow_field("error", reason));
    return false;
}

static void configure_thread_pools(ow_config *config, ow_thread_pools *thread_pools) {
    int64_t threads =
        ow_config_get_int(config, "pool.threads", OW_DEFAULT_POOL_THREADS, 1, MAX_THREADS,
                          "Maximum threads for blocking actions and pool jobs");
    int64_t queue =
        ow_config_get_int(config, "pool.queue", OW_DEFAULT_POOL_QUEUE, 0, MAX_QUEUE_LENGTH,
                          "Maximum jobs queued for a thread; further requests get 503");
    ow_thread_pools_init(thread_pools, (size_t)threads, (size_t)queue);
}

static void configure_lifetime(ow_app *app) {
    ow_config *config = app->config;
    app->supervisor_enabled =
        ow_config_get_bool(config, "server.supervisor", true,
                           "Replace a crashed worker, and reload on SIGHUP; off for a debugger");
    int64_t start_ms = ow_config_get_ms(config, "server.start_ms", 60000,
                                        "Startup timeout of every worker process but the first");
    app->shutdown_ms = ow_config_get_ms(config, "server.shutdown_ms", 30000,
                                        "Timeout for work in flight after SIGTERM");
    app->shutdown_delay_ms = ow_config_get_ms(
        config, "server.shutdown_delay_ms", 0,
        "Initial part of server.shutdown_ms: readiness fails, but requests are served");
    if (start_ms == 0)
        ow_config_add_error(config, "server.start_ms", "must be above 0; write off for no limit");
    if (app->shutdown_delay_ms == OW_NO_TIMEOUT ||
        (app->shutdown_delay_ms && app->shutdown_ms != OW_NO_TIMEOUT &&
         app->shutdown_delay_ms >= app->shutdown_ms))
        ow_config_add_error(config, "server.shutdown_delay_ms",
                            "must be 0, or less than server.shutdown_ms, which includes it");
    app->control.image.timeouts = (ow_worker_timeouts){start_ms, app->shutdown_ms};
}

/* A worker's configuration errors come from a reload, so they go to the running service's log. Its
 * warnings concern the environment, and the supervisor has already printed them. */
static ow_config_result finish_worker_config(ow_config *config) {
    char *report = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&report, &size);
    ow_config_result result = ow_config_finish(config, stdout, stream ? stream : stderr);
    if (stream && fclose(stream) == 0 && result == OW_CONFIG_INVALID)
        for (ow_str rest = {report, size}; rest.len;) {
            ow_str line = ow_str_cut(&rest, '\n');
            ow_log_error("cannot start", ow_field("error", line));
        }
    free(report);
    return result;
}

static ow_config_result configure_app(ow_app *app) {
    ow_config *config = app->config;
    ow_server_init(&app->server, config, &app->web_service.service);
    app->loop_count =
        (size_t)ow_config_get_int(config, "server.loops", count_usable_cores(), 1, MAX_LOOPS,
                                  "Event loop threads; by default one per core");
    if (app->test)
        app->loop_count = 1;
    ow_web_service_configure(&app->web_service);
    ow_health_configure(app);
    ow_watchdog_add(&app->base.components);
    configure_lifetime(app);
    app->pace_us =
        ow_config_get_int(config, "server.pace_us", 250, 0, 10000,
                          "Maximum interval for which a busy loop batches events; 0 disables it");
    configure_thread_pools(config, &app->thread_pools);
    configure_log(app);
    ow_diagnostics_configure(&app->diagnostics, config);
    ow_tracer_configure(&app->tracer, &app->web_service, &app->client, app->loop_count);
    ow_components_configure(&app->base.components, app->loop_count);
    if (app->base.scope.cancelled)
        ow_config_add_error(config, NULL, "in main: %s", ow_error());
    return ow_control_is_supervised(&app->control) ? finish_worker_config(config)
                                                   : ow_config_finish(config, stdout, stderr);
}

static int supervise_or_serve(ow_app *app) {
    (void)signal(SIGPIPE, SIG_IGN); /* libraries and the log write with no MSG_NOSIGNAL */
    (void)signal(SIGXFSZ, SIG_IGN); /* an upload over RLIMIT_FSIZE fails only its request */
    ow_worker_image *image = &app->control.image;
    bool first_process = !app->test && !ow_control_is_supervised(&app->control);
    if (first_process && !ow_systemd_adopt_sockets(&image->sockets))
        return EXIT_FAILURE;
    if (!first_process || !app->supervisor_enabled)
        return ow_app_serve(app) ? EXIT_SUCCESS : EXIT_FAILURE;
    /* the configuration file may be a pipe, which can be read only once */
    ow_worker_image_capture(image, app->config);
    return ow_supervisor_run(image, app->control.heartbeat_ms);
}

int ow_app_run(ow_app *app) {
    if (!app)
        ow_log_error("cannot start", ow_field("error", ow_status_message(OW_NO_MEMORY)));
    if (!can_declare(app, __func__))
        return EXIT_FAILURE;

    ow_config_result result = configure_app(app);
    int status = result == OW_CONFIG_HELP_PRINTED ? EXIT_SUCCESS : EXIT_USAGE;
    ow_current.scope = NULL;
    if (result == OW_CONFIG_OK)
        status = open_log(app) ? supervise_or_serve(app) : EXIT_FAILURE;

    ow_config *config = app->config; /* cleanups may still use its strings */
    ow_worker_image_close(&app->control.image);
    ow_thread_pools_free(&app->thread_pools);
    ow_server_free(&app->server);
    ow_components_free(&app->base.components);
    ow_scope_close(&app->base.scope);
    ow_config_free(config);
    return status;
}
