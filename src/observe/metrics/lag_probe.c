/* The probe's callback queues behind the user code that is ready, as the next step of a request
 * would. */
#include "observe/metrics/lag_probe.h"

static void on_probe_run(ow_loop_callback *callback) {
    OW_CONTAINER_OF(callback, ow_lag_probe, callback)->completed_at = ow_clock_read();
}

static void on_probe_posted(ow_loop_callback *callback) {
    OW_CONTAINER_OF(callback, ow_lag_probe, callback)->current = &ow_current;
    ow_loop_queue_ready(callback, on_probe_run);
}

void ow_lag_probe_measure(ow_lag_probe *self, ow_histogram *lag_histogram) {
    ow_time completed_at = self->completed_at;
    if (self->posted_at && !completed_at)
        return;
    if (self->posted_at) {
        ow_histogram_record(lag_histogram, completed_at - self->posted_at);
        self->max_lag[0] = OW_MAX(self->max_lag[0], completed_at - self->posted_at);
    }
    self->completed_at = 0;
    self->posted_at = ow_clock_read();
    ow_loop_post(self->loop, &self->callback, on_probe_posted);
}

void ow_lag_probe_start_period(ow_lag_probe *self) {
    self->max_lag[1] = self->max_lag[0];
    self->max_lag[0] = 0;
}

const char *ow_lag_probe_get_running(const ow_lag_probe *self) {
    const struct ow_current *current = self->current;
    if (!current || !__atomic_load_n(&current->running_since, __ATOMIC_RELAXED))
        return NULL;
    return __atomic_load_n(&current->running_name, __ATOMIC_RELAXED);
}

ow_time ow_lag_probe_get_lag(const ow_lag_probe *self) {
    ow_time current_wait =
        self->posted_at && !self->completed_at ? ow_clock_read() - self->posted_at : 0;
    return OW_MAX(current_wait, OW_MAX(self->max_lag[0], self->max_lag[1]));
}
