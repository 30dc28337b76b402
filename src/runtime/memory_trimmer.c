/* A loop frees its unneeded blocks and stacks itself, a batch at a time. Trimming the heap cannot
 * be done in batches, so that has a thread of its own. */
#include "runtime/memory_trimmer.h"

#include "async/task.h"
#include "base/memory/block.h"
#include "base/memory/heap.h"

enum {
    CACHE_TRIM_INTERVAL_MS = 1000,
    CACHE_TRIM_BATCH_INTERVAL_MS = 20,
    BURST_BYTES = 4 << 20,
    HEAP_TRIM_INTERVAL_MS = 5000,
    /* A trim takes up to 0.1 ms for each MB, during which malloc may block. So a larger process is
     * trimmed only after a burst. */
    SMALL_PROCESS_BYTES = 32 << 20,
};

static void trim_heap(ow_work_item *work) {
    if (OW_CONTAINER_OF(work, ow_memory_trimmer, trim_work)->after_burst ||
        ow_heap_get_memory_usage().resident <= SMALL_PROCESS_BYTES)
        ow_heap_trim();
}

static void schedule_heap_trim(ow_memory_trimmer *self) {
    static const ow_work_kind kind = {.run = trim_heap};
    ow_loop *loop = ow_current.loop;
    if (self->trim_work.is_pending || !loop->thread_pools)
        return;
    self->after_burst = self->freed_bytes >= BURST_BYTES;
    bool should_trim = self->after_burst || (!loop->index && self->next_trim_at <= ow_clock_now());
    if (!should_trim ||
        !ow_work_submit(&self->trim_work, &kind, &loop->thread_pools->heap, NULL, true))
        return;
    self->freed_bytes = 0;
    self->next_trim_at = ow_time_after(ow_clock_now(), HEAP_TRIM_INTERVAL_MS);
}

static void trim_caches(ow_timer *timer) {
    ow_memory_trimmer *self = OW_CONTAINER_OF(timer, ow_memory_trimmer, timer);
    bool has_more = ow_blocks_trim_cache(&self->freed_bytes);
    has_more |= ow_tasks_trim_cache();
    if (!has_more)
        schedule_heap_trim(self);
    ow_timer_start_after(timer, has_more ? CACHE_TRIM_BATCH_INTERVAL_MS : CACHE_TRIM_INTERVAL_MS,
                         trim_caches);
}

void ow_memory_trimmer_start(ow_memory_trimmer *self) {
    *self =
        (ow_memory_trimmer){.next_trim_at = ow_time_after(ow_clock_now(), HEAP_TRIM_INTERVAL_MS)};
    ow_timer_start_after(&self->timer, CACHE_TRIM_INTERVAL_MS, trim_caches);
}
