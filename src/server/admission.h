/* Admission control: parsed requests queue here for their loop, and are shed if it is overloaded.
 * Each loop has its own ow_admission, which only that loop's thread may use. */
#pragma once

#include "server/exchange.h"

/* A queue of exchanges, and the callback that admits them one at a time. */
typedef struct ow_admission_queue {
    struct ow_admission *admission;
    ow_list waiting; /* oldest first, linked by `callback.link` */
    size_t length;
    ow_loop_callback dispatcher;
    ow_time target_delay; /* a longer wait counts as delayed */
    ow_time slice_end;    /* the end of the dispatcher's time slice; 0 between slices */
    size_t burst_length;  /* the maximum length up to entering OW_ADMISSION_DELAYED */
    enum { OW_ADMISSION_NORMAL, OW_ADMISSION_DELAYED, OW_ADMISSION_SHEDDING } state;
} ow_admission_queue;

typedef enum { OW_SHED_DELAY, OW_SHED_MEMORY, OW_SHED_STACKS, OW_SHED_REASON_COUNT } ow_shed_reason;

typedef struct ow_admission {
    const ow_service *service;
    ow_admission_queue low_cost, high_cost;
    ow_time reserved_until; /* when the admitted high-cost requests should have finished */
    ow_timer resume_timer;
    ow_time last_warning_at;
    _Atomic uint64_t shed_counts[OW_SHED_REASON_COUNT]; /* any thread may read these */
} ow_admission;

void ow_admission_init(ow_admission *self, const ow_service *service, int64_t target_delay_ms);

/* Has the service start or reject `exchange`, from the ready queue. With `is_pipelined` it may skip
 * the admission queue, so that the responses to a batch go out in one write. */
void ow_admission_enqueue(ow_admission *self, ow_exchange *exchange, bool is_pipelined);

/* Valid only after ow_admission_enqueue. */
static inline bool ow_admission_is_queued(const ow_exchange *exchange) {
    return !exchange->callback.run;
}

/* Updates `cost` with a request that ran on its loop for `run_time` in total. */
void ow_route_cost_record(ow_route_cost *cost, ow_time run_time);
