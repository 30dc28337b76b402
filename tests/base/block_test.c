/* Memory blocks and the per-thread block cache. */
#include "base/check.h"
#include "base/memory/block.h"

static void allocate_and_release(size_t size) {
    void *block = ow_block_alloc(&size);
    ow_block_release(block, size);
}

static bool is_cached_after_trim(void) {
    assert_false(ow_blocks_trim_cache(&(size_t){0}));
    return ow_blocks_get_allocated_bytes() > 0;
}

static void sizes_round_up_until_the_largest(void **) {
    const size_t cases[][2] = {{0, 256},
                               {512, 512},
                               {513, 1024},
                               {1024, 1024},
                               {1025, 2048},
                               {65536, 65536},
                               {65537, 73728},
                               {OW_BLOCK_MAX, OW_BLOCK_MAX},
                               {OW_BLOCK_MAX + 1, OW_BLOCK_MAX + 1}};
    for (size_t i = 0; i < OW_ARRAY_SIZE(cases); i++) {
        size_t size = cases[i][0];
        void *block = ow_block_alloc(&size);
        assert_int_equal(size, cases[i][1]);
        ow_block_release(memset(block, 1, size), size);
    }
}

static void a_large_block_wastes_an_eighth_at_most(void **) {
    ow_blocks_enable_cache(true);
    for (size_t requested = OW_BLOCK_SMALL + 1, size; (size = requested) <= OW_BLOCK_MAX;
         requested = size + 1) {
        void *block = ow_block_alloc(&size);
        assert_in_range(size, requested, requested + requested / 8);
        ow_block_release(block, size);
        assert_true(OW_ASAN || (ow_block_is_cached(requested) && !ow_block_is_cached(size + 1)));
        ow_blocks_clear_cache();
        assert_int_equal(ow_blocks_get_allocated_bytes(), 0);
    }
    ow_blocks_enable_cache(false);
}

static void blocks_cached_by_a_burst_are_freed_in_batches(void **) {
    if (OW_ASAN)
        skip();
    void *blocks[40];
    size_t size = 1 << 20, freed = 0;
    ow_blocks_enable_cache(true);
    for (size_t i = 0; i < OW_ARRAY_SIZE(blocks); i++)
        blocks[i] = ow_block_alloc(&size);
    for (size_t i = 0; i < OW_ARRAY_SIZE(blocks); i++)
        ow_block_release(blocks[i], size);
    assert_true(is_cached_after_trim());
    assert_true(ow_blocks_trim_cache(&freed));
    assert_int_equal(freed, 16 * size);
    assert_true(ow_blocks_trim_cache(&freed));
    assert_false(ow_blocks_trim_cache(&freed));
    assert_int_equal(freed, OW_ARRAY_SIZE(blocks) * size);
    ow_blocks_enable_cache(false);
}

static void a_block_stays_cached_while_it_is_used_between_trims(void **) {
    if (OW_ASAN)
        skip();
    ow_blocks_enable_cache(true);
    for (int i = 0; i < 3; i++) {
        allocate_and_release(1000);
        assert_true(is_cached_after_trim());
    }
    assert_false(is_cached_after_trim());
    ow_blocks_enable_cache(false);
}

static void a_block_is_not_cached_if_oversized_or_the_cache_is_disabled(void **) {
    allocate_and_release(1000);
    assert_false(is_cached_after_trim());
    ow_blocks_enable_cache(true);
    allocate_and_release(OW_BLOCK_MAX + 1);
    assert_false(is_cached_after_trim());
    allocate_and_release(1000);
    ow_blocks_enable_cache(false);
    assert_false(is_cached_after_trim());
}

static void cached_blocks_are_evicted_for_an_allocation_at_the_limit(void **) {
    ow_blocks_enable_cache(true);
    ow_blocks_set_limit(ow_blocks_get_allocated_bytes() + (5 << 20));
    allocate_and_release(4 << 20);
    size_t size = 2 << 20, too_large = 4 << 20;
    void *block = ow_block_alloc(&size);
    assert_non_null(block);
    assert_null(ow_block_alloc(&too_large));
    ow_block_release(block, size);
    ow_blocks_set_limit(SIZE_MAX);
    ow_blocks_enable_cache(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_round_up_until_the_largest),
        cmocka_unit_test(a_large_block_wastes_an_eighth_at_most),
        cmocka_unit_test(blocks_cached_by_a_burst_are_freed_in_batches),
        cmocka_unit_test(a_block_stays_cached_while_it_is_used_between_trims),
        cmocka_unit_test(a_block_is_not_cached_if_oversized_or_the_cache_is_disabled),
        cmocka_unit_test(cached_blocks_are_evicted_for_an_allocation_at_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
