/* In-memory copies of files. A copy counts against the limits until its last reference is dropped,
 * so stalled clients can exhaust the quota but not exceed it. */
#include "fs/cached_file.h"

#include "async/loop.h"

#include <stdlib.h>

enum { MAX_FILE_SIZE = 16 * 1024 * 1024, MAX_TOTAL_BYTES = 32 * 1024 * 1024, MAX_FILE_COUNT = 128 };

struct ow_cached_file {
    ow_cached_file *next; /* in `cached_files`, which holds one reference */
    ow_timer expiry_timer;
    ow_validators version;
    ow_open_file open;
    size_t ref_count;
};

static thread_local ow_cached_file *cached_files;
static thread_local size_t total_bytes, file_count;

static void release_quota(uint64_t size) {
    total_bytes -= size;
    file_count--;
}

static void unref_file(void *self) {
    ow_cached_file *cached = self;
    if (--cached->ref_count)
        return;
    release_quota(cached->open.size);
    ow_file_close_off_loop(&cached->open);
    free(cached);
}

static void expire_file(ow_timer *timer) {
    ow_cached_file *cached = OW_CONTAINER_OF(timer, ow_cached_file, expiry_timer),
                   **link = &cached_files;
    while (*link != cached)
        link = &(*link)->next;
    *link = cached->next;
    ow_timer_stop(timer);
    unref_file(cached);
}

void ow_cached_files_clear(void) {
    for (ow_cached_file *cached = cached_files, *next; cached; cached = next) {
        next = cached->next;
        expire_file(&cached->expiry_timer);
    }
}

ow_cached_file *ow_cached_file_find(const ow_file *file) {
    ow_cached_file *cached = cached_files;
    while (cached && (cached->open.size != file->size ||
                      strcmp(cached->version.etag, file->validators.etag) != 0))
        cached = cached->next;
    if (cached)
        ow_timer_start_after(&cached->expiry_timer, OW_CACHED_FILE_TTL_MS, expire_file);
    return cached;
}

ow_status ow_cached_file_new(const ow_file *file, ow_cached_file **cached) {
    *cached = NULL;
    if (file->size > MAX_FILE_SIZE || total_bytes + file->size > MAX_TOTAL_BYTES ||
        file_count == MAX_FILE_COUNT)
        return OW_OK;
    total_bytes += file->size;
    file_count++;
    ow_status status = ow_file_load_into_memory(file->open);
    if (status == OW_OK && file->open->in_memory)
        *cached = malloc(sizeof **cached);
    if (!*cached) {
        release_quota(file->size);
        return status;
    }
    **cached = (ow_cached_file){
        .next = cached_files, .version = file->validators, .open = *file->open, .ref_count = 1};
    cached_files = *cached;
    file->open->fd = -1;
    ow_timer_start_after(&cached_files->expiry_timer, OW_CACHED_FILE_TTL_MS, expire_file);
    return OW_OK;
}

ow_open_file *ow_cached_file_acquire(ow_cached_file *cached, ow_scope *owner) {
    ow_cleanup *cleanup = ow_arena_alloc(owner->arena, sizeof *cleanup);
    if (!cleanup)
        return NULL;
    cached->ref_count++;
    ow_scope_defer(owner, cleanup, unref_file, cached);
    return &cached->open;
}
