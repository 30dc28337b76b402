/* A file's copy in memory. */
/* wrap: madvise time */
#include "fs/file.h"
#include "support/task_check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, COLLAPSE = 25 };

static size_t collapsed_size;
static bool fail_collapse;

int __real_madvise(void *start, size_t size, int advice);
int __wrap_madvise(void *start, size_t size, int advice) {
    if (advice != COLLAPSE)
        return __real_madvise(start, size, advice);
    CHECK_INT((uintptr_t)start % HUGE_PAGE, 0);
    CHECK_INT(*(const char *)start, 'x');
    collapsed_size = size;
    errno = EINVAL;
    return fail_collapse ? -1 : __real_madvise(start, size, advice);
}

/* A file that was just written is not copied. */
time_t __real_time(time_t *out);
time_t __wrap_time(time_t *out) {
    return __real_time(out) + 60;
}

/* Checks that the copy is complete, and returns the size passed to MADV_COLLAPSE. */
static size_t load_file_of_size(size_t size) {
    char path[] = "/tmp/outwait-file-XXXXXX", edge_bytes[3] = "";
    int fd = mkstemp(path);
    unlink(path);
    struct stat file_stat = {0};
    CHECK(pwrite(fd, "x", 1, 0) == 1 && pwrite(fd, "z", 1, (off_t)size - 1) == 1);
    CHECK_INT(fstat(fd, &file_stat), 0);
    ow_open_file *file = ow_alloc(1, sizeof *file);
    *file = (ow_open_file){.fd = fd, .size = size, .modified = file_stat.st_mtim};
    collapsed_size = 0;
    CHECK_OK(ow_file_load_into_memory(file));
    CHECK(file->in_memory);
    CHECK(pread(file->fd, edge_bytes, 1, 0) == 1 &&
          pread(file->fd, edge_bytes + 1, 2, (off_t)size - 1) == 1);
    CHECK_TEXT(edge_bytes, "xz");
    ow_file_close(file);
    return collapsed_size;
}

TASK_TEST(only_complete_huge_pages_are_requested) {
    CHECK_INT(load_file_of_size(HUGE_PAGE - 1), 0);
    CHECK_INT(load_file_of_size(2 * HUGE_PAGE + 1), 2 * HUGE_PAGE);
}

TASK_TEST(the_file_is_copied_when_the_kernel_rejects_huge_pages) {
    fail_collapse = true;
    CHECK_INT(load_file_of_size(HUGE_PAGE), HUGE_PAGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_complete_huge_pages_are_requested),
        cmocka_unit_test(the_file_is_copied_when_the_kernel_rejects_huge_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
