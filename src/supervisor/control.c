/* Receives commands, and sends readiness and heartbeats. */
#include "supervisor/control.h"

#include "runtime/crash.h"
#include "supervisor/launch.h"
#include "supervisor/systemd.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

void ow_control_init(ow_control *control) {
    *control = (ow_control){.channel = ow_launch_get_channel(), .image = OW_EMPTY_WORKER_IMAGE};
    if (!ow_control_is_supervised(control)) {
        control->heartbeat_ms = ow_systemd_get_watchdog_interval_ms();
        return;
    }
    ow_control_message message;
    if (ow_control_receive_message(control->channel, &message) != OW_CONTROL_RECEIVED ||
        message.type != OW_CONTROL_START) {
        ow_log_error(
            "cannot start",
            ow_field("error", "the supervisor uses another control protocol version: restart it"));
        _exit(EXIT_FAILURE);
    }
    control->heartbeat_ms = message.heartbeat_ms;
    control->image = message.image;
}

static void on_channel_readable(ow_watch *watch, unsigned) {
    ow_control *self = OW_CONTAINER_OF(watch, ow_control, watch);
    ow_control_message message;
    ow_control_receive_result result = ow_control_receive_message(self->channel, &message);
    /* The kernel clears PR_SET_PDEATHSIG if the program changes its user, so exit explicitly. */
    if (result == OW_CONTROL_CLOSED)
        _exit(EXIT_FAILURE);
    if (result != OW_CONTROL_RECEIVED)
        return;
    /* After any command, no successor is waiting, and the supervisor may exit first. */
    ow_crash_set_fast_exit(false);
    self->on_command(self->owner, message.type);
}

static void on_signal(ow_signal_watcher *watcher) {
    ow_control *self = watcher->signal_number == SIGINT
                           ? OW_CONTAINER_OF(watcher, ow_control, sigint_watcher)
                           : OW_CONTAINER_OF(watcher, ow_control, sigterm_watcher);
    ow_control_message_type command = self->signalled ? OW_CONTROL_CANCEL : OW_CONTROL_STOP;
    self->signalled = true;
    if (command == OW_CONTROL_STOP)
        ow_systemd_notify_stopping();
    self->on_command(self->owner, command);
}

static bool watch_signals(ow_control *self) {
    if (ow_signal_watcher_start(&self->sigint_watcher, ow_current.loop, SIGINT, on_signal))
        return false;
    if (!ow_signal_watcher_start(&self->sigterm_watcher, ow_current.loop, SIGTERM, on_signal))
        return true;
    ow_signal_watcher_restore(&self->sigint_watcher);
    return false;
}

bool ow_control_start(ow_control *control,
                      void (*on_command)(void *owner, ow_control_message_type command),
                      void *owner) {
    if (ow_control_is_supervised(control)
            ? !ow_loop_watch(&control->watch, control->channel, OW_READABLE, on_channel_readable)
            : !watch_signals(control))
        return false;
    control->on_command = on_command;
    control->owner = owner;
    return true;
}

void ow_control_stop(ow_control *control) {
    if (!control->on_command)
        return;
    ow_timer_stop(&control->heartbeat_timer);
    ow_loop_unwatch(&control->watch);
    if (!ow_control_is_supervised(control)) {
        ow_signal_watcher_restore(&control->sigint_watcher);
        ow_signal_watcher_restore(&control->sigterm_watcher);
    }
}

static void send_heartbeat(ow_timer *timer) {
    ow_control *self = OW_CONTAINER_OF(timer, ow_control, heartbeat_timer);
    if (ow_control_is_supervised(self))
        (void)ow_control_send_command(self->channel, OW_CONTROL_HEARTBEAT);
    else
        ow_systemd_notify_watchdog();
    ow_timer_start_after(timer, self->heartbeat_ms, send_heartbeat);
}

void ow_control_notify_ready(ow_control *control, const ow_config *config) {
    ow_worker_image *image = &control->image;
    ow_sockets_prune(&image->sockets);
    for (const ow_socket *entry = image->sockets.items;
         entry < image->sockets.items + image->sockets.count; entry++)
        if (!entry->claimed)
            ow_log_warn("nothing accepts on a socket from systemd", ow_field("name", entry->name));
    if (ow_control_is_supervised(control)) {
        ow_crash_set_fast_exit(true);
        ow_worker_image_capture(image, config);
        (void)ow_control_send_message(
            control->channel, (ow_control_message){.type = OW_CONTROL_READY, .image = *image});
    } else {
        ow_systemd_notify_ready("Serving");
    }
    ow_worker_image_close(image);
    if (control->heartbeat_ms)
        send_heartbeat(&control->heartbeat_timer);
}
