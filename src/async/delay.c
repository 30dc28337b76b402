/* Delays, and timeouts on other futures. */
#include "async/future.h"
#include "async/loop.h"

typedef struct {
    ow_future future;
    ow_timer timer;
    int64_t ms;
} delay;

static void stop_delay(ow_future *future, ow_status) {
    ow_timer_stop(&((delay *)future)->timer);
}

static void describe_delay(const ow_future *future, ow_buf *label) {
    ow_buf_printf(label, "a delay of %lld ms", (long long)((const delay *)future)->ms);
}

static const ow_future_kind delay_kind = {stop_delay, describe_delay};

static void on_elapsed(ow_timer *timer) {
    ow_future_settle(&OW_CONTAINER_OF(timer, delay, timer)->future, OW_OK);
}

static ow_time get_deadline_after(int64_t ms) {
    return ow_time_after(ow_clock_read(), ms);
}

ow_future *ow_delay(int64_t ms) {
    delay *self = ow_future_new(sizeof *self, &delay_kind, __func__);
    if (ow_future_is_pending((ow_future *)self)) {
        self->ms = ms;
        ow_timer_start_at(&self->timer, get_deadline_after(ms), on_elapsed);
    }
    return (ow_future *)self;
}

ow_status ow_sleep(int64_t ms) {
    if (!ow_current.task || ow_current.scope->cancelled)
        return ow_await(NULL);
    /* On the stack, so that repeated sleeps do not grow the arena. */
    delay self = {.ms = ms};
    ow_future_start(&self.future, &delay_kind, ow_current.scope);
    ow_timer_start_at(&self.timer, get_deadline_after(ms), on_elapsed);
    return ow_await(&self.future);
}

typedef struct {
    ow_observer observer;
    ow_timer timer;
    ow_future *future;
} future_timeout;

static void on_settled_in_time(ow_observer *observer, ow_future *) {
    ow_timer_stop(&((future_timeout *)observer)->timer);
}

ow_time ow_future_get_deadline(const ow_future *future) {
    ow_time deadline = ow_scope_get_deadline(future->scope);
    OW_LIST_FOR_EACH (link, &future->observers) {
        const ow_observer *observer = OW_CONTAINER_OF(link, ow_observer, link);
        if (observer->on_settled == on_settled_in_time)
            deadline =
                OW_MIN(deadline, ow_timer_get_deadline(&((const future_timeout *)observer)->timer));
    }
    return deadline;
}

static void on_timeout(ow_timer *timer) {
    ow_future_cancel(OW_CONTAINER_OF(timer, future_timeout, timer)->future, OW_TIMEOUT);
}

ow_future *ow_timeout(ow_future *future, int64_t ms) {
    if (!ow_future_is_pending(future) || ms == OW_NO_TIMEOUT ||
        !ow_future_check_loop(future, __func__))
        return future;
    future_timeout *timeout = ms > 0 ? ow_arena_alloc(future->scope->arena, sizeof *timeout) : NULL;
    if (!timeout) {
        ow_future_cancel(future, ms > 0 ? OW_NO_MEMORY : OW_TIMEOUT);
        return future;
    }
    *timeout = (future_timeout){.future = future};
    ow_future_observe(future, &timeout->observer, on_settled_in_time);
    ow_timer_start_at(&timeout->timer, get_deadline_after(ms), on_timeout);
    return future;
}
