/* The event loop: one per thread.
 *
 * An iteration polls, fires timers, runs user code for at most about a millisecond, and flushes
 * output. All work goes through a queue, so no callback runs user code re-entrantly. Functions with
 * no loop parameter act on the calling thread's loop. */
#pragma once

#include "async/poll_coalescer.h"
#include "async/poller.h"
#include "async/scope.h"
#include "base/counter.h"

#include <pthread.h>

struct ow_future;
struct ow_thread_pools;

/* A deferred callback, embedded in the struct that it operates on. It is in at most one queue. */
typedef struct ow_loop_callback {
    ow_list link;
    void (*run)(struct ow_loop_callback *callback);
} ow_loop_callback;

struct ow_loop {
    ow_list internal_queue; /* the framework's own callbacks */
    ow_list ready_queue;    /* user code */
    ow_list flush_queue;    /* output, written once per iteration */
    ow_timer_heap timers;
    ow_time now;
    bool clock_stale, virtual_time;
    bool stopping;
    uint32_t settled_count; /* source of each future's `settle_order` */
    size_t index;           /* among the application's loops */
    size_t ref_count;
    /* Pending operations that complete outside this loop. Virtual time does not jump while there
     * are any. */
    size_t external_operation_count;
    ow_counter request_count; /* requests in flight on this loop */
    struct ow_thread_pools *thread_pools;
    /* The parent of this loop's requests and background jobs. */
    ow_scope root_scope;
    ow_loop_callback *on_stopped;
    ow_poll_coalescer coalescer;
    ow_time iteration_start;
    /* Unless NULL, called for each operation as it settles, while its age can still be read. */
    void (*on_settled)(const struct ow_future *future);

    pthread_mutex_t remote_queue_lock;
    ow_list remote_queue;

    ow_watch wakeup_watch; /* an eventfd, written when `remote_queue` becomes non-empty */

    int splice_pipe[2]; /* a pipe for net/splice.c */
    bool has_splice_pipe;

    ow_poller poller;

    /* Shared by most reads, so that a waiting connection holds no buffer. */
    char read_buffer[64 * 1024];
};

/* NULL, with errno set, on failure. Any thread. */
ow_loop *ow_loop_new(size_t index, struct ow_thread_pools *thread_pools, bool virtual_time);

/* A thread runs a loop with these three calls, in order. ow_loop_enter makes `loop` the calling
 * thread's, and returns the state that ow_loop_exit restores after it has drained the queues. A
 * loop begins with one reference, which is released when ow_loop_stop has been called and
 * `root_scope` has no children. */
struct ow_current ow_loop_enter(ow_loop *loop);
void ow_loop_run_until_unreferenced(void);
void ow_loop_exit(const struct ow_current *previous);

/* Once every thread that may post to it has returned from ow_loop_exit. */
void ow_loop_free(ow_loop *loop);

/* Cancels daemon jobs and lets all other work finish; then runs `on_stopped`, unless NULL. */
void ow_loop_stop(ow_loop_callback *on_stopped);

static inline void ow_loop_ref(void) {
    ow_current.loop->ref_count++;
}

static inline void ow_loop_unref(void) {
    ow_current.loop->ref_count--;
}

/* Queues `callback` from any thread. The caller must ensure that `loop` is still referenced. */
void ow_loop_post(ow_loop *loop, ow_loop_callback *callback, void (*run)(ow_loop_callback *));

static inline void ow_loop_callback_enqueue(ow_list *queue, ow_loop_callback *callback,
                                            void (*run)(ow_loop_callback *)) {
    callback->run = run;
    if (!ow_list_is_linked(&callback->link))
        ow_list_push_back(queue, &callback->link);
}

/* Queues the framework's own work, to run on the loop's stack before any more user code. */
static inline void ow_loop_queue_internal(ow_loop_callback *callback,
                                          void (*run)(ow_loop_callback *)) {
    ow_loop_callback_enqueue(&ow_current.loop->internal_queue, callback, run);
}

/* Queues work that runs user code. */
static inline void ow_loop_queue_ready(ow_loop_callback *callback,
                                       void (*run)(ow_loop_callback *)) {
    ow_loop_callback_enqueue(&ow_current.loop->ready_queue, callback, run);
}

/* Queues a write for the end of the iteration. */
static inline void ow_loop_queue_flush(ow_loop_callback *callback,
                                       void (*run)(ow_loop_callback *)) {
    ow_loop_callback_enqueue(&ow_current.loop->flush_queue, callback, run);
}

static inline void ow_loop_callback_cancel(ow_loop_callback *callback) {
    ow_list_remove(&callback->link);
}

/* Reads the clock. Use it after user code, which may have run for any length of time. */
ow_time ow_clock_read(void);

/* As ow_clock_read, also on a pool thread, whose loop's clock may be virtual. */
ow_time ow_clock_read_loop_time(void);

/* How far this loop's clock is ahead of the real one. */
ow_time ow_clock_get_offset(void);

/* The time of the latest poll or of the latest user code's end, whichever is later. */
static inline ow_time ow_clock_now(void) {
    return ow_current.loop->clock_stale ? ow_clock_read() : ow_current.loop->now;
}

static inline void ow_timer_start_at(ow_timer *timer, ow_time deadline,
                                     void (*on_expired)(ow_timer *)) {
    ow_timer_start(&ow_current.loop->timers, timer, deadline, on_expired);
}

static inline void ow_timer_start_after(ow_timer *timer, int64_t ms,
                                        void (*on_expired)(ow_timer *)) {
    ow_timer_start_at(timer, ow_time_after(ow_clock_now(), ms), on_expired);
}

static inline bool ow_loop_watch(ow_watch *watch, int fd, unsigned events,
                                 ow_watch_callback *on_ready) {
    return ow_watch_start(&ow_current.loop->poller, watch, fd, events, on_ready);
}

static inline void ow_loop_set_interest(ow_watch *watch, unsigned events) {
    ow_watch_set_interest(&ow_current.loop->poller, watch, events);
}

static inline void ow_loop_unwatch(ow_watch *watch) {
    ow_watch_stop(&ow_current.loop->poller, watch);
}
