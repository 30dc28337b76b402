/* The circuit breaker. */
#include "client/upstream/breaker.h"

#include "format/hash.h"

#include <string.h>

/* A momentary outage fails every call in flight, so a count alone must not open the breaker. */
constexpr ow_time MIN_FAILURE_DURATION = 1000 * OW_MS;
constexpr ow_time PROBE_INTERVAL = 1000 * OW_MS;
/* The other calls of the probing request are admitted for this long after its first. */
constexpr ow_time PROBE_WINDOW = 100 * OW_MS;
constexpr ow_time IDLE_RESET_INTERVAL = 3000 * OW_MS;

enum { WORD_BITS = 64 };

void ow_breaker_init(ow_breaker *breaker, unsigned threshold) {
    *breaker = (ow_breaker){.threshold = threshold};
    pthread_mutex_init(&breaker->lock, NULL);
}

void ow_breaker_free(ow_breaker *breaker) {
    pthread_mutex_destroy(&breaker->lock);
}

static uint64_t *get_path_word(ow_breaker *breaker, ow_str path, uint64_t *bit) {
    static const uint64_t key[2]; /* a collision only rejects one more path while open */
    uint64_t hash = ow_hash_keyed(key, path);
    *bit = (uint64_t)1 << hash % WORD_BITS;
    return &breaker->failed_paths[hash / WORD_BITS % OW_ARRAY_SIZE(breaker->failed_paths)];
}

static void reset_breaker(ow_breaker *breaker) {
    breaker->consecutive_failures = 0;
    breaker->open = false;
    memset(breaker->failed_paths, 0, sizeof breaker->failed_paths);
}

/* Failures from before an idle period must not reject the burst that follows it. */
static void lock_and_expire(ow_breaker *breaker, ow_time now) {
    pthread_mutex_lock(&breaker->lock);
    if (now - breaker->last_activity_at > IDLE_RESET_INTERVAL)
        reset_breaker(breaker);
}

static bool admit_probe(ow_breaker *breaker, uint64_t owner, ow_time now) {
    if (now - breaker->probe_started_at >= PROBE_INTERVAL) {
        breaker->probe_started_at = now;
        breaker->probe_owner = owner;
    }
    return owner == breaker->probe_owner && now - breaker->probe_started_at < PROBE_WINDOW;
}

bool ow_breaker_admit(ow_breaker *breaker, ow_str path, uint64_t owner, ow_time now) {
    uint64_t bit = 0;
    const uint64_t *word = get_path_word(breaker, path, &bit);
    lock_and_expire(breaker, now);
    breaker->last_activity_at = now;
    bool admitted = !breaker->open || !(*word & bit) || admit_probe(breaker, owner, now);
    pthread_mutex_unlock(&breaker->lock);
    return admitted;
}

bool ow_breaker_record_success(ow_breaker *breaker) {
    pthread_mutex_lock(&breaker->lock);
    bool was_open = breaker->open;
    reset_breaker(breaker);
    pthread_mutex_unlock(&breaker->lock);
    return was_open;
}

static void mark_path_failed(ow_breaker *breaker, ow_str path) {
    uint64_t bit = 0;
    if (path.data) {
        uint64_t *word = get_path_word(breaker, path, &bit);
        *word |= bit;
    } else {
        memset(breaker->failed_paths, UINT8_MAX, sizeof breaker->failed_paths);
    }
}

bool ow_breaker_record_failure(ow_breaker *breaker, ow_str path, ow_time now) {
    lock_and_expire(breaker, now);
    if (breaker->consecutive_failures++ == 0)
        breaker->failing_since = now;
    breaker->last_activity_at = now;
    breaker->probe_owner = 0;
    mark_path_failed(breaker, path);
    bool opens = !breaker->open && breaker->threshold &&
                 breaker->consecutive_failures >= breaker->threshold &&
                 now - breaker->failing_since >= MIN_FAILURE_DURATION;
    if (opens) {
        breaker->open = true;
        breaker->probe_started_at = now;
    }
    pthread_mutex_unlock(&breaker->lock);
    return opens;
}

void ow_breaker_cancel_probe(ow_breaker *breaker, uint64_t owner) {
    pthread_mutex_lock(&breaker->lock);
    if (breaker->probe_owner == owner) {
        breaker->probe_owner = 0;
        breaker->probe_started_at -= PROBE_INTERVAL;
    }
    pthread_mutex_unlock(&breaker->lock);
}

bool ow_breaker_is_open(ow_breaker *breaker, ow_time now) {
    lock_and_expire(breaker, now);
    bool open = breaker->open;
    pthread_mutex_unlock(&breaker->lock);
    return open;
}
