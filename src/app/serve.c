/* Running an application: start the loops, run the start hooks, accept, and shut down.
 *
 * The first loop runs on the main thread and sends the commands. Shutdown has two phases: work in
 * flight drains; then, after server.shutdown_ms or on a second signal, the remaining work is
 * cancelled. Every loop runs until all have drained, so a command never goes to a loop that has
 * exited. */
#include "app/app.h"

#include "async/stack.h"
#include "async/task.h"
#include "async/writes.h"
#include "base/log/log.h"
#include "net/io.h"
#include "runtime/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FINAL_FLUSH_MS = 100,        /* to send the responses of cancelled requests */
    DRAIN_IDLE_TIMEOUT_MS = 250, /* for a request that is in transit to an idle connection */
    MAX_DRAIN_IDLE_TIMEOUT_MS = 15000,
    TEST_TIMEOUT_MS = 24 * 60 * 60 * 1000,
    FORCED_EXIT_MS = 5000, /* for cancelled work to end */
};

/* In DELAYING_SHUTDOWN requests are still served, so that a load balancer has time to see readiness
 * fail. */
typedef enum { STARTING, TESTING, SERVING, DELAYING_SHUTDOWN, DRAINING, CANCELLING, EXITING } phase;

typedef struct app_runner app_runner;

typedef struct {
    app_runner *runner;
    ow_loop *loop;
    pthread_t thread;
    bool components_initialized; /* on this loop */
    ow_loop_callback start_command, drain_command, drain_fast_command, cancel_command,
        exit_command; /* posted to this loop */
    ow_loop_callback drained_callback;
    ow_loop_callback started_event, stopped_event; /* posted to the first loop */
    ow_timer final_flush_timer;
} loop_thread;

struct app_runner {
    ow_app *app;
    loop_thread *threads;
    size_t thread_count;        /* entries of `threads` that were started */
    size_t pending_event_count; /* started or stopped events still awaited */
    phase phase;
    bool failed, stop_requested;
    const ow_start_hook *next_hook;
    ow_scope *hook_scope; /* of the running hook */
    ow_loop_callback hook_callback;
    ow_timer delay_timer, shutdown_timer;
};

static void post_to_main_loop(loop_thread *self, ow_loop_callback *callback,
                              void (*run)(ow_loop_callback *)) {
    ow_loop_post(self->runner->threads[0].loop, callback, run);
}

static void broadcast_command(app_runner *self, size_t callback_offset,
                              void (*run)(ow_loop_callback *)) {
    for (loop_thread *thread = self->threads; thread < self->threads + self->thread_count; thread++)
        ow_loop_post(thread->loop, (ow_loop_callback *)(void *)((char *)thread + callback_offset),
                     run);
}

static void on_exit_command(ow_loop_callback *callback) {
    ow_timer_stop(&OW_CONTAINER_OF(callback, loop_thread, exit_command)->final_flush_timer);
    ow_loop_unref();
}

static void on_thread_stopped(ow_loop_callback *callback) {
    app_runner *self = OW_CONTAINER_OF(callback, loop_thread, stopped_event)->runner;
    if (--self->pending_event_count)
        return;
    self->phase = EXITING;
    ow_timer_stop(&self->shutdown_timer);
    ow_control_stop(&self->app->control);
    ow_diagnostics_stop(&self->app->diagnostics);
    broadcast_command(self, offsetof(loop_thread, exit_command), on_exit_command);
}

static void on_loop_drained(ow_loop_callback *callback) {
    loop_thread *self = OW_CONTAINER_OF(callback, loop_thread, drained_callback);
    ow_tracer_finish(&self->runner->app->tracer);
    ow_components_close_loop(&self->runner->app->base.components);
    post_to_main_loop(self, &self->stopped_event, on_thread_stopped);
}

static void on_drain_command(ow_loop_callback *callback) {
    loop_thread *self = OW_CONTAINER_OF(callback, loop_thread, drain_command);
    self->drained_callback.run = on_loop_drained;
    ow_tracer_flush(&self->runner->app->tracer);
    ow_loop_stop(&self->drained_callback);
    ow_server_drain(&self->runner->app->server, false);
}

static void on_drain_fast_command(ow_loop_callback *callback) {
    ow_server_drain(
        &OW_CONTAINER_OF(callback, loop_thread, drain_fast_command)->runner->app->server, false);
}

static void close_connections(ow_timer *timer) {
    ow_server_drain(&OW_CONTAINER_OF(timer, loop_thread, final_flush_timer)->runner->app->server,
                    true);
}

static void start_final_flush_timer(ow_loop_callback *callback) {
    ow_timer_start_after(&OW_CONTAINER_OF(callback, loop_thread, cancel_command)->final_flush_timer,
                         FINAL_FLUSH_MS, close_connections);
}

static void on_cancel_command(ow_loop_callback *callback) {
    loop_thread *self = OW_CONTAINER_OF(callback, loop_thread, cancel_command);
    if (self->loop->root_scope.ref_count)
        ow_scope_cancel(&self->loop->root_scope, OW_CANCELLED);
    /* Queued after the responses' flushes, since cancelling many requests can take longer than
     * FINAL_FLUSH_MS. */
    ow_loop_queue_flush(callback, start_final_flush_timer);
}

/* A pool job cannot be interrupted, and its memory cannot be freed while it runs. */
static void force_exit(ow_timer *) {
    ow_log_error("exiting with a pool job or a shield still running");
    ow_log_stop();
    _exit(EXIT_FAILURE);
}

static void cancel_remaining_work(ow_timer *timer) {
    app_runner *self = OW_CONTAINER_OF(timer, app_runner, shutdown_timer);
    ow_timer_start_after(timer, FORCED_EXIT_MS, force_exit);
    self->phase = CANCELLING;
    ow_log_warn("cancelling the remaining work");
    broadcast_command(self, offsetof(loop_thread, cancel_command), on_cancel_command);
}

static void start_drain(app_runner *self, int64_t drain_idle_timeout_ms, int64_t timeout_ms) {
    self->phase = DRAINING;
    self->pending_event_count = self->thread_count;
    self->app->server.drain_idle_timeout_ms = drain_idle_timeout_ms;
    ow_server_stop_accepting(&self->app->server);
    ow_timer_start_after(&self->shutdown_timer, timeout_ms, cancel_remaining_work);
    broadcast_command(self, offsetof(loop_thread, drain_command), on_drain_command);
}

static void stop_app(app_runner *self) {
    start_drain(self, DRAIN_IDLE_TIMEOUT_MS, self->app->shutdown_ms);
}

static void end_shutdown_delay(ow_timer *timer) {
    app_runner *self = OW_CONTAINER_OF(timer, app_runner, delay_timer);
    int64_t timeout_ms = self->app->shutdown_ms;
    ow_timer_stop(timer);
    start_drain(self, DRAIN_IDLE_TIMEOUT_MS,
                timeout_ms == OW_NO_TIMEOUT ? timeout_ms
                                            : timeout_ms - self->app->shutdown_delay_ms);
}

static void begin_shutdown(app_runner *self) {
    self->phase = DELAYING_SHUTDOWN;
    if (self->app->shutdown_delay_ms)
        ow_timer_start_after(&self->delay_timer, self->app->shutdown_delay_ms, end_shutdown_delay);
    else
        end_shutdown_delay(&self->delay_timer);
    ow_log_info("stopping");
}

/* Closing an idle connection can race its next request, and closing after a response cannot.
 * Nothing waits for a replaced worker to exit, so it uses a much longer idle timeout. */
static void drain_after_reload(app_runner *self) {
    int64_t timeout_ms = self->app->shutdown_ms;
    int64_t drain_idle_timeout_ms = timeout_ms == OW_NO_TIMEOUT
                                        ? MAX_DRAIN_IDLE_TIMEOUT_MS
                                        : OW_MIN(timeout_ms / 2, MAX_DRAIN_IDLE_TIMEOUT_MS);
    start_drain(self, drain_idle_timeout_ms, timeout_ms);
    ow_diagnostics_close(&self->app->diagnostics);
    ow_log_info("retiring", ow_field("pid", getpid()));
}

static void shorten_drain(app_runner *self) {
    if (self->app->server.drain_idle_timeout_ms <= DRAIN_IDLE_TIMEOUT_MS)
        return;
    self->app->server.drain_idle_timeout_ms = DRAIN_IDLE_TIMEOUT_MS;
    broadcast_command(self, offsetof(loop_thread, drain_fast_command), on_drain_fast_command);
}

static void on_command(void *owner, ow_control_message_type command) {
    app_runner *self = owner;
    self->stop_requested = true;
    if (command == OW_CONTROL_STOP)
        self->app->server.is_shutting_down = true;
    if (self->phase == STARTING && self->hook_scope)
        ow_scope_cancel(self->hook_scope, OW_CANCELLED);
    else if (self->phase == SERVING && command == OW_CONTROL_DRAIN)
        drain_after_reload(self);
    else if (self->phase == SERVING)
        begin_shutdown(self);
    else if (self->phase == DELAYING_SHUTDOWN && command == OW_CONTROL_CANCEL)
        end_shutdown_delay(&self->delay_timer);

    if (self->phase == DRAINING && command == OW_CONTROL_CANCEL)
        cancel_remaining_work(&self->shutdown_timer);
    else if (self->phase == DRAINING && command != OW_CONTROL_DRAIN)
        shorten_drain(self);
}

static void report_start_failure(app_runner *self, const char *reason) {
    ow_log_error("cannot start", ow_field("error", reason));
    self->failed = true;
}

static void run_next_hook(ow_loop_callback *callback);

static void on_hook_returned(void *owner, ow_status status) {
    app_runner *self = owner;
    ow_scope *scope = self->hook_scope;
    if (status != OW_OK && !self->stop_requested) {
        ow_scope_log(scope, OW_LOG_ERROR, self->phase == TESTING ? "test failed" : "cannot start",
                     status);
        self->failed = true;
    }
    if (self->app->test && (status != OW_OK || self->phase == TESTING))
        self->app->test->status = status;
    ow_scope_move_cleanups(scope, &self->app->base.scope);
    self->hook_scope = NULL;
    ow_scope_close(scope);
    ow_loop_queue_ready(&self->hook_callback, run_next_hook);
}

static ow_status run_start_hook(void *arg) {
    const ow_start_hook *hook = arg;
    ow_current.scope->joins_tasks = true;
    return ow_complete_writes(hook->run(hook->arg));
}

static void run_hook(app_runner *self, const ow_start_hook *hook, const char *name,
                     int64_t timeout_ms) {
    static const ow_scope_kind kind = {0};
    ow_arena *arena = self->app->base.scope.arena;
    self->hook_scope = ow_arena_alloc(arena, sizeof *self->hook_scope);
    if (!self->hook_scope) {
        report_start_failure(self, ow_status_message(OW_NO_MEMORY));
        stop_app(self);
        return;
    }
    ow_scope_open(self->hook_scope, &kind, &ow_current.loop->root_scope, arena);
    self->hook_scope->name = name;
    ow_scope_set_deadline(self->hook_scope, ow_time_after(ow_clock_now(), timeout_ms));
    if (self->phase == TESTING) /* a test is a client, and may disconnect from a request */
        ow_task_run(self->hook_scope, hook->run, hook->arg, on_hook_returned, self);
    else
        ow_task_run(self->hook_scope, run_start_hook, (void *)hook, on_hook_returned, self);
}

static void enter_serving_phase(app_runner *self) {
    ow_app *app = self->app;
    self->phase = SERVING;
    ow_diagnostics_open(&app->diagnostics);
    ow_control_notify_ready(&app->control, app->config);
    ow_socket_log(OW_LOG_INFO, "listening", &app->server.options.address, app->server.tls != NULL,
                  ow_field("loops", app->loop_count));
}

static void run_next_hook(ow_loop_callback *callback) {
    app_runner *self = OW_CONTAINER_OF(callback, app_runner, hook_callback);
    const ow_start_hook *hook = self->next_hook;
    if (self->failed || self->stop_requested || self->phase == TESTING) {
        stop_app(self);
    } else if (hook) {
        self->next_hook = hook->next;
        run_hook(self, hook, "a start hook", OW_DEFAULT_TIMEOUT_MS);
    } else if (self->app->test) {
        self->phase = TESTING;
        run_hook(self, &self->app->test->task, "the test", TEST_TIMEOUT_MS);
    } else if (ow_server_accept(&self->app->server)) {
        enter_serving_phase(self);
    } else {
        report_start_failure(self, ow_status_message(OW_NO_MEMORY));
        stop_app(self);
    }
}

static void on_thread_started(ow_loop_callback *callback) {
    loop_thread *thread = OW_CONTAINER_OF(callback, loop_thread, started_event);
    app_runner *self = thread->runner;
    bool receives_commands = thread == self->threads && !self->app->test;
    if (!thread->components_initialized ||
        (receives_commands && !ow_control_start(&self->app->control, on_command, self)))
        report_start_failure(self, ow_status_message(OW_NO_MEMORY));
    if (--self->pending_event_count == 0)
        ow_loop_queue_ready(&self->hook_callback, run_next_hook);
}

static void on_start_command(ow_loop_callback *callback) {
    loop_thread *self = OW_CONTAINER_OF(callback, loop_thread, start_command);
    ow_loop_ref();
    self->loop->on_settled =
        self->runner->app->web_service.observers ? ow_observers_notify_settled : NULL;
    self->components_initialized = ow_components_init_loop(&self->runner->app->base.components);
    post_to_main_loop(self, &self->started_event, on_thread_started);
}

static void *run_loop_thread(void *self) {
    ow_loop_run(((loop_thread *)self)->loop);
    return NULL;
}

static void run_loop_threads(app_runner *self) {
    for (self->thread_count = 1; self->thread_count < self->app->loop_count; self->thread_count++) {
        loop_thread *next = &self->threads[self->thread_count];
        int error = pthread_create(&next->thread, NULL, run_loop_thread, next);
        if (error) {
            report_start_failure(self, ow_errno_get_message(error));
            break;
        }
    }
    self->pending_event_count = self->thread_count;
    broadcast_command(self, offsetof(loop_thread, start_command), on_start_command);
    ow_loop_run(self->threads[0].loop);
    for (size_t i = 1; i < self->thread_count; i++)
        pthread_join(self->threads[i].thread, NULL);
}

static bool listen_for_requests(app_runner *self, ow_loop **loops) {
    ow_app *app = self->app;
    int listener = ow_sockets_listen(&app->control.image.sockets, OW_SERVER_SOCKET,
                                     &app->server.options.address);
    if (listener < 0)
        return false;
    if (!ow_server_listen(&app->server, listener, loops, app->loop_count))
        report_start_failure(self, ow_status_message(OW_NO_MEMORY));
    return !self->failed;
}

static bool start_diagnostics(ow_app *app) {
    ow_diagnostics_sources sources = {&app->web_service,     &app->server,       &app->client,
                                      &app->base.components, &app->thread_pools, &app->tracer};
    return ow_diagnostics_start(&app->diagnostics, sources, &app->control.image.sockets);
}

static bool prepare_loops(app_runner *self, ow_loop **loops) {
    for (size_t i = 0; i < self->app->loop_count; i++) {
        loops[i] = ow_loop_new(i, &self->app->thread_pools, self->app->test != NULL);
        if (!loops[i]) {
            report_start_failure(self, ow_errno_get_message(errno));
            return false;
        }
        loops[i]->coalescer.max_interval = self->app->pace_us * OW_MS / 1000;
        self->threads[i] = (loop_thread){.runner = self, .loop = loops[i]};
    }
    if (self->app->test)
        return true;
    if (ow_stack_get_capacity() != SIZE_MAX)
        ow_log_info("this kernel limits the requests that can wait at once; Linux 6.13 does not",
                    ow_field("limit", ow_stack_get_capacity()),
                    ow_field("raise", "vm.max_map_count"));
    return listen_for_requests(self, loops) && start_diagnostics(self->app);
}

bool ow_app_serve(ow_app *app) {
    app_runner self = {.app = app, .next_hook = app->hooks};
    self.threads = ow_arena_alloc(app->base.scope.arena, app->loop_count * sizeof *self.threads);
    ow_loop **loops =
        ow_arena_alloc_aligned(app->base.scope.arena, app->loop_count * sizeof(ow_loop *));
    /* A test writes its own log lines, in order with its other output. */
    if (!self.threads || !loops || (!app->test && !ow_log_start())) {
        report_start_failure(&self, ow_status_message(OW_NO_MEMORY));
        return false;
    }
    bool prepared = prepare_loops(&self, loops);
    if (prepared)
        run_loop_threads(&self);
    ow_diagnostics_free(&app->diagnostics);
    for (size_t i = 0; i < app->loop_count && loops[i]; i++)
        ow_loop_free(loops[i]);
    ow_log_stop();
    return prepared && !self.failed;
}
