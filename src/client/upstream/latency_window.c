/* A log-linear histogram, whose counts are halved when it is full. */
#include "client/upstream/latency_window.h"

constexpr unsigned MAX_SAMPLE_COUNT = 1000;
constexpr unsigned UPDATE_INTERVAL = 20; /* samples; also the fewest that have a 95th percentile */

static unsigned get_bucket_index(int64_t latency_ms) {
    if (latency_ms < 4)
        return (unsigned)OW_MAX(latency_ms, 0);
    unsigned shift = (unsigned)(61 - __builtin_clzll((uint64_t)latency_ms)); /* leaves 3 bits */
    return OW_MIN(4 * shift + (unsigned)(latency_ms >> shift), OW_LATENCY_BUCKET_COUNT - 1);
}

/* The lowest latency that is in a later bucket. */
static uint32_t get_bucket_bound(unsigned index) {
    return index < 4 ? index + 1 : (5 + index % 4) << (index / 4 - 1);
}

static uint32_t compute_p95(const ow_latency_window *window) {
    unsigned index = OW_LATENCY_BUCKET_COUNT - 1, slower_count = window->counts[index];
    while (slower_count <= window->sample_count / 20u)
        slower_count += window->counts[--index];
    return get_bucket_bound(index);
}

static void halve_counts(ow_latency_window *window) {
    window->sample_count = 0;
    for (int i = 0; i < OW_LATENCY_BUCKET_COUNT; i++) {
        window->counts[i] /= 2;
        window->sample_count += window->counts[i];
    }
}

void ow_latency_window_add(ow_latency_window *window, int64_t latency_ms) {
    if (window->sample_count == MAX_SAMPLE_COUNT)
        halve_counts(window);
    window->counts[get_bucket_index(latency_ms)]++;
    if (++window->sample_count % UPDATE_INTERVAL == 0)
        window->p95_ms = compute_p95(window);
}
