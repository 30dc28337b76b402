/* Stacks and their guards, on each kind of kernel. Kernel support is probed once per process, so
 * every test runs in a child process. */
/* wrap: ow_log_write madvise fopen */
#include "async/fixture.h"
#include "async/stack.h"
#include "support/forked.h"

#include <errno.h>
#include <signal.h>

enum { GUARD_INSTALL = 102, CAPACITY = 15 };

static enum { HOST_KERNEL, OLD_KERNEL, NO_OP_GUARD_KERNEL, KERNEL_COUNT } kernel;

int __real_madvise(void *address, size_t size, int advice);
FILE *__real_fopen(const char *path, const char *mode);

int __wrap_madvise(void *address, size_t size, int advice) {
    if (advice != GUARD_INSTALL || kernel == HOST_KERNEL)
        return __real_madvise(address, size, advice);
    errno = EINVAL;
    return kernel == OLD_KERNEL ? -1 : 0;
}

FILE *__wrap_fopen(const char *path, const char *mode) {
    static char limit[] = "32\n";
    if (strcmp(path, "/proc/sys/vm/max_map_count") == 0)
        return fmemopen(limit, strlen(limit), "r");
    return __real_fopen(path, mode);
}

/* Not instrumented, so that the frames lie on the task's stack and the fault is in this code. */
#define UNINSTRUMENTED [[gnu::noinline, gnu::no_sanitize("address", "thread")]]

UNINSTRUMENTED static int push_frames(int depth) {
    volatile char frame[512];
    frame[0] = 1;
    return depth ? push_frames(depth - 1) + frame[0] : 0;
}

static ow_status recurse(void *depth) {
    return push_frames(*(int *)depth) ? OW_OK : OW_FAILED;
}

UNINSTRUMENTED static ow_status push_large_frame(void *index) {
    volatile char frame[OW_STACK_SIZE + 2 * OW_STACK_GUARD_SIZE];
    frame[*(int *)index] = 1;
    return frame[*(int *)index] ? OW_OK : OW_FAILED;
}

static ow_status start_recursion(void *depth) {
    return ow_background(recurse, (int *)depth);
}

static ow_status start_large_frame(void *) {
    return ow_background(push_large_frame, &no_argument);
}

static void recurse_too_deep(void) {
    ow_run(start_recursion, &(int){100000});
}

static void overflow_with_large_frame(void) {
    ow_run(start_large_frame, NULL);
}

static void assert_overflow(void (*body)(void), const char *message) {
    for (kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        const child_result *child = run_forked(body);
        assert_contains(child->errors, message);
        assert_int_equal(child->signal, SIGSEGV);
    }
}

static void an_overflow_names_its_scope(void **) {
    assert_overflow(recurse_too_deep, "in=recurse error=\"stack overflow");
}

static void a_large_frame_cannot_jump_the_guard(void **) {
    assert_overflow(overflow_with_large_frame, "in=push_large_frame error=\"stack overflow");
}

static void recurse_within_bounds(void) {
    CHECK_OK(ow_run(recurse, &(int){400}));
}

static void most_of_a_stack_is_usable(void **) {
    for (kernel = 0; kernel < KERNEL_COUNT; kernel++)
        assert_forked(recurse_within_bounds);
}

static ow_status raise_sigsegv(void *) {
    return raise(SIGSEGV) ? OW_FAILED : OW_OK;
}

static void crash_in_a_task(void) {
    ow_run(raise_sigsegv, NULL);
}

static void another_crash_is_not_reported_as_an_overflow(void **) {
    kernel = HOST_KERNEL;
    const child_result *child = run_forked(crash_in_a_task);
    assert_int_equal(child->signal, SIGSEGV);
    assert_null(strstr(child->errors, "overflow"));
}

static ow_status fill_every_stack(void *) {
    ow_future *children[CAPACITY - 1];
    for (int iteration = 0; iteration < 2; iteration++) {
        for (size_t i = 0; i < OW_ARRAY_SIZE(children); i++)
            children[i] = spawn_script(10, OW_OK);
        CHECK_STATUS(ow_await(spawn_script(1, OW_OK)), OW_BUSY);
        CHECK_CONTAINS(ow_error(), "cannot allocate a task stack");
        CHECK_OK(ow_await_all_of(children, OW_ARRAY_SIZE(children)));
    }
    return OW_OK;
}

static void exceed_the_capacity(void) {
    CHECK_INT(ow_stack_get_capacity(), CAPACITY);
    for (int run = 0; run < 2; run++)
        CHECK_OK(ow_run(fill_every_stack, NULL, .virtual_time = true));
}

static void without_guard_regions_a_task_over_capacity_is_rejected_until_one_ends(void **) {
    for (kernel = OLD_KERNEL; kernel < KERNEL_COUNT; kernel++)
        assert_forked(exceed_the_capacity);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_overflow_names_its_scope),
        TEST(a_large_frame_cannot_jump_the_guard),
        TEST(most_of_a_stack_is_usable),
        TEST(another_crash_is_not_reported_as_an_overflow),
        TEST(without_guard_regions_a_task_over_capacity_is_rejected_until_one_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
