/* Exchanges messages with one worker process, and enforces its timeouts. */
#include "supervisor/worker_process.h"

#include "async/loop.h"
#include "supervisor/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* After cancelling, a worker exits by itself sooner than this, unless its first loop is blocked. */
enum { GRACE_MS = 10000 };

static void on_timeout(ow_timer *timer) {
    ow_worker_process *self = OW_CONTAINER_OF(timer, ow_worker_process, kill_timer);
    self->timed_out = true;
    kill(self->pid, SIGKILL);
}

/* Never postpones a deadline that is already set. */
static void arm_kill_timer(ow_worker_process *self, int64_t ms, int64_t grace_ms) {
    if (ms == OW_NO_TIMEOUT)
        return;
    ow_time deadline = ow_time_after(ow_clock_read(), ms + grace_ms);
    if (deadline < ow_timer_get_deadline(&self->kill_timer))
        ow_timer_start(self->timers, &self->kill_timer, deadline, on_timeout);
}

void ow_worker_process_send_command(ow_worker_process *worker, ow_control_message_type command) {
    (void)ow_control_send_command(worker->channel, command);
    arm_kill_timer(worker, command == OW_CONTROL_CANCEL ? 0 : worker->timeouts.shutdown_ms,
                   GRACE_MS);
}

void ow_worker_process_read_messages(ow_worker_process *worker) {
    ow_control_message message;
    ow_control_receive_result result;
    while ((result = ow_control_receive_message(worker->channel, &message)) ==
           OW_CONTROL_RECEIVED) {
        if (worker->timed_out) { /* already killed, so ignore the message */
            ow_worker_image_close(&message.image);
            continue;
        }
        if (message.type == OW_CONTROL_READY) {
            worker->timeouts = message.image.timeouts;
            ow_timer_stop(&worker->kill_timer);
        }
        worker->on_message(worker, &message);
    }
    if (result == OW_CONTROL_CLOSED)
        ow_watch_stop(worker->poller, &worker->watch);
}

static void on_readable(ow_watch *watch, unsigned) {
    ow_worker_process_read_messages(OW_CONTAINER_OF(watch, ow_worker_process, watch));
}

void ow_worker_process_free(ow_worker_process *worker) {
    ow_timer_stop(&worker->kill_timer);
    ow_watch_stop(worker->poller, &worker->watch);
    close(worker->channel);
    free(worker);
}

/* Takes ownership of `channel`, even on failure. */
static ow_worker_process *worker_process_new(ow_poller *poller, ow_timer_heap *timers,
                                             int channel) {
    ow_worker_process *self = calloc(1, sizeof *self);
    if (!self || !ow_watch_start(poller, &self->watch, channel, OW_READABLE, on_readable)) {
        free(self);
        close(channel);
        return NULL;
    }
    self->channel = channel;
    self->poller = poller;
    self->timers = timers;
    return self;
}

ow_worker_process *ow_worker_process_start(ow_poller *poller, ow_timer_heap *timers,
                                           const ow_worker_image *image, int64_t heartbeat_ms) {
    int socket_pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket_pair) != 0)
        return NULL;
    ow_worker_process *self = worker_process_new(poller, timers, socket_pair[0]);
    ow_control_message start_message = {
        .type = OW_CONTROL_START, .heartbeat_ms = heartbeat_ms, .image = *image};
    bool started = self && ow_control_send_message(self->channel, start_message) &&
                   (self->pid = ow_launch_worker(image->executable_fd, socket_pair[1])) > 0;
    int error = errno;
    close(socket_pair[1]);
    if (!started) {
        if (self)
            ow_worker_process_free(self);
        errno = error;
        return NULL;
    }
    self->timeouts = image->timeouts;
    arm_kill_timer(self, image->timeouts.start_ms, 0);
    return self;
}
