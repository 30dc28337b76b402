/* Admission control. A loop reads all available input on every iteration, so requests queue here,
 * where their wait can be measured, and not in the kernel.
 *
 * A queue's `dispatcher` is one callback in the ready queue. It runs for TIME_SLICE and then moves
 * to the back, behind the work that it admitted. Requests for high-cost routes have a separate
 * queue, so that they neither delay low-cost requests nor cause them to be shed.
 *
 * Wait time alone does not distinguish overload from a burst, which drains by itself. So a queue
 * sheds only if it is over `target_delay` and still growing, or far over it. From then until it is
 * empty it admits the newest request first, whose client is most likely still connected, and
 * rejects each request that has waited longer than `target_delay`. */
#include "server/admission.h"

#include "async/stack.h"
#include "async/task.h"
#include "base/log/log.h"
#include "base/memory/block.h"

#include <stdatomic.h>

constexpr ow_time TIME_SLICE = OW_MS;
constexpr ow_time HIGH_COST_THRESHOLD = OW_MS / 10;
constexpr ow_time MAX_COST = 25 * OW_MS;

enum {
    LOW_COST_DELAY_FACTOR = 5,  /* times high_cost's delay: large bursts are normal */
    OVERLOAD_DELAY_FACTOR = 10, /* times a queue's `target_delay` */
    LENGTH_TOLERANCE = 32,      /* a length or growth up to this may be noise */
    WARNING_INTERVAL_MS = 1000,
};

static const char *const shed_messages[OW_SHED_REASON_COUNT] = {
    [OW_SHED_DELAY] = "requests wait longer than server.queue_ms allows",
    [OW_SHED_MEMORY] = "requests in flight hold most of server.max_memory",
    [OW_SHED_STACKS] = "task stacks are nearly exhausted: raise vm.max_map_count",
};

static ow_time get_cost(const ow_admission *self, const ow_exchange *exchange) {
    return atomic_load_explicit(self->service->get_cost(exchange), memory_order_relaxed);
}

/* A moving average. Each sample is capped, since a preempted thread looks like a high-cost request.
 * A low-cost route's average is only read, so that loops do not contend for it. */
void ow_route_cost_record(ow_route_cost *cost, ow_time run_time) {
    ow_time mean = atomic_load_explicit(cost, memory_order_relaxed);
    if (run_time < HIGH_COST_THRESHOLD && mean < HIGH_COST_THRESHOLD / 4)
        return;
    run_time = OW_MIN(run_time, 4 * OW_MAX(mean, HIGH_COST_THRESHOLD));
    mean += (run_time - mean) / 8;
    atomic_store_explicit(cost, (uint32_t)OW_MIN(mean, MAX_COST), memory_order_relaxed);
}

static ow_exchange *get_queued_exchange(ow_list *link) {
    return OW_CONTAINER_OF(link, ow_exchange, callback.link);
}

static void dispatch_queue(ow_loop_callback *dispatcher);

static void enqueue_exchange(ow_admission_queue *queue, ow_exchange *exchange) {
    ow_list_push_back(&queue->waiting, &exchange->callback.link);
    queue->length++;
    ow_loop_queue_ready(&queue->dispatcher, dispatch_queue);
}

static ow_exchange *dequeue_exchange(ow_admission_queue *queue, ow_list *link) {
    ow_list_remove(link);
    queue->length--;
    return get_queued_exchange(link);
}

OW_COLD static void shed_request(ow_admission *self, ow_exchange *exchange, ow_shed_reason reason) {
    atomic_fetch_add_explicit(&self->shed_counts[reason], 1, memory_order_relaxed);
    if (ow_time_after(self->last_warning_at, WARNING_INTERVAL_MS) <= ow_clock_now()) {
        self->last_warning_at = ow_clock_now();
        ow_log_warn("shedding requests", ow_field("route", exchange->scope.name),
                    ow_field("error", shed_messages[reason]));
    }
    self->service->reject(exchange);
}

/* The last quarter of the memory, and sixteenth of the stacks, is reserved for admitted
 * requests. */
static ow_shed_reason find_resource_shortage(void) {
    size_t stack_count = ow_stack_get_count();
    if (stack_count >= ow_stack_get_capacity() / 16 * 15)
        return OW_SHED_STACKS;
    if (ow_blocks_get_allocated_bytes() + stack_count * OW_STACK_RESIDENT_SIZE >=
        ow_blocks_get_limit() / 4 * 3)
        return OW_SHED_MEMORY;
    return OW_SHED_REASON_COUNT;
}

/* A loop's cached stacks and blocks count as allocated, and must not cause shedding. */
static ow_shed_reason find_shortage_after_trim(void) {
    if (find_resource_shortage() == OW_SHED_REASON_COUNT)
        return OW_SHED_REASON_COUNT;
    ow_tasks_clear_cache();
    ow_blocks_clear_cache();
    return find_resource_shortage();
}

static void admit_request(ow_admission *self, ow_exchange *exchange) {
    ow_shed_reason reason = find_shortage_after_trim();
    exchange->callback.run = self->service->start;
    if (reason == OW_SHED_REASON_COUNT)
        exchange->callback.run(&exchange->callback);
    else
        shed_request(self, exchange, reason);
}

static ow_time get_oldest_wait(ow_admission_queue *queue, ow_time now) {
    return queue->length ? now - get_queued_exchange(queue->waiting.next)->queued_at : 0;
}

static void update_queue_state(ow_admission_queue *queue, ow_time now) {
    ow_time wait = get_oldest_wait(queue, now);
    if (queue->state == OW_ADMISSION_SHEDDING)
        return;
    if (wait <= queue->target_delay || queue->state == OW_ADMISSION_NORMAL) {
        queue->burst_length = OW_MAX(queue->burst_length, queue->length);
        queue->state = wait <= queue->target_delay ? OW_ADMISSION_NORMAL : OW_ADMISSION_DELAYED;
    } else if (queue->length > queue->burst_length + LENGTH_TOLERANCE ||
               (queue->length > LENGTH_TOLERANCE &&
                wait / OVERLOAD_DELAY_FACTOR > queue->target_delay)) {
        queue->state = OW_ADMISSION_SHEDDING;
    }
}

/* A request may use the CPU after a wait, when it is too late to shed others. So a high-cost
 * request reserves its cost on admission: 7/8 of it, so that an overestimate never idles the
 * loop. */
static void reserve_run_time(ow_admission *self, const ow_exchange *exchange, ow_time now) {
    if (!exchange->scope.cancelled)
        self->reserved_until = OW_MAX(self->reserved_until, now) + get_cost(self, exchange) / 8 * 7;
}

static void on_resume_timer(ow_timer *timer) {
    ow_loop_queue_ready(&OW_CONTAINER_OF(timer, ow_admission, resume_timer)->high_cost.dispatcher,
                        dispatch_queue);
}

static void admit_next(ow_admission_queue *queue, ow_time now) {
    ow_admission *self = queue->admission;
    bool newest_first = queue->state == OW_ADMISSION_SHEDDING;
    ow_exchange *exchange =
        dequeue_exchange(queue, newest_first ? queue->waiting.prev : queue->waiting.next);
    if (queue == &self->high_cost) {
        reserve_run_time(self, exchange, now);
    } else if (get_cost(self, exchange) >= HIGH_COST_THRESHOLD) { /* it rose while queued */
        enqueue_exchange(&self->high_cost, exchange);
        return;
    }
    admit_request(self, exchange);
}

static void dispatch_queue(ow_loop_callback *dispatcher) {
    ow_admission_queue *queue = OW_CONTAINER_OF(dispatcher, ow_admission_queue, dispatcher);
    ow_admission *self = queue->admission;
    ow_time now = ow_clock_now(),
            slice_end = queue->slice_end ? queue->slice_end : now + TIME_SLICE;
    queue->slice_end = 0;
    update_queue_state(queue, now);
    while (queue->state == OW_ADMISSION_SHEDDING &&
           get_oldest_wait(queue, now) > queue->target_delay)
        shed_request(self, dequeue_exchange(queue, queue->waiting.next), OW_SHED_DELAY);

    ow_time resume_at =
        queue == &self->high_cost ? self->reserved_until - queue->target_delay / 4 : 0;
    if (queue->length && now < resume_at) {
        ow_timer_start_at(&self->resume_timer, resume_at, on_resume_timer);
        return;
    }
    if (queue->length)
        admit_next(queue, now);

    ow_loop_callback_cancel(dispatcher);
    if (!queue->length) {
        queue->state = OW_ADMISSION_NORMAL;
        queue->burst_length = 0;
    } else if (ow_clock_now() < slice_end) {
        queue->slice_end = slice_end;
        ow_list_push_front(&ow_current.loop->ready_queue, &dispatcher->link);
    } else {
        ow_loop_queue_ready(dispatcher, dispatch_queue);
    }
}

void ow_admission_enqueue(ow_admission *self, ow_exchange *exchange, bool is_pipelined) {
    const ow_route_cost *cost = self->service->get_cost(exchange);
    bool high_cost =
        cost && atomic_load_explicit(cost, memory_order_relaxed) >= HIGH_COST_THRESHOLD;
    if (!cost) { /* never queued, but not ahead of the dispatchers, which a flood would starve */
        ow_loop_queue_ready(&exchange->callback, self->service->start);
    } else if (is_pipelined && !high_cost && self->low_cost.state == OW_ADMISSION_NORMAL &&
               find_resource_shortage() == OW_SHED_REASON_COUNT) {
        exchange->callback.run = self->service->start;
        ow_list_push_front(&ow_current.loop->ready_queue, &exchange->callback.link);
    } else {
        exchange->queued_at = ow_clock_now();
        enqueue_exchange(high_cost ? &self->high_cost : &self->low_cost, exchange);
    }
}

void ow_admission_init(ow_admission *self, const ow_service *service, int64_t target_delay_ms) {
    ow_time target_delay =
        OW_MIN(ow_time_after(0, target_delay_ms), OW_NEVER / LOW_COST_DELAY_FACTOR);
    *self = (ow_admission){
        .service = service,
        .low_cost = {.admission = self, .target_delay = target_delay * LOW_COST_DELAY_FACTOR},
        .high_cost = {.admission = self, .target_delay = target_delay},
        .last_warning_at = -WARNING_INTERVAL_MS * OW_MS,
    };
    ow_list_init(&self->low_cost.waiting);
    ow_list_init(&self->high_cost.waiting);
}
