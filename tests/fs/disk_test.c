/* Asynchronous file reads and writes. */
/* wrap: fsync */
#include "support/app_check.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[32], directory[64];
static atomic_int sync_count, failing_sync, blocked_sync; /* the last two count from 1 */
static sem_t sync_blocked, sync_released;

int __real_fsync(int fd);
int __wrap_fsync(int fd) {
    int number = ++sync_count;
    if (number == blocked_sync) {
        sem_post(&sync_blocked);
        sem_wait(&sync_released);
    }
    errno = EIO;
    return number == failing_sync ? -1 : __real_fsync(fd);
}

static int count_entries(const char *path) {
    int count = -2;
    DIR *listing = opendir(path);
    while (readdir(listing)) /* NOLINT(concurrency-mt-unsafe) */
        count++;
    closedir(listing);
    return count;
}

static int set_up(void **) {
    strcpy(root, "/tmp/outwait-disk-XXXXXX");
    (void)snprintf(directory, sizeof directory, "%s/in", mkdtemp(root));
    sync_count = failing_sync = blocked_sync = 0;
    return sem_init(&sync_blocked, 0, 0) || sem_init(&sync_released, 0, 0) ||
           mkdir(directory, 0700);
}

/* Fails if a temporary file was left behind. */
static int remove_entry(const char *path, const struct stat *, int, struct FTW *walk) {
    return remove(path) || path[walk->base] == '.';
}

static int tear_down(void **) {
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); /* NOLINT(concurrency-mt-unsafe) */
}

static const char *get_path(const char *name) {
    return ow_format("%s/%s", directory, name);
}

static const char *read_content(const char *name) {
    return ow_result_bytes(await_success(ow_disk_read(directory, name, 100))).data;
}

static ow_future *start_write(const char *name, const char *text) {
    return ow_disk_write(directory, name, ow_str_of(text));
}

static ow_status write_file(const char *name, const char *text) {
    return ow_await(start_write(name, text));
}

TASK_TEST(a_write_syncs_the_file_and_its_directory_and_reads_back) {
    CHECK(mkdir(get_path("sub"), 0700) == 0);
    CHECK_OK(write_file("sub/a", "hello"));
    CHECK_INT(sync_count, 2);
    CHECK_TEXT(read_content("sub/a"), "hello");
    CHECK_OK(ow_await(ow_disk_read(directory, "sub/a", 5)));
    CHECK_STATUS(ow_await(ow_disk_read(directory, "sub/a", 4)), OW_REPLY_TOO_LARGE);
    CHECK_OK(write_file("sub/a", ""));
    CHECK_TEXT(read_content("sub/a"), "");
}

TASK_TEST(a_file_that_reports_no_size_is_read_to_its_end) {
    CHECK_TEXT(ow_result_bytes(await_success(ow_disk_read("/proc/sys/kernel", "ostype", 6))).data,
               "Linux\n");
    CHECK_STATUS(ow_await(ow_disk_read("/proc/sys/kernel", "ostype", 5)), OW_REPLY_TOO_LARGE);
}

TASK_TEST(a_replaced_file_keeps_its_permissions) {
    struct stat file_stat;
    CHECK_OK(write_file("a", "old"));
    CHECK(chmod(get_path("a"), 0741) == 0);
    CHECK_OK(write_file("a", "new"));
    CHECK(stat(get_path("a"), &file_stat) == 0 && (file_stat.st_mode & 0777) == 0741);
}

TASK_TEST(a_name_never_escapes_its_directory) {
    const char *names[] = {"../a", get_path("a"), "s/../a", ".a", "", "a/", "s//a", "a\n", NULL};
    for (size_t i = 0; i < OW_ARRAY_SIZE(names); i++) {
        CHECK_STATUS(write_file(names[i], "x"), OW_BAD_INPUT);
        CHECK_STATUS(ow_await(ow_disk_read(directory, names[i], 9)), OW_BAD_INPUT);
    }
    await_success(ow_disk_write(root, "outside", OW_STR("x")));
    CHECK(symlink("..", get_path("up")) == 0 && symlink("../outside", get_path("link")) == 0);
    CHECK_STATUS(write_file("up/outside", "y"), OW_NOT_FOUND);
    CHECK_STATUS(write_file("link", "y"), OW_CONFLICT);
    CHECK_STATUS(ow_await(ow_disk_read(directory, "link", 9)), OW_NOT_FOUND);
    CHECK(mkfifo(get_path("fifo"), 0600) == 0);
    CHECK_STATUS(ow_await(ow_disk_read(directory, "fifo", 9)), OW_NOT_FOUND);
}

TASK_TEST(a_failed_sync_reports_whether_the_write_may_have_committed) {
    CHECK_OK(write_file("a", "old"));
    for (int committed = 0; committed <= 1; committed++) {
        failing_sync = sync_count + 1 + committed;
        ow_future *write = start_write("a", "new");
        CHECK_STATUS(ow_await(write), OW_FAILED);
        CHECK_INT(ow_result_outcome_unknown(write), committed);
        CHECK_TEXT(read_content("a"), committed ? "new" : "old");
        CHECK_INT(count_entries(directory), 1);
    }
}

static ow_status cancel_during_sync(void *committed) {
    blocked_sync = sync_count + 1 + *(int *)committed;
    ow_future *write = start_write("a", "new");
    sem_wait(&sync_blocked);
    ow_cancel(write);
    sem_post(&sync_released);
    CHECK_INT(ow_result_outcome_unknown(write), *(int *)committed);
    return OW_OK;
}

static void a_cancelled_write_reports_whether_it_may_have_committed(void **) {
    for (int committed = 0; committed <= 1; committed++) {
        assert_run(OW_OK, cancel_during_sync, &committed, .virtual_time = true);
        assert_int_equal(count_entries(directory), committed);
    }
}

TASK_TEST(chunks_are_written_and_read_in_order_through_one_buffer) {
    enum { CHUNK_SIZE = 100000, CHUNK_COUNT = 30 };
    char *chunk = ow_alloc(1, CHUNK_SIZE);
    ow_disk_file *out = ow_disk_create(directory, "large"), *in = ow_disk_open(directory, "large");
    for (int i = 0; i < CHUNK_COUNT; i++)
        await_success(ow_disk_append(out, (ow_str){memset(chunk, i, CHUNK_SIZE), CHUNK_SIZE}));
    CHECK(access(get_path("large"), F_OK) != 0);
    await_success(ow_disk_commit(out));
    CHECK_STATUS(ow_await(ow_disk_commit(out)), OW_MISUSE);
    size_t total = 0, mismatch_count = 0;
    const char *buffer = NULL;
    for (ow_str bytes; (bytes = ow_result_bytes(await_success(ow_disk_next(in)))).len;
         buffer = bytes.data) {
        CHECK(!buffer || buffer == bytes.data);
        for (size_t i = 0; i < bytes.len; i++)
            mismatch_count += bytes.data[i] != (char)(total++ / CHUNK_SIZE);
    }
    CHECK_INT(total, CHUNK_SIZE * CHUNK_COUNT);
    CHECK_INT(mismatch_count, 0);
}

TASK_TEST(a_file_with_a_failed_append_cannot_be_committed) {
    ow_disk_file *overlapped = ow_disk_create(directory, "a"),
                 *cancelled = ow_disk_create(directory, "a");
    ow_future *first = ow_disk_append(overlapped, OW_STR("1"));
    CHECK_STATUS(ow_await(ow_disk_append(overlapped, OW_STR("2"))), OW_MISUSE);
    await_success(first);
    CHECK_STATUS(ow_await(ow_disk_commit(overlapped)), OW_MISUSE);
    ow_cancel(ow_disk_append(cancelled, OW_STR("1")));
    CHECK_STATUS(ow_await(ow_disk_commit(cancelled)), OW_CANCELLED);
}

static ow_status leave_files_open(void *) {
    CHECK_OK(write_file("a", "old"));
    await_success(ow_disk_next(ow_disk_open(directory, "a")));
    await_success(ow_disk_append(ow_disk_create(directory, "b"), OW_STR("part")));
    for (int i = 0; i < 100; i++) /* some are still queued when the scope ends */
        ow_disk_append(ow_disk_create(directory, "c"), OW_STR("part"));
    return OW_OK;
}

static void the_end_of_a_scope_leaks_no_file_or_descriptor(void **) {
    int descriptors = count_entries("/proc/self/fd");
    assert_run(OW_OK, leave_files_open, NULL, .virtual_time = true);
    assert_int_equal(count_entries(directory), 1);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_write_syncs_the_file_and_its_directory_and_reads_back),
        TEST(a_file_that_reports_no_size_is_read_to_its_end),
        TEST(a_replaced_file_keeps_its_permissions),
        TEST(a_name_never_escapes_its_directory),
        TEST(a_failed_sync_reports_whether_the_write_may_have_committed),
        TEST(a_cancelled_write_reports_whether_it_may_have_committed),
        TEST(chunks_are_written_and_read_in_order_through_one_buffer),
        TEST(a_file_with_a_failed_append_cannot_be_committed),
        TEST(the_end_of_a_scope_leaks_no_file_or_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
