/* The watchdog checks each loop twice per `threshold_ms`. A task that has not yielded between
 * checks is charged its thread's CPU time and time blocked in system calls, never time in which the
 * process was stopped or waited for a processor. */
#include "runtime/watchdog.h"

#include "async/loop.h"
#include "runtime/stack_sample.h"
#include "runtime/symbolizer.h"

enum { DEFAULT_THRESHOLD_MS = 1000, MIN_TICK_MS = 5, COOLDOWN_TICKS = 20 };

typedef struct {
    struct ow_current *current; /* NULL unless the loop is running */
    ow_thread thread;
    ow_time run_started_at; /* when the run that was seen last began */
    int64_t cpu_ms, blocked_ms;
    bool reported;
} watched_loop;

typedef struct {
    ow_component component;
    int64_t threshold_ms, tick_ms;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t stop_condition;
    pthread_t thread;
    bool started, stopping;
    int cooldown_ticks; /* until another report is allowed */
    size_t unreported_count;
    watched_loop *loops;
} watchdog;

static ow_time get_run_start(const watched_loop *loop) {
    return __atomic_load_n(&loop->current->running_since, __ATOMIC_RELAXED);
}

static void report_blocked_loop(watchdog *self, const watched_loop *loop) {
    const char *name = __atomic_load_n(&loop->current->running_name, __ATOMIC_RELAXED);
    ow_stack_sample sample;
    ow_thread_sample_stack(loop->thread, &sample);
    /* The task has yielded, so the sample may show other code. */
    if (get_run_start(loop) != loop->run_started_at)
        sample = (ow_stack_sample){0};
    const ow_log_field fields[] = {
        ow_field("in", name),
        ow_field("ms", loop->blocked_ms),
        ow_field("advice", "await the operation, or move it to the thread pool "
                           "with .blocking or ow_blocking"),
        ow_field("unreported", self->unreported_count),
        ow_field("frames", ow_symbolize(&sample.trace)),
    };
    ow_log_write(OW_LOG_WARN, sample.request_id, "a loop is blocked", fields,
                 OW_ARRAY_SIZE(fields));
    self->unreported_count = 0;
    self->cooldown_ticks = COOLDOWN_TICKS;
}

static void check_loop(watchdog *self, watched_loop *loop) {
    ow_time run_started_at = get_run_start(loop);
    int64_t cpu_ms = run_started_at ? ow_thread_get_cpu_ms(loop->thread) : 0;
    if (run_started_at != loop->run_started_at) {
        self->unreported_count += loop->blocked_ms >= self->threshold_ms && !loop->reported;
        *loop = (watched_loop){loop->current, loop->thread, run_started_at, cpu_ms};
    } else if (run_started_at && !loop->reported) {
        loop->blocked_ms +=
            ow_thread_is_in_syscall(loop->thread) ? self->tick_ms : cpu_ms - loop->cpu_ms;
        loop->cpu_ms = cpu_ms;
        loop->reported = loop->blocked_ms >= self->threshold_ms && !self->cooldown_ticks;
        if (loop->reported)
            report_blocked_loop(self, loop);
    }
}

/* Returns false once `stopping` is set. */
static bool await_tick(watchdog *self) {
    ow_time deadline = ow_time_after(ow_clock_read(), self->tick_ms);
    struct timespec time = ow_time_as_timespec(deadline);
    while (!self->stopping && !pthread_cond_timedwait(&self->stop_condition, &self->lock, &time))
        continue;
    return !self->stopping;
}

static void *run_watchdog(void *arg) {
    watchdog *self = arg;
    (void)pthread_setname_np(pthread_self(), "ow-watchdog");
    pthread_mutex_lock(&self->lock);
    while (await_tick(self)) {
        self->cooldown_ticks -= self->cooldown_ticks > 0;
        for (size_t i = 0; i < self->component.app->loop_count; i++)
            if (self->loops[i].current)
                check_loop(self, &self->loops[i]);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void configure_watchdog(ow_component *component) {
    watchdog *self = (watchdog *)component;
    ow_components *app = component->app;
    self->threshold_ms =
        ow_config_get_ms(app->config, "server.watchdog_ms", DEFAULT_THRESHOLD_MS,
                         "How long a handler may block its loop before that is logged");
    self->tick_ms = OW_MAX(self->threshold_ms / 2, MIN_TICK_MS);
    self->loops = ow_components_check_allocation(
        app, ow_arena_alloc_aligned(app->arena, app->loop_count * sizeof *self->loops));
}

static bool init_loop(ow_component *component) {
    watchdog *self = (watchdog *)component;
    if (self->threshold_ms <= 0 || ow_current.loop->virtual_time)
        return true;
    pthread_mutex_lock(&self->lock);
    self->loops[ow_current.loop->index] = (watched_loop){&ow_current, ow_thread_self()};
    bool watched = self->started =
        self->started || !pthread_create(&self->thread, NULL, run_watchdog, self);
    pthread_mutex_unlock(&self->lock);
    return watched;
}

static void close_loop(ow_component *component) {
    watchdog *self = (watchdog *)component;
    pthread_mutex_lock(&self->lock);
    self->loops[ow_current.loop->index].current = NULL;
    pthread_mutex_unlock(&self->lock);
}

static void free_watchdog(ow_component *component) {
    watchdog *self = (watchdog *)component;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->stop_condition);
    pthread_mutex_unlock(&self->lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    pthread_cond_destroy(&self->stop_condition);
    pthread_mutex_destroy(&self->lock);
}

void ow_watchdog_add(ow_components *components) {
    static const ow_component_kind kind = {"server", configure_watchdog, init_loop, close_loop,
                                           free_watchdog};
    watchdog *self = ow_components_add(components, &kind, "watchdog", sizeof *self);
    if (!self)
        return;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->stop_condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&self->lock, NULL);
}
