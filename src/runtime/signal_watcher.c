/* The signal handler writes to an eventfd. That is never closed, since the handler may still be
 * running on another thread when its watcher stops. */
#include "runtime/signal_watcher.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

static struct {
    atomic_int event_fd;
    bool has_event_fd;
    struct sigaction previous;
} signals[SIGSYS + 1];

static void handle_signal(int signal_number, siginfo_t *info, void *context) {
    const struct sigaction *previous = &signals[signal_number].previous;
    int saved_errno = errno;
    (void)eventfd_write(signals[signal_number].event_fd, 1);
    errno = saved_errno;
    if (previous->sa_handler == SIG_DFL || previous->sa_handler == SIG_IGN)
        return;
    if (previous->sa_flags & SA_SIGINFO)
        previous->sa_sigaction(signal_number, info, context);
    else
        previous->sa_handler(signal_number);
}

static bool install_handler(int signal_number) {
    if (!signals[signal_number].has_event_fd) {
        signals[signal_number].event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
        signals[signal_number].has_event_fd = signals[signal_number].event_fd >= 0;
    }
    struct sigaction current;
    if (!signals[signal_number].has_event_fd || sigaction(signal_number, NULL, &current) != 0)
        return false;
    /* Discard the signals that were counted for an earlier watcher. */
    while (eventfd_read(signals[signal_number].event_fd, &(eventfd_t){0}) == 0)
        continue;
    if (current.sa_sigaction == handle_signal)
        return true;
    signals[signal_number].previous = current;
    struct sigaction action = {.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sigaction(signal_number, &action, NULL) == 0;
}

static void on_readable(ow_watch *watch, unsigned) {
    ow_signal_watcher *self = OW_CONTAINER_OF(watch, ow_signal_watcher, watch);
    if (eventfd_read(watch->fd, &(eventfd_t){0}) == 0)
        self->on_signal(self);
}

int ow_signal_watcher_start(ow_signal_watcher *self, ow_loop *loop, int signal_number,
                            void (*on_signal)(ow_signal_watcher *watcher)) {
    *self =
        (ow_signal_watcher){.loop = loop, .signal_number = signal_number, .on_signal = on_signal};
    if (!install_handler(signal_number) ||
        !ow_watch_start(&loop->poller, &self->watch, signals[signal_number].event_fd, OW_READABLE,
                        on_readable))
        return errno;
    return 0;
}

void ow_signal_watcher_stop(ow_signal_watcher *self) {
    ow_watch_stop(&self->loop->poller, &self->watch);
}

void ow_signal_watcher_restore(ow_signal_watcher *self) {
    ow_signal_watcher_stop(self);
    (void)sigaction(self->signal_number, &signals[self->signal_number].previous, NULL);
}
