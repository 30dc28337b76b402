/* The cache works in generations. A miss begins a generation, which stores the files read, up to
 * MAX_CACHE_BYTES, and discards them all after CACHE_TTL_MS. So nothing needs evicting or
 * revalidating, and a loop that serves no files holds none.
 *
 * A small file is cached immediately. For a larger file only misses are counted, until it has an
 * in-memory copy. */
#include "fs/file_cache.h"

#include "async/loop.h"
#include "format/hash.h"
#include "fs/cached_file.h"

enum { CACHE_TTL_MS = 500, MAX_CACHE_BYTES = 16 * 1024 * 1024, BUCKET_COUNT = 2048 };

static_assert(CACHE_TTL_MS < OW_CACHED_FILE_TTL_MS, "an entry holds no reference to its copy");

typedef struct entry {
    struct entry *next;
    const char *directory, *name;
    bool is_cached;
    uint64_t miss_count;
    ow_file file;         /* valid if `is_cached` */
    ow_cached_file *copy; /* of a large file; replaces `file.open` */
} entry;

static thread_local struct {
    entry **buckets; /* NULL between generations */
    ow_arena arena;
    size_t bytes;
    uint64_t generation;
    ow_timer expiry_timer;
    ow_cleanup cleanup; /* for when the loop stops */
} cache;

static void end_generation(ow_timer *timer) {
    ow_timer_stop(timer);
    ow_arena_release(&cache.arena);
    cache.arena = (ow_arena){0};
    cache.buckets = NULL;
    cache.bytes = 0;
    cache.generation++;
}

static void on_loop_stopped(void *) {
    end_generation(&cache.expiry_timer);
    ow_cached_files_clear();
    cache.cleanup.run = NULL;
}

static void begin_generation(void) {
    if (!cache.cleanup.run)
        ow_scope_defer(&ow_current.loop->root_scope, &cache.cleanup, on_loop_stopped, NULL);
    cache.buckets = ow_arena_alloc_aligned(&cache.arena, BUCKET_COUNT * sizeof(entry *));
    ow_timer_start_after(&cache.expiry_timer, CACHE_TTL_MS, end_generation);
}

/* The link that holds the entry, or the NULL link at the end of its bucket. */
static entry **find_link(const char *directory, const char *name) {
    entry **link = &cache.buckets[ow_hash(ow_str_of(name)) % BUCKET_COUNT];
    while (*link && ((*link)->directory != directory || strcmp((*link)->name, name) != 0))
        link = &(*link)->next;
    return link;
}

static void add_entry(entry **link, const char *directory, const char *name, const ow_file *file) {
    size_t bytes = sizeof(entry) + strlen(name) + file->content.len;
    if (cache.bytes + bytes > MAX_CACHE_BYTES)
        return;
    cache.bytes += bytes;
    entry *added = ow_arena_alloc(&cache.arena, sizeof *added);
    if (!added)
        return;
    *added = (entry){.directory = directory,
                     .name = ow_arena_copy(&cache.arena, ow_str_of(name)),
                     .is_cached = !file->open,
                     .file = *file};
    if (file->content.data)
        added->file.content.data = ow_arena_copy(&cache.arena, file->content);
    if (added->name && !added->file.content.data == !file->content.data)
        *link = added;
}

/* Copying a megabyte costs about what one download saves by it. */
static bool should_copy(entry *large_entry, const ow_file *file) {
    return ++large_entry->miss_count == 2 + (file->size >> 20);
}

static ow_status use_copy(entry *large_entry, ow_scope *owner, ow_file *file) {
    uint64_t generation = cache.generation;
    ow_cached_file *copy = ow_cached_file_find(file);
    if (!copy && should_copy(large_entry, file))
        OW_TRY(ow_cached_file_new(file, &copy));
    if (!copy)
        return OW_OK;
    file->open = ow_cached_file_acquire(copy, owner);
    if (cache.generation == generation) { /* otherwise `large_entry` has been freed */
        large_entry->is_cached = true;
        large_entry->file = *file;
        large_entry->copy = copy;
    }
    return file->open ? OW_OK : OW_NO_MEMORY;
}

static ow_status acquire_entry(const entry *hit, ow_scope *owner, ow_file *file) {
    *file = hit->file;
    if (hit->copy && !(file->open = ow_cached_file_acquire(hit->copy, owner)))
        return OW_NO_MEMORY;
    return OW_OK;
}

ow_status ow_file_open_cached(const char *directory, const char *name, ow_scope *owner,
                              ow_file *file) {
    if (!cache.buckets)
        begin_generation();
    const entry *found = cache.buckets ? *find_link(directory, name) : NULL;
    if (found && found->is_cached)
        return acquire_entry(found, owner, file);

    uint64_t generation = cache.generation;
    OW_TRY(ow_file_open(directory, name, owner, file));
    if (!cache.buckets || cache.generation != generation)
        return OW_OK;
    entry **link = find_link(directory, name);
    if (!*link)
        add_entry(link, directory, name, file);
    return *link && file->open ? use_copy(*link, owner, file) : OW_OK;
}
