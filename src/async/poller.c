/* The epoll calls and event dispatch behind poller.h. */
#include "async/poller.h"

#include <unistd.h>

/* Per poll, since a watch may stay ready until the end of the iteration. */
enum { MAX_BATCHES = 48 };

bool ow_poller_open(ow_poller *poller) {
    poller->next = poller->count = 0;
    poller->fd = epoll_create1(EPOLL_CLOEXEC);
    return poller->fd >= 0;
}

void ow_poller_close(ow_poller *poller) {
    close(poller->fd);
}

/* A hang-up or an error cannot be masked, so a watch with no `interest` uses EPOLLONESHOT. */
static bool call_epoll_ctl(ow_poller *poller, int operation, ow_watch *watch) {
    struct epoll_event event = {watch->interest ? watch->interest : EPOLLONESHOT, {.ptr = watch}};
    watch->registered = watch->interest;
    return epoll_ctl(poller->fd, operation, watch->fd, &event) == 0;
}

bool ow_watch_start(ow_poller *poller, ow_watch *watch, int fd, unsigned events,
                    ow_watch_callback *on_ready) {
    *watch = (ow_watch){.fd = fd, .interest = (uint8_t)events};
    if (!call_epoll_ctl(poller, EPOLL_CTL_ADD, watch))
        return false;
    watch->on_ready = on_ready;
    return true;
}

void ow_watch_update_registration(ow_poller *poller, ow_watch *watch) {
    /* EPOLL_CTL_MOD allocates nothing, and so cannot fail. */
    (void)call_epoll_ctl(poller, EPOLL_CTL_MOD, watch);
}

void ow_watch_stop(ow_poller *poller, ow_watch *watch) {
    if (!watch->on_ready)
        return;
    watch->on_ready = NULL;
    /* close() would not unregister the descriptor while a forked child has it open before exec. */
    (void)call_epoll_ctl(poller, EPOLL_CTL_DEL, watch);
    for (int i = poller->next; i < poller->count; i++)
        if (poller->batch[i].data.ptr == watch)
            poller->batch[i].data.ptr = NULL;
}

static void dispatch_events(ow_poller *poller, ow_watch *watch, unsigned reported) {
    unsigned ready =
        reported & (EPOLLHUP | EPOLLERR) ? watch->registered : reported & watch->registered;
    if (ready & ~(unsigned)watch->interest)
        ow_watch_update_registration(poller, watch);
    if (ready & watch->interest)
        watch->on_ready(watch, (ready & watch->interest) | (reported & OW_POLL_ERROR));
}

void ow_poller_poll(ow_poller *poller, int timeout_ms) {
    const int size = OW_ARRAY_SIZE(poller->batch);
    for (int batches = 0; batches < MAX_BATCHES; batches++, timeout_ms = 0) {
        poller->count = epoll_wait(poller->fd, poller->batch, size, timeout_ms);
        for (poller->next = 0; poller->next < poller->count;) {
            struct epoll_event event = poller->batch[poller->next++];
            if (event.data.ptr)
                dispatch_events(poller, event.data.ptr, event.events);
        }
        if (poller->count < size)
            return;
    }
}
