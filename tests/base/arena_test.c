/* Arenas. */
/* wrap: malloc calloc realloc */
#include "base/check.h"
#include "base/failing_allocator.h"
#include "base/memory/block.h"

static void allocations_are_aligned_and_never_overlap(void **) {
    ow_arena arena = {0};
    unsigned char *allocations[256];
    size_t sizes[256];
    for (size_t i = 0; i < OW_ARRAY_SIZE(allocations); i++) {
        sizes[i] = i % 50 == 49 ? 70000 : i * 37 % 1100;
        allocations[i] = ow_arena_alloc(&arena, sizes[i]);
        assert_non_null(allocations[i]);
        assert_int_equal((uintptr_t)allocations[i] % 8, 0);
        memset(allocations[i], (int)i, sizes[i]);
    }
    for (size_t i = 0; i < OW_ARRAY_SIZE(allocations); i++)
        for (size_t j = 0; j < sizes[i]; j++)
            assert_int_equal(allocations[i][j], i);
    ow_arena_release(&arena);
}

static void aligned_allocations_are_zeroed_and_fit_any_type(void **) {
    ow_arena arena = {0};
    for (size_t size = 1; size < 64; size++) {
        void *allocation = ow_arena_alloc_aligned(&arena, size);
        assert_int_equal((uintptr_t)allocation % alignof(max_align_t), 0);
        assert_memory_equal(allocation, (char[64]){0}, size);
        memset(allocation, 1, size);
    }
    ow_arena_release(&arena);
}

static void an_arena_that_only_just_outgrows_its_first_block_stays_small(void **) {
    if (OW_ASAN)
        skip();
    ow_arena arena = {0};
    for (int i = 0; i < 12; i++)
        assert_non_null(ow_arena_alloc(&arena, 96));
    assert_true(arena.available < 256 && arena.shared_size <= 1024 + 256);
    ow_arena_release(&arena);
}

static void a_copy_ends_with_nul(void **) {
    ow_arena arena = {0};
    assert_string_equal(ow_arena_copy(&arena, (ow_str){"abcdef", 3}), "abc");
    assert_string_equal(ow_arena_copy(&arena, (ow_str){NULL, 0}), "");
    ow_arena_release(&arena);
}

static void a_failed_allocation_leaves_the_arena_usable(void **) {
    ow_arena arena = {0};
    assert_null(ow_arena_alloc(&arena, SIZE_MAX));
    assert_null(ow_arena_alloc_aligned(&arena, SIZE_MAX - 4));
    failing_allocation = 1;
    assert_null(ow_arena_alloc(&arena, 8));
    assert_non_null(ow_arena_alloc(&arena, 8));
    ow_arena_release(&arena);
}

static void release_frees_adopted_blocks_and_an_arena_allocated_from_itself(void **) {
    ow_arena first = {0};
    ow_arena *arena = ow_arena_alloc(&first, sizeof *arena);
    *arena = first;
    size_t size = 100000;
    void *block = ow_block_alloc(&size);
    assert_true(ow_arena_adopt(arena, block, size));
    assert_non_null(ow_arena_alloc(arena, 5000));
    ow_arena_release(arena);
}

static void only_the_bytes_of_an_adopted_block_count_as_adopted(void **) {
    ow_arena arena = {0};
    size_t size = 100000;
    char *block = ow_block_alloc(&size), *allocated = ow_arena_alloc(&arena, size);
    assert_false(ow_arena_is_adopted(&arena, block));
    assert_true(ow_arena_adopt(&arena, block, size));
    assert_true(ow_arena_is_adopted(&arena, block));
    assert_true(ow_arena_is_adopted(&arena, block + size - 1));
    assert_false(ow_arena_is_adopted(&arena, block + size));
    assert_false(ow_arena_is_adopted(&arena, allocated));
    ow_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_aligned_and_never_overlap),
        cmocka_unit_test(aligned_allocations_are_zeroed_and_fit_any_type),
        cmocka_unit_test(an_arena_that_only_just_outgrows_its_first_block_stays_small),
        cmocka_unit_test(a_copy_ends_with_nul),
        cmocka_unit_test(a_failed_allocation_leaves_the_arena_usable),
        cmocka_unit_test(release_frees_adopted_blocks_and_an_arena_allocated_from_itself),
        cmocka_unit_test(only_the_bytes_of_an_adopted_block_count_as_adopted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
