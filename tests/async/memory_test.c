/* The runtime's system memory: when it is freed, and how allocation failures are handled. */
/* wrap: ow_log_write malloc calloc realloc strdup mmap munmap malloc_trim */
#include "async/fixture.h"
#include "base/failing_allocator.h"
#include "base/memory/block.h"
#include "runtime/memory_trimmer.h"

#include <sys/mman.h>

static int stack_count, mmap_count;

char *__real_strdup(const char *text);
void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t size);

char *__wrap_strdup(const char *text) {
    return should_fail_allocation() ? NULL : __real_strdup(text);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (should_fail_allocation())
        return MAP_FAILED;
    stack_count++;
    mmap_count++;
    return __real_mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t size) {
    stack_count--;
    return __real_munmap(address, size);
}

static atomic_int trim_count, loop_trim_count;

int __wrap_malloc_trim(size_t) {
    loop_trim_count += ow_current.loop != NULL;
    return ++trim_count;
}

static ow_status hold_a_block(void *) {
    return ow_within(OW_NO_TIMEOUT, run_script, &(task_script){1});
}

static ow_status run_burst(void *count) {
    size_t task_count = *(size_t *)count;
    ow_future **children = ow_alloc(task_count, sizeof *children);
    for (size_t i = 0; i < task_count; i++)
        children[i] = ow_spawn(hold_a_block, &no_argument);
    return ow_await_all_of(children, task_count);
}

static size_t count_cached_blocks(void) {
    void *blocks[64];
    size_t count = 0, size = 1024;
    for (; count < OW_ARRAY_SIZE(blocks); count++) {
        failing_allocation = 1;
        if (!(blocks[count] = ow_block_alloc(&size)))
            break;
    }
    failing_allocation = 0;
    for (size_t i = 0; i < count; i++)
        ow_block_release(blocks[i], size);
    return count;
}

/* A virtual-time loop has no memory trimmer, whose timer would keep it from becoming idle. */
static void run_trimmer(int64_t ms) {
    ow_memory_trimmer trimmer;
    ow_memory_trimmer_start(&trimmer);
    CHECK_OK(ow_sleep(ms));
    ow_timer_stop(&trimmer.timer);
    while (trimmer.trim_work.is_pending)
        CHECK_OK(ow_sleep(0));
}

TASK_TEST(stacks_and_blocks_are_freed_after_a_burst) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, run_burst, &(size_t){300}));
    CHECK(stack_count > 1);
    CHECK(OW_ASAN || count_cached_blocks() > 0);
    run_trimmer(4500);
    CHECK_INT(stack_count, 1);
    CHECK_INT(count_cached_blocks(), 0);
}

TASK_TEST(the_heap_is_trimmed_after_a_burst_and_not_on_the_loop) {
    trim_count = 0;
    run_trimmer(3500);
    CHECK_INT(trim_count, 0);
    size_t size = 8 << 20;
    void *block = ow_block_alloc(&size);
    ow_block_release(block, size);
    run_trimmer(3500);
    CHECK_INT(trim_count, !OW_ASAN);
    CHECK_INT(loop_trim_count, 0);
}

TASK_TEST(a_steady_load_allocates_no_system_memory) {
    CHECK_OK(ow_within(OW_NO_TIMEOUT, run_burst, &(size_t){8}));
    int initial_mmap_count = mmap_count;
    failing_allocation = !OW_ASAN;
    for (int i = 0; i < 20; i++)
        CHECK_OK(ow_within(OW_NO_TIMEOUT, run_burst, &(size_t){8}));
    CHECK_INT(failing_allocation, !OW_ASAN);
    CHECK_INT(mmap_count, initial_mmap_count);
    failing_allocation = 0;
}

static int pending_cleanup_count;

static void count_cleanup(void *) {
    pending_cleanup_count--;
}

static ow_status use_a_promise(void *) {
    ow_promise promise;
    ow_future *future = ow_timeout(ow_promise_new(&promise, "answer"), 10);
    pending_cleanup_count += ow_promise_resolve(promise, NULL, count_cleanup) == OW_OK;
    return ow_await(future);
}

static ow_status use_everything(void *) {
    pending_cleanup_count++;
    OW_TRY(ow_defer(count_cleanup, ow_format("%5000d", 1)));
    ow_future *set[20];
    for (size_t i = 0; i < OW_ARRAY_SIZE(set); i++)
        set[i] = i % 5 ? ow_timeout(ow_delay(1), 5) : ow_spawn(use_a_promise, &no_argument);
    OW_TRY(ow_await_all_of(set, OW_ARRAY_SIZE(set)));
    OW_TRY(
        ow_await_all(ow_optional(spawn_script(1, OW_NOT_FOUND), 5), ow_optional(ow_delay(9), 1)));
    OW_TRY(ow_within(10, use_a_promise, NULL));
    OW_TRY(ow_shield(10, use_a_promise, NULL));
    OW_TRY(ow_background(use_a_promise, &no_argument));
    ow_status status = ow_within(1, sleep_for_ever, NULL);
    return status == OW_TIMEOUT ? OW_OK : status;
}

static void any_one_allocation_may_fail(void **) {
    int failure_count = 0;
    for (int nth = 1; failing_allocation == 0; nth++) {
        captured_log[0] = '\0';
        failing_allocation = nth;
        ow_status status = ow_run(use_everything, NULL, .virtual_time = true);
        if (status != OW_OK &&
            (failing_allocation || (status != OW_NO_MEMORY && status != OW_BUSY)))
            fail_msg("allocation %d gave %s", nth, ow_status_name(status));
        failure_count += status != OW_OK;
        assert_int_equal(pending_cleanup_count, 0);
        assert_int_equal(stack_count, 0);
        assert_null(strstr(captured_log, "misuse"));
    }
    failing_allocation = 0;
    assert_true(failure_count > 10);
}

TASK_TEST_WITH(a_future_with_no_memory_fails_its_scope, OW_NO_MEMORY, .virtual_time = true) {
    failing_allocation = 1;
    while (ow_delay(1))
        continue;
    CHECK_TEXT(ow_error(), "no memory for ow_delay");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(stacks_and_blocks_are_freed_after_a_burst),
        TEST(the_heap_is_trimmed_after_a_burst_and_not_on_the_loop),
        TEST(a_steady_load_allocates_no_system_memory),
        TEST(any_one_allocation_may_fail),
        TEST(a_future_with_no_memory_fails_its_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
