/* The event loop: its clock, its polling, and the order in which it runs callbacks. */
#include "async/loop.h"

#include "async/background.h"
#include "async/task.h"
#include "base/memory/block.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

constexpr ow_time ITERATION_BUDGET = OW_MS;

thread_local struct ow_current ow_current;

static ow_time read_monotonic_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 * OW_MS + now.tv_nsec;
}

ow_time ow_clock_read(void) {
    ow_loop *loop = ow_current.loop;
    if (!loop)
        return read_monotonic_clock();
    loop->clock_stale = false;
    /* A virtual clock advances 1 ns per read, so that timers of equal duration fire in the order
     * they were set. */
    loop->now = loop->virtual_time ? loop->now + 1 : read_monotonic_clock();
    return loop->now;
}

ow_time ow_clock_get_offset(void) {
    return ow_current.loop->virtual_time ? ow_current.loop->now - read_monotonic_clock() : 0;
}

static bool run_next_callback(ow_list *queue) {
    ow_list *link = ow_list_pop_front(queue);
    if (!link)
        return false;
    ow_loop_callback *callback = OW_CONTAINER_OF(link, ow_loop_callback, link);
    callback->run(callback);
    return true;
}

static void run_all_callbacks(ow_list *queue) {
    while (run_next_callback(queue))
        continue;
}

void ow_loop_post(ow_loop *loop, ow_loop_callback *callback, void (*run)(ow_loop_callback *)) {
    if (loop == ow_current.loop) {
        ow_loop_queue_internal(callback, run);
        return;
    }
    pthread_mutex_lock(&loop->remote_queue_lock);
    /* Written under the lock: once `callback` has run, the loop may be freed. */
    if (ow_list_is_empty(&loop->remote_queue))
        (void)eventfd_write(loop->wakeup_watch.fd, 1);
    ow_loop_callback_enqueue(&loop->remote_queue, callback, run);
    pthread_mutex_unlock(&loop->remote_queue_lock);
}

static void on_wakeup(ow_watch *wakeup_watch, unsigned) {
    ow_loop *loop = OW_CONTAINER_OF(wakeup_watch, ow_loop, wakeup_watch);
    (void)eventfd_read(wakeup_watch->fd, &(eventfd_t){0});
    pthread_mutex_lock(&loop->remote_queue_lock);
    ow_list_splice_back(&loop->internal_queue, &loop->remote_queue);
    pthread_mutex_unlock(&loop->remote_queue_lock);
}

static bool has_work(const ow_loop *loop) {
    return !ow_list_is_empty(&loop->ready_queue) || !ow_list_is_empty(&loop->internal_queue) ||
           !ow_list_is_empty(&loop->flush_queue);
}

static void coalesce_polls(ow_loop *loop, ow_time next_timer) {
    ow_time interval = ow_poll_coalescer_get_interval(&loop->coalescer, loop->iteration_start);
    ow_time until = OW_MIN(loop->iteration_start + interval, next_timer);
    if (!interval || until <= read_monotonic_clock())
        return;
    struct timespec time = ow_time_as_timespec(until);
    (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void poll_until(ow_loop *loop, ow_time time) {
    coalesce_polls(loop, time);
    int64_t ms =
        time == OW_NEVER ? -1 : OW_MAX(time - read_monotonic_clock() + OW_MS - 1, 0) / OW_MS;
    ow_poller_poll(&loop->poller, (int)OW_MIN(ms, INT_MAX));
}

static void poll_until_virtual(ow_loop *loop, ow_time time) {
    if (loop->external_operation_count) {
        ow_time offset = ow_clock_get_offset();
        poll_until(loop, time == OW_NEVER ? time : time - offset);
        time = OW_MIN(time, read_monotonic_clock() + offset);
    } else if (time == OW_NEVER) {
        poll_until(loop, time);
        return;
    } else {
        ow_poller_poll(&loop->poller, 0);
        if (has_work(loop) || ow_timer_heap_get_next_deadline(&loop->timers) != time)
            return;
    }
    loop->now = OW_MAX(loop->now, time);
}

static void poll_events(ow_loop *loop) {
    ow_time next = ow_timer_heap_get_next_deadline(&loop->timers);
    loop->clock_stale = true;
    if (has_work(loop) || next <= loop->now)
        ow_poller_poll(&loop->poller, 0);
    else if (loop->virtual_time)
        poll_until_virtual(loop, next);
    else
        poll_until(loop, next);
}

static void run_iteration(ow_loop *loop) {
    poll_events(loop);
    run_all_callbacks(&loop->internal_queue);
    loop->iteration_start = ow_clock_read();
    ow_timer_heap_run_expired(&loop->timers, loop->iteration_start);
    run_all_callbacks(&loop->internal_queue);

    ow_time end = loop->now + ITERATION_BUDGET;
    for (ow_time before; (before = loop->now) < end && run_next_callback(&loop->ready_queue);) {
        if (loop->now == before) /* a task already reads the clock when it yields */
            ow_clock_read();
        run_all_callbacks(&loop->internal_queue);
    }
    run_all_callbacks(&loop->flush_queue);
    run_all_callbacks(&loop->internal_queue);
}

struct ow_current ow_loop_enter(ow_loop *loop) {
    struct ow_current previous = ow_current;
    ow_current = (struct ow_current){.loop = loop};
    ow_blocks_enable_cache(true);
    return previous;
}

void ow_loop_run_until_unreferenced(void) {
    for (ow_loop *loop = ow_current.loop; loop->ref_count;)
        run_iteration(loop);
}

void ow_loop_exit(const struct ow_current *previous) {
    ow_loop *loop = ow_current.loop;
    /* Run the callbacks that were posted late: a thread may be blocked until one has run. */
    for (on_wakeup(&loop->wakeup_watch, OW_READABLE); has_work(loop);)
        run_iteration(loop);

    ow_tasks_clear_cache();
    ow_blocks_enable_cache(false);
    ow_current = *previous;
}

void ow_loop_stop(ow_loop_callback *on_stopped) {
    ow_loop *loop = ow_current.loop;
    loop->stopping = true;
    loop->on_stopped = on_stopped;
    ow_background_cancel_daemons();
    ow_scope_unref(&loop->root_scope);
}

static void on_root_scope_released(ow_scope *root_scope) {
    if (root_scope->loop->on_stopped)
        root_scope->loop->on_stopped->run(root_scope->loop->on_stopped);
    ow_loop_unref();
}

static bool open_poller(ow_loop *loop) {
    if (!ow_poller_open(&loop->poller))
        return false;
    int wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup_fd >= 0 &&
        ow_watch_start(&loop->poller, &loop->wakeup_watch, wakeup_fd, OW_READABLE, on_wakeup))
        return true;
    if (wakeup_fd >= 0)
        close(wakeup_fd);
    ow_poller_close(&loop->poller);
    return false;
}

ow_loop *ow_loop_new(size_t index, struct ow_thread_pools *thread_pools, bool virtual_time) {
    static const ow_scope_kind root_kind = {.on_released = on_root_scope_released};
    ow_loop *loop = calloc(1, sizeof *loop);
    if (!loop || !open_poller(loop)) {
        free(loop);
        return NULL;
    }
    pthread_mutex_init(&loop->remote_queue_lock, NULL);
    ow_list_init(&loop->internal_queue);
    ow_list_init(&loop->ready_queue);
    ow_list_init(&loop->flush_queue);
    ow_list_init(&loop->remote_queue);
    ow_scope_open(&loop->root_scope, &root_kind, NULL, NULL);
    loop->root_scope.loop = loop;
    loop->index = index;
    loop->thread_pools = thread_pools;
    loop->ref_count = 1;
    loop->clock_stale = true;
    loop->virtual_time = virtual_time;
    return loop;
}

void ow_loop_free(ow_loop *loop) {
    /* The thread that posted the last callback may still hold the lock. */
    pthread_mutex_lock(&loop->remote_queue_lock);
    pthread_mutex_unlock(&loop->remote_queue_lock);
    close(loop->wakeup_watch.fd);
    ow_poller_close(&loop->poller);
    pthread_mutex_destroy(&loop->remote_queue_lock);
    for (size_t i = 0; loop->has_splice_pipe && i < OW_ARRAY_SIZE(loop->splice_pipe); i++)
        close(loop->splice_pipe[i]);
    free(loop);
}
