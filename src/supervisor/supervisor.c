/* Decides which worker processes run.
 *
 * The `current` worker runs `image`, and is restarted from it if it exits. A reload starts a
 * `candidate` from disk; only when the candidate is ready does it become `current`, and its image
 * replace `image`. All other workers are draining. The supervisor reads no settings after it
 * starts: a worker binds any sockets that it lacks, and sends them back when it is ready. */
#include "supervisor/supervisor.h"

#include "async/loop.h"
#include "net/io.h"
#include "supervisor/launch.h"
#include "supervisor/signal_pipe.h"
#include "supervisor/systemd.h"
#include "supervisor/worker_process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    STABLE_UPTIME_MS = 1000,    /* an exit after serving this long is not part of a crash loop */
    MAX_IMMEDIATE_RESTARTS = 3, /* consecutive, before the first backoff */
    SHORT_BACKOFF_MS = 25,      /* if the worker had served: a client may cause the crashes */
    INITIAL_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 5000,
    MAX_WORKERS = 8,
    SIGNAL_EXIT_BASE = 128, /* plus the signal's number is the exit status, as in a shell */
};

typedef enum { STARTING, RUNNING, STOPPING } phase;

static const int signal_numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

typedef struct {
    phase phase;
    ow_worker_image image;
    int64_t heartbeat_ms;
    int exit_status;

    ow_list workers; /* oldest first */
    size_t worker_count;
    ow_worker_process *current, *candidate; /* either may be NULL */
    bool serving;                           /* `current` is ready, */
    ow_time serving_since;                  /* and has been since then */
    bool reload_requested;
    unsigned restart_count; /* since a worker last reached STABLE_UPTIME_MS */
    int64_t backoff_ms;

    ow_poller poller;
    ow_timer_heap timers;
    ow_watch signal_watch;
    ow_timer restart_timer;
} supervisor;

static void on_message(ow_worker_process *worker, ow_control_message *message);

static ow_worker_process *start_worker(supervisor *self, const ow_worker_image *image) {
    ow_worker_process *worker =
        ow_worker_process_start(&self->poller, &self->timers, image, self->heartbeat_ms);
    if (!worker) {
        const char *reason = ow_errno_get_message(errno);
        ow_log_error("cannot start a worker", ow_field("program", ow_launch_get_path()),
                     ow_field("error", reason));
        return NULL;
    }
    worker->owner = self;
    worker->on_message = on_message;
    ow_list_push_back(&self->workers, &worker->link);
    self->worker_count++;
    return worker;
}

static void schedule_restart(supervisor *self);

static void restart_worker(ow_timer *timer) {
    supervisor *self = OW_CONTAINER_OF(timer, supervisor, restart_timer);
    self->current = start_worker(self, &self->image);
    if (!self->current)
        schedule_restart(self);
}

static void schedule_restart(supervisor *self) {
    if (++self->restart_count <= MAX_IMMEDIATE_RESTARTS) {
        self->backoff_ms = 0;
    } else {
        int64_t doubled = OW_MIN(OW_MAX(2 * self->backoff_ms, INITIAL_BACKOFF_MS), MAX_BACKOFF_MS);
        self->backoff_ms = self->serving ? SHORT_BACKOFF_MS : doubled;
        ow_log_warn("worker crash loop; backing off", ow_field("ms", self->backoff_ms));
    }
    ow_systemd_notify_status("Restarting a worker that exited");
    ow_timer_start(&self->timers, &self->restart_timer,
                   ow_time_after(ow_clock_read(), self->backoff_ms), restart_worker);
}

static void fail_reload(const char *reason) {
    ow_log_error("reload failed; keeping the old program and settings", ow_field("error", reason));
    ow_systemd_notify_ready("The last reload failed; see the log");
}

/* Reload requests that arrive while a reload cannot start are coalesced into one. */
static void start_pending_reload(supervisor *self) {
    if (!self->reload_requested || self->phase != RUNNING || self->candidate)
        return;
    if (self->worker_count >= MAX_WORKERS) {
        ow_worker_process *oldest = OW_CONTAINER_OF(self->workers.next, ow_worker_process, link);
        ow_log_info("reload deferred until an old worker exits", ow_field("pid", oldest->pid));
        ow_worker_process_send_command(oldest, OW_CONTROL_DRAIN_FAST);
        return;
    }
    self->reload_requested = false;
    ow_log_info("reloading");
    ow_systemd_notify_reloading();
    ow_worker_image from_disk = self->image;
    from_disk.executable_fd = from_disk.config_fd = -1;
    self->candidate = start_worker(self, &from_disk);
    if (!self->candidate)
        fail_reload("the new worker could not be started");
}

static void promote_candidate(supervisor *self) {
    if (self->current)
        ow_worker_process_send_command(self->current, OW_CONTROL_DRAIN);
    self->current = self->candidate;
    self->candidate = NULL;
    self->restart_count = 0;
    ow_timer_stop(&self->restart_timer);
}

static void on_ready(supervisor *self, ow_worker_process *worker, ow_worker_image *image) {
    bool reloaded = worker == self->candidate;
    ow_worker_image_close(&self->image);
    self->image = *image;
    if (reloaded)
        promote_candidate(self);
    self->phase = RUNNING;
    self->serving = true;
    self->serving_since = ow_clock_read();
    if (reloaded)
        ow_log_info("reloaded", ow_field("pid", worker->pid));
    if (!self->candidate) /* or systemd would consider the reload complete */
        ow_systemd_notify_ready("Serving");
    start_pending_reload(self);
}

static void on_message(ow_worker_process *worker, ow_control_message *message) {
    supervisor *self = worker->owner;
    bool is_active = worker == self->current || worker == self->candidate;
    if (message->type == OW_CONTROL_HEARTBEAT && (is_active || self->phase == STOPPING))
        ow_systemd_notify_watchdog();
    if (message->type != OW_CONTROL_READY)
        return;
    if (is_active) {
        on_ready(self, worker, &message->image);
    } else { /* READY raced with the drain command, and has stopped its kill timer */
        ow_worker_image_close(&message->image);
        ow_worker_process_send_command(worker, OW_CONTROL_DRAIN_FAST);
    }
}

static void stop_workers(supervisor *self) {
    ow_control_message_type command = self->phase == STOPPING ? OW_CONTROL_CANCEL : OW_CONTROL_STOP;
    if (command == OW_CONTROL_STOP)
        ow_systemd_notify_stopping();
    self->phase = STOPPING;
    self->current = self->candidate = NULL;
    ow_timer_stop(&self->restart_timer);
    /* So that connections are refused once no worker accepts. */
    ow_worker_image_close(&self->image);
    OW_LIST_FOR_EACH (link, &self->workers)
        ow_worker_process_send_command(OW_CONTAINER_OF(link, ow_worker_process, link), command);
}

static void log_worker_exit(const ow_worker_process *worker, int wait_status) {
    ow_log_field cause = ow_field("status", WEXITSTATUS(wait_status));
    if (worker->timed_out)
        cause = ow_field("error", "killed after exceeding server.start_ms or server.shutdown_ms");
    else if (WIFSIGNALED(wait_status))
        cause = ow_field("signal", strsignal(WTERMSIG(wait_status)));
    ow_log_error("worker ended", ow_field("pid", worker->pid), cause);
}

static void on_current_exited(supervisor *self) {
    if (self->serving && ow_clock_read() - self->serving_since >= STABLE_UPTIME_MS * OW_MS)
        self->restart_count = 0;
    self->current = NULL;
    schedule_restart(self);
    self->serving = false;
}

static void on_worker_exited(supervisor *self, ow_worker_process *worker, int wait_status) {
    ow_worker_process_read_messages(worker); /* it may have become ready just before */
    ow_list_remove(&worker->link);
    self->worker_count--;
    /* A worker that exits by itself has logged the cause, which suffices unless the service
     * continues. */
    bool unexpected = wait_status != 0 || worker == self->current || worker == self->candidate;
    if (WIFSIGNALED(wait_status) || (unexpected && self->phase == RUNNING))
        log_worker_exit(worker, wait_status);

    if (self->phase != RUNNING) {
        if (self->exit_status == EXIT_SUCCESS)
            self->exit_status = WIFSIGNALED(wait_status) ? SIGNAL_EXIT_BASE + WTERMSIG(wait_status)
                                                         : WEXITSTATUS(wait_status);
        self->phase = STOPPING;
    } else if (worker == self->candidate) {
        self->candidate = NULL;
        fail_reload(worker->timed_out ? "the new worker was not ready within server.start_ms"
                                      : "the new worker exited before it was ready");
    } else if (worker == self->current) {
        on_current_exited(self);
    }
    ow_worker_process_free(worker);
}

static ow_worker_process *find_worker(supervisor *self, pid_t pid) {
    OW_LIST_FOR_EACH (link, &self->workers)
        if (OW_CONTAINER_OF(link, ow_worker_process, link)->pid == pid)
            return OW_CONTAINER_OF(link, ow_worker_process, link);
    return NULL;
}

/* Waits for any child, since as process 1 we inherit every orphan. */
static void reap_children(supervisor *self) {
    int wait_status = 0;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        ow_worker_process *worker = find_worker(self, pid);
        if (worker) {
            on_worker_exited(self, worker, wait_status);
            start_pending_reload(self);
        }
    }
}

static void handle_signal(supervisor *self, int number) {
    if (number == SIGCHLD) {
        reap_children(self);
    } else if (number == SIGHUP) {
        self->reload_requested = true;
        start_pending_reload(self);
    } else if (number == SIGINT || number == SIGTERM) {
        stop_workers(self);
    } else {
        OW_LIST_FOR_EACH (link, &self->workers)
            kill(OW_CONTAINER_OF(link, ow_worker_process, link)->pid, number);
    }
}

static void on_signals_readable(ow_watch *watch, unsigned) {
    for (int number; (number = ow_signal_pipe_read(watch->fd));)
        handle_signal(OW_CONTAINER_OF(watch, supervisor, signal_watch), number);
}

/* Until the next timer, rounded up; -1 if no timer is running. */
static int get_poll_timeout_ms(const supervisor *self) {
    ow_time deadline = ow_timer_heap_get_next_deadline(&self->timers);
    if (deadline == OW_NEVER)
        return -1;
    int64_t timeout_ms = (deadline - ow_clock_read() + OW_MS - 1) / OW_MS;
    return (int)OW_MIN(OW_MAX(timeout_ms, 0), INT32_MAX);
}

static void run_supervisor(supervisor *self) {
    ow_worker_image first = self->image;
    first.timeouts.start_ms = OW_NO_TIMEOUT; /* there is no other worker to fall back on */
    self->current = start_worker(self, &first);
    if (!self->current) {
        self->exit_status = EXIT_FAILURE;
        return;
    }
    while (self->phase != STOPPING || self->worker_count) {
        ow_poller_poll(&self->poller, get_poll_timeout_ms(self));
        ow_timer_heap_run_expired(&self->timers, ow_clock_read());
    }
}

/* False, with errno set, on failure. */
static bool open_poller(supervisor *self) {
    if (!ow_poller_open(&self->poller))
        return false;
    int fd = ow_signal_pipe_open(signal_numbers, OW_ARRAY_SIZE(signal_numbers));
    if (fd >= 0 &&
        ow_watch_start(&self->poller, &self->signal_watch, fd, OW_READABLE, on_signals_readable))
        return true;
    ow_poller_close(&self->poller);
    return false;
}

int ow_supervisor_run(ow_worker_image *image, int64_t heartbeat_ms) {
    supervisor self = {.image = *image, .heartbeat_ms = heartbeat_ms};
    if (!open_poller(&self)) {
        const char *reason = ow_errno_get_message(errno);
        ow_log_error("cannot start", ow_field("error", reason));
        return EXIT_FAILURE;
    }
    *image = OW_EMPTY_WORKER_IMAGE;
    ow_list_init(&self.workers);
    run_supervisor(&self);
    ow_poller_close(&self.poller);
    ow_worker_image_close(&self.image);
    return self.exit_status;
}
