/* ow_readable and ow_writable on the application's file descriptors. */
#include "support/app_check.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static int fds[2];

static int set_up(void **) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds);
}

static int tear_down(void **) {
    for (int i = 0; i < 2; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return 0;
}

static void close_socket(int index) {
    close(fds[index]);
    fds[index] = -1;
}

TASK_TEST(waits_on_one_descriptor_settle_independently) {
    ow_future *first = ow_readable(fds[0]), *second = ow_readable(fds[0]);
    ow_future *cancelled = ow_readable(fds[0]);
    await_success(ow_writable(fds[0]));
    CHECK(!ow_settled(first));
    ow_cancel(cancelled);
    CHECK_INT(write(fds[1], "x", 1), 1);
    CHECK_OK(ow_await_all(first, second));
}

TASK_TEST(a_full_socket_is_not_writable) {
    static const char padding[4096];
    await_success(ow_writable(fds[0]));
    while (write(fds[0], padding, sizeof padding) > 0)
        continue;
    CHECK_STATUS(ow_await(ow_timeout(ow_writable(fds[0]), 10)), OW_TIMEOUT);
    ow_future *writable = ow_writable(fds[0]);
    close_socket(1);
    CHECK_OK(ow_await(writable));
}

TASK_TEST(a_wait_ignores_another_file_that_reuses_its_descriptor) {
    ow_future *old = ow_readable(fds[0]);
    int pipe_fds[2];
    CHECK(pipe2(pipe_fds, O_CLOEXEC) == 0 && dup2(pipe_fds[0], fds[0]) == fds[0]);
    CHECK_INT(write(pipe_fds[1], "x", 1), 1);
    await_success(ow_readable(fds[0]));
    CHECK(!ow_settled(old));
    close(pipe_fds[0]);
    close(pipe_fds[1]);
}

TASK_TEST(a_cancelled_wait_keeps_nothing_open) {
    ow_cancel(ow_readable(fds[0]));
    close_socket(0);
    CHECK_INT(recv(fds[1], &(char){0}, 1, MSG_DONTWAIT), 0);
}

TASK_TEST(an_unpollable_descriptor_is_reported) {
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    ow_future *regular = ow_readable(fd);
    CHECK_STATUS(ow_await(regular), OW_MISUSE);
    CHECK_CONTAINS(ow_result_error(regular), "regular file");
    CHECK(close(fd) == 0);
    CHECK_CONTAINS(ow_result_error(ow_writable(-1)), "not open");
    int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    CHECK_STATUS(ow_await(ow_readable(null_fd)), OW_MISUSE);
    close(null_fd);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(waits_on_one_descriptor_settle_independently),
        TEST(a_full_socket_is_not_writable),
        TEST(a_wait_ignores_another_file_that_reuses_its_descriptor),
        TEST(a_cancelled_wait_keeps_nothing_open),
        TEST(an_unpollable_descriptor_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
