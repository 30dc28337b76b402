/* Readiness of descriptors, by epoll. It is level-triggered, and belongs to one thread.
 *
 * Only starting a watch can fail. Reducing `interest` costs no system call until the kernel reports
 * an event outside it, since most sockets are resumed or closed before that. */
#pragma once

#include "base/common.h"

#include <sys/epoll.h>

enum { OW_READABLE = EPOLLIN, OW_WRITABLE = EPOLLOUT, OW_POLL_ERROR = EPOLLERR };

typedef struct ow_watch ow_watch;

/* `events` is the ready subset of `interest`; after a hang-up or an error, all of `interest`. An
 * error adds OW_POLL_ERROR. The callback may stop and free any watch. */
typedef void ow_watch_callback(ow_watch *watch, unsigned events);

/* A zeroed watch is stopped. */
struct ow_watch {
    ow_watch_callback *on_ready;
    int fd; /* still set after ow_watch_stop */
    uint8_t interest, registered;
};

typedef struct ow_poller {
    int fd;
    int next, count; /* the part of the batch that is still to be delivered */
    struct epoll_event batch[1024];
} ow_poller;

/* False, with errno set, on failure. */
bool ow_poller_open(ow_poller *poller);
void ow_poller_close(ow_poller *poller);

/* Waits up to `timeout_ms`, or indefinitely for -1, and dispatches all ready events. A signal may
 * end the wait early. */
void ow_poller_poll(ow_poller *poller, int timeout_ms);

/* `fd` has no other watch here, and stays open until this one is stopped. False, with errno set, on
 * failure. */
bool ow_watch_start(ow_poller *poller, ow_watch *watch, int fd, unsigned events,
                    ow_watch_callback *on_ready);

void ow_watch_update_registration(ow_poller *poller, ow_watch *watch);

static inline void ow_watch_set_interest(ow_poller *poller, ow_watch *watch, unsigned events) {
    watch->interest = (uint8_t)events;
    if (events & ~(unsigned)watch->registered)
        ow_watch_update_registration(poller, watch);
}

/* No event follows, so `watch` may be freed immediately. A no-op for a stopped watch. */
void ow_watch_stop(ow_poller *poller, ow_watch *watch);
