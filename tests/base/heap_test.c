/* Releasing the heap's free pages to the kernel. */
#include "base/check.h"
#include "base/memory/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MB = 1 << 20, CHUNK_SIZE = MB / 16 };

static char *volatile chunks[20 * MB / CHUNK_SIZE];

static void allocate_chunks(size_t from, size_t to) {
    for (size_t i = from; i < to; i++) {
        assert_non_null(chunks[i] = malloc(CHUNK_SIZE));
        memset(chunks[i], 1, CHUNK_SIZE);
    }
}

static void free_chunks(size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        free(chunks[i]);
}

static void a_trim_releases_the_free_pages_below_one_in_use(void **) {
    if (OW_SANITIZED)
        skip();
    size_t last = OW_ARRAY_SIZE(chunks) - 1;
    allocate_chunks(0, last + 1);
    free_chunks(0, last);
    size_t before = ow_heap_get_memory_usage().resident;
    ow_heap_trim();
    assert_in_range(ow_heap_get_memory_usage().resident, 1, before - (size_t)16 * MB);
    free_chunks(last, last + 1);
}

static void a_release_discards_its_own_pages_and_no_others(void **) {
    if (OW_SANITIZED)
        skip();
    allocate_chunks(0, OW_ARRAY_SIZE(chunks));
    size_t before = ow_heap_get_memory_usage().resident;
    for (size_t i = 0; i < OW_ARRAY_SIZE(chunks); i += 2)
        ow_heap_release(chunks[i], CHUNK_SIZE);
    assert_in_range(ow_heap_get_memory_usage().resident, 1, before - (size_t)8 * MB);
    for (size_t i = 1; i < OW_ARRAY_SIZE(chunks); i += 2) {
        assert_null(memchr(chunks[i], 0, CHUNK_SIZE));
        free_chunks(i, i + 1);
    }
}

static void *use_and_trim(void *resident) {
    allocate_chunks(0, 1);
    char *middle = chunks[0] + CHUNK_SIZE / 2;
    middle -= (uintptr_t)middle % (size_t)getpagesize();
    free_chunks(0, 1);
    ow_heap_trim_top();
    (void)mincore(middle, 1, resident);
    return NULL;
}

static void a_thread_releases_the_top_of_its_own_heap(void **) {
    if (OW_SANITIZED)
        skip();
    pthread_t thread;
    unsigned char resident = 1;
    assert_int_equal(pthread_create(&thread, NULL, use_and_trim, &resident), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_false(resident & 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trim_releases_the_free_pages_below_one_in_use),
        cmocka_unit_test(a_release_discards_its_own_pages_and_no_others),
        cmocka_unit_test(a_thread_releases_the_top_of_its_own_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
