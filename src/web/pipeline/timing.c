/* A request's times. */
#include "web/pipeline/request.h"

int64_t ow_arrived_ms(const ow_request *req) {
    return req->exchange.arrived_at / OW_MS;
}

double ow_elapsed_ms(const ow_request *req) {
    return (double)(ow_clock_read_loop_time() - req->exchange.arrived_at) / OW_MS;
}

double ow_blocked_ms(const ow_request *req) {
    /* A thread pool job must not read `run_time` while the loop updates it, so it reports only its
     * own time. */
    ow_time previous = ow_request_is_on_owner_thread(req) ? req->exchange.scope.run_time : 0;
    ow_time running =
        ow_current.running_since ? ow_clock_read_loop_time() - ow_current.running_since : 0;
    return (double)(previous + running) / OW_MS;
}
