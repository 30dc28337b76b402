/* The log's queue and writer, with standard error sent to a pipe or a file. */
#include "base/check.h"
#include "base/log/log.h"
#include "base/memory/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, LINES_PER_THREAD = 2000, OVERFLOW_LINE_COUNT = 5000 };

static int real_stderr, write_fd;
static FILE *reader;
static char line[8192];

static int set_up(void **) {
    int fds[2];
    if (pipe(fds))
        return -1;
    reader = fdopen(fds[0], "r");
    write_fd = fds[1];
    real_stderr = dup(STDERR_FILENO);
    ow_log_configure(OW_LOG_INFO, OW_LOG_TEXT);
    return dup2(write_fd, STDERR_FILENO) < 0;
}

static int tear_down(void **) {
    ow_log_stop();
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(write_fd);
    return fclose(reader);
}

static const char *read_line(void) {
    assert_non_null(fgets(line, sizeof line, reader));
    return line;
}

/* The number after `key` in the last line read, or -1. */
static long parse_number_after(const char *key) {
    const char *match = strstr(line, key);
    return match ? strtol(match + strlen(key), NULL, 10) : -1;
}

static void log_message(const char *message) {
    ow_log_write(OW_LOG_INFO, 0, message, NULL, 0);
}

static void log_kilobyte_lines(int from, int to) {
    char padding[1000] = {0};
    memset(padding, 'x', sizeof padding - 1);
    for (int i = from; i < to; i++)
        ow_log_write(OW_LOG_INFO, 0, padding, &ow_field("n", i), 1);
}

static void expect_kilobyte_lines(int from, int to) {
    for (int i = from; i < to; i++) {
        assert_in_range(strlen(read_line()), 1000, 1100);
        assert_int_equal(parse_number_after("x n="), i);
    }
}

/* Logs five times the combined capacity of the queue and a pipe. */
static void overflow_queue(void) {
    log_kilobyte_lines(0, OVERFLOW_LINE_COUNT);
}

/* Reads until each of `total` lines has been received or reported as dropped. Returns the drop
 * count. */
static long count_dropped_lines(long total) {
    long seen = 0, dropped = 0;
    while (seen + dropped < total) {
        if (strstr(read_line(), "WARN  log lines were dropped"))
            dropped += parse_number_after(" count=");
        else
            seen++;
    }
    assert_int_equal(seen + dropped, total);
    return dropped;
}

static void lines_below_the_level_are_not_written(void **) {
    ow_log_write(OW_LOG_DEBUG, 0, "hidden", NULL, 0);
    log_message("shown");
    assert_contains(read_line(), "Z INFO  shown\n");
}

/* Must run before any test that fills the queue. */
static void a_queue_that_is_kept_empty_takes_little_memory(void **) {
    if (OW_SANITIZED)
        skip();
    size_t before = ow_heap_get_memory_usage().resident;
    for (int i = 0; i < 1100; i += 20) {
        assert_true(ow_log_start());
        log_kilobyte_lines(i, i + 20);
        expect_kilobyte_lines(i, i + 20);
        ow_log_stop();
    }
    assert_in_range(ow_heap_get_memory_usage().resident, 1, before + (768 << 10));
}

static void queued_lines_wrap_around_the_ring_buffer(void **) {
    assert_true(ow_log_start());
    log_kilobyte_lines(0, 800);
    expect_kilobyte_lines(0, 500);
    log_kilobyte_lines(800, 1300);
    expect_kilobyte_lines(500, 1300);
}

static void *log_numbers(void *thread) {
    for (int i = 0; i < LINES_PER_THREAD; i++)
        ow_log_write(OW_LOG_INFO, 0, "tick",
                     OW_ARRAY_(ow_log_field, ow_field("thread", *(int *)thread), ow_field("n", i)));
    return NULL;
}

/* One iteration's lines fit in the queue, so none is dropped. */
static void lines_from_many_threads_arrive_complete_and_in_order(void **) {
    assert_true(ow_log_start());
    for (int iteration = 0; iteration < 3; iteration++) {
        pthread_t threads[THREADS];
        int ids[THREADS], expected[THREADS] = {0};
        for (int i = 0; i < THREADS; i++) {
            ids[i] = i;
            assert_int_equal(pthread_create(&threads[i], NULL, log_numbers, &ids[i]), 0);
        }
        for (int i = 0; i < THREADS * LINES_PER_THREAD; i++) {
            read_line();
            size_t thread = (size_t)parse_number_after("Z INFO  tick thread=");
            assert_in_range(thread, 0, THREADS - 1);
            assert_int_equal(parse_number_after(" n="), expected[thread % THREADS]++);
        }
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

static void a_stalled_reader_blocks_no_caller_and_receives_the_drop_count(void **) {
    assert_true(ow_log_start());
    overflow_queue();
    assert_in_range(count_dropped_lines(OVERFLOW_LINE_COUNT), OVERFLOW_LINE_COUNT / 2,
                    OVERFLOW_LINE_COUNT - 900);
}

static void a_non_blocking_descriptor_loses_nothing_that_was_queued(void **state) {
    assert_int_equal(fcntl(write_fd, F_SETFL, O_NONBLOCK), 0);
    a_stalled_reader_blocks_no_caller_and_receives_the_drop_count(state);
}

static void stopping_times_out_on_a_stalled_reader_and_the_log_can_restart(void **) {
    assert_true(ow_log_start());
    overflow_queue();
    ow_log_stop();
    log_message("after stopping");
    assert_true(ow_log_start());
    count_dropped_lines(OVERFLOW_LINE_COUNT + 1);
}

static void a_full_pipe_blocks_no_caller_without_the_writer_either(void **state) {
    overflow_queue();
    assert_int_equal(tear_down(state), 0);
    assert_int_equal(set_up(state), 0);
    log_message("room again");
    assert_contains(read_line(), "room again");
    assert_contains(read_line(), "log lines were dropped");
}

/* Logs a line, with and without the writer thread, to a descriptor whose writes fail. */
static void check_broken_descriptor(int descriptor) {
    dup2(descriptor, STDERR_FILENO);
    close(descriptor);
    errno = EDOM;
    log_message("lost");
    assert_int_equal(errno, EDOM);
    assert_true(ow_log_start());
    log_message("lost");
    ow_log_stop();

    dup2(write_fd, STDERR_FILENO);
    log_message("mended");
    assert_int_equal(count_dropped_lines(3), 2);
}

static void a_closed_pipe_raises_no_signal(void **) {
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    close(fds[0]);
    check_broken_descriptor(fds[1]);
}

static void lines_lost_to_a_full_disk_are_counted(void **) {
    check_broken_descriptor(open("/dev/full", O_WRONLY));
}

static void flush_and_exit(int) {
    ow_log_flush_for_crash();
    _exit(0);
}

static void a_crash_handler_can_flush_the_queue(void **) {
    pid_t child = fork();
    if (child == 0) {
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = flush_and_exit}, NULL);
        ow_log_start();
        log_numbers(&(int){0});
        abort();
    }
    dup2(real_stderr, STDERR_FILENO);
    close(write_fd);
    write_fd = -1;
    assert_int_equal(count_dropped_lines(LINES_PER_THREAD), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void stopping_writes_what_is_queued_even_lines_longer_than_a_batch(void **) {
    char message[4096] = {0};
    memset(message, 'x', sizeof message - 1);
    assert_true(ow_log_start());
    log_message(message);
    ow_log_stop();
    assert_int_equal(fcntl(fileno(reader), F_SETFL, O_NONBLOCK), 0);
    assert_contains(read_line(), message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(lines_below_the_level_are_not_written),
        TEST(a_queue_that_is_kept_empty_takes_little_memory),
        TEST(queued_lines_wrap_around_the_ring_buffer),
        TEST(lines_from_many_threads_arrive_complete_and_in_order),
        TEST(a_stalled_reader_blocks_no_caller_and_receives_the_drop_count),
        TEST(a_non_blocking_descriptor_loses_nothing_that_was_queued),
        TEST(stopping_times_out_on_a_stalled_reader_and_the_log_can_restart),
        TEST(a_full_pipe_blocks_no_caller_without_the_writer_either),
        TEST(a_closed_pipe_raises_no_signal),
        TEST(lines_lost_to_a_full_disk_are_counted),
        TEST(a_crash_handler_can_flush_the_queue),
        TEST(stopping_writes_what_is_queued_even_lines_longer_than_a_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
