/* The log's queue and its writer thread.
 *
 * Callers append whole lines to a ring under a lock that is never held across I/O. The writer
 * empties the ring without that lock, so it still works when a crashing thread holds it. All state
 * is static, so a writer that is stuck on a stalled reader can be detached. */
#include "base/log/log.h"

#include "base/log/file.h"
#include "base/log/line.h"
#include "base/wall_clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RING_SIZE = 1 << 20,
    /* Reserved for the dropped-lines notice, so that it fits even in a flood. */
    NOTICE_RESERVE = 256,
    ACCESS_LOG_CAPACITY = RING_SIZE / 4 * 3, /* leaves capacity for errors */
    /* The delay between batches, so that a busy loop seldom has to wake the writer. */
    BATCH_INTERVAL_MS = 2,
    CRASH_WRITE_TIMEOUT_MS = 1500, /* for the log to be writable, per line of a crash report */
    STALL_TIMEOUT_MS = 500,        /* with no progress, after which a flush gives up */
    FLUSH_TIMEOUT_MS = 5000,       /* for a whole flush, however steadily a slow reader reads */
};

typedef enum writer_state { WRITER_STOPPED, WRITER_RUNNING, WRITER_STOPPING } writer_state;

static ow_log_level min_level = OW_LOG_INFO;
static ow_log_format line_format = OW_LOG_TEXT;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* to change `queued` or `writer.state` */
static char ring[RING_SIZE];
static atomic_size_t queued, written; /* total bytes; the ring holds the difference */
static atomic_size_t ring_base;       /* what `queued` was when the ring was last found empty */
static atomic_size_t unreported_drop_count; /* lines, since the last notice */
static atomic_size_t total_drop_count;
static atomic_bool is_writing_crash_report; /* the writer pauses while it is set */

static struct {
    _Atomic writer_state state;
    sem_t wake; /* valid unless the writer is stopped */
    pthread_t thread;
    pid_t process;
    bool joinable;
    bool has_partial_line; /* a failed write left part of a line */
} writer;

static void count_drop(void) {
    unreported_drop_count++;
    total_drop_count++;
}

size_t ow_log_get_dropped_count(void) {
    return total_drop_count;
}

/* Returns the number of bytes written. The descriptor may be non-blocking, even if it is standard
 * error, which is shared with other processes. */
static size_t write_all(int fd, ow_str bytes) {
    size_t done = 0;
    while (done < bytes.len) {
        ssize_t count = write(fd, bytes.data + done, bytes.len - done);
        if (count > 0)
            done += (size_t)count;
        else if (count < 0 && errno == EAGAIN)
            (void)poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (count == 0 || errno != EINTR)
            break;
    }
    return done;
}

/* Polling first avoids both a long wait on a full pipe and SIGPIPE from a closed one. */
static bool write_if_ready(int fd, ow_str line, int timeout_ms) {
    struct pollfd target = {fd, POLLOUT, 0};
    return poll(&target, 1, timeout_ms) == 1 && target.revents == POLLOUT &&
           write_all(fd, line) == line.len;
}

static size_t get_ring_offset(size_t position) {
    return (position - ring_base) % RING_SIZE;
}

/* Under the lock. An empty ring restarts at offset 0, so only a backlog makes its pages
 * resident. */
static bool enqueue_line(ow_str line, size_t capacity) {
    size_t end = queued;
    if (end - written + line.len > capacity)
        return false;
    if (written == end)
        ring_base = end;
    size_t at = get_ring_offset(end), first = OW_MIN(line.len, RING_SIZE - at);
    memcpy(ring + at, line.data, first);
    memcpy(ring, line.data + first, line.len - first);

    /* The writer stores `written` and then loads `queued`. With the reverse order here, either it
     * sees this line or we see that it has caught up. */
    queued = end + line.len;
    if (written == end)
        sem_post(&writer.wake);
    return true;
}

static bool deliver_line(ow_str line, size_t capacity) {
    pthread_mutex_lock(&lock);
    bool direct = writer.state == WRITER_STOPPED;
    bool accepted = !direct && enqueue_line(line, capacity);
    pthread_mutex_unlock(&lock);
    if (!direct)
        return accepted;
    ow_log_file_reopen_if_rotated();
    return write_if_ready(ow_log_file_get_fd(), line, 0);
}

static bool emit_event(ow_log_event *event, size_t capacity) {
    event->time_ms = (uint64_t)ow_wall_clock_now_ms();
    ow_buf line = {0};
    ow_log_add_line(&line, line_format, event);
    bool delivered = !line.failed && deliver_line(ow_buf_as_str(&line), capacity);
    ow_buf_free(&line);
    return delivered;
}

static void report_dropped(void) {
    size_t count = unreported_drop_count ? atomic_exchange(&unreported_drop_count, 0) : 0;
    if (!count)
        return;
    ow_log_event notice = {.level = OW_LOG_WARN,
                           .message = "log lines were dropped",
                           .fields = &ow_field("count", count),
                           .count = 1};
    if (!emit_event(&notice, RING_SIZE))
        unreported_drop_count += count;
}

/* Writes as many whole lines as a pipe takes atomically, so that those of another process cannot
 * land inside one. Only a line longer than that goes in parts. */
static bool write_batch(void) {
    char batch[PIPE_BUF];
    size_t start = written, waiting = queued - start;
    size_t size = OW_MIN(waiting, sizeof batch);
    size_t at = get_ring_offset(start), first = OW_MIN(size, RING_SIZE - at);
    memcpy(batch, ring + at, first);
    memcpy(batch + first, ring, size - first);
    const char *last = memrchr(batch, '\n', size);
    if (last)
        size = (size_t)(last - batch) + 1;

    while (is_writing_crash_report)
        (void)poll(NULL, 0, 1);
    int fd = ow_log_file_get_fd();
    writer.has_partial_line = writer.has_partial_line && !write_all(fd, OW_STR("\n"));
    size_t sent = writer.has_partial_line ? 0 : write_all(fd, (ow_str){batch, size});
    writer.has_partial_line |= sent && sent < size && batch[sent - 1] != '\n';
    for (size_t i = sent; i < size; i++)
        if (batch[i] == '\n')
            count_drop();
    written = start + size;
    return sent == size;
}

static bool finish_if_stopping(void) {
    if (writer.state != WRITER_STOPPING)
        return false;
    pthread_mutex_lock(&lock);
    bool done = writer.state == WRITER_STOPPING && written == queued;
    if (done)
        writer.state = WRITER_STOPPED;
    pthread_mutex_unlock(&lock);
    return done;
}

static void *run_writer(void *unused) {
    do {
        sem_wait(&writer.wake);
        while (written != queued) {
            bool sent = false;
            ow_log_file_reopen_if_rotated();
            for (size_t end = queued; (ptrdiff_t)(end - written) > 0;)
                sent = write_batch();
            if (sent) /* on a failed descriptor, each notice would cause another */
                report_dropped();
        }
        if (writer.state == WRITER_RUNNING)
            (void)poll(NULL, 0, BATCH_INTERVAL_MS);
    } while (!finish_if_stopping());
    return unused;
}

/* For a program that calls exit. A child that it forked has the queue, but not the thread. */
static void stop_at_exit(void) {
    if (writer.process == getpid())
        ow_log_stop();
}

/* A thread inherits its mask, so this one never runs a handler, and gets EPIPE for SIGPIPE. */
static bool spawn_writer(void) {
    sigset_t all, previous;
    sigfillset(&all);
    if (!writer.process)
        (void)atexit(stop_at_exit);
    writer.process = getpid();
    sem_init(&writer.wake, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    writer.joinable = pthread_create(&writer.thread, NULL, run_writer, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return writer.joinable;
}

/* Other threads go on logging after a crash, so the queue may never be empty. */
static atomic_size_t queued_at_crash;

static bool is_flushed_to_crash(void) {
    return (ptrdiff_t)(written - queued_at_crash) >= 0;
}

static bool is_writer_stopped(void) {
    return writer.state == WRITER_STOPPED;
}

/* Polls, because no call that waits for another thread with a timeout is async-signal-safe. */
static bool await_writer(bool (*done)(void)) {
    size_t last_written = written;
    for (int total = 0, idle = 0; !done(); total++, idle++) {
        if (last_written != written) {
            last_written = written;
            idle = 0;
        }
        if (idle >= STALL_TIMEOUT_MS || total >= FLUSH_TIMEOUT_MS)
            return false;
        (void)poll(NULL, 0, 1);
    }
    return true;
}

void ow_log_configure(ow_log_level level, ow_log_format format) {
    min_level = level;
    line_format = format;
}

bool ow_log_start(void) {
    pthread_mutex_lock(&lock);
    bool running = writer.state != WRITER_STOPPED || spawn_writer();
    if (running)
        writer.state = WRITER_RUNNING;
    pthread_mutex_unlock(&lock);
    return running;
}

void ow_log_stop(void) {
    pthread_mutex_lock(&lock);
    bool running = writer.state == WRITER_RUNNING;
    if (running) {
        writer.state = WRITER_STOPPING;
        sem_post(&writer.wake);
    }
    pthread_mutex_unlock(&lock);
    if (!running)
        return;

    /* A detached writer keeps the queue open, so later callers do not stall either. */
    bool has_stopped = await_writer(is_writer_stopped);
    if (writer.joinable && has_stopped)
        pthread_join(writer.thread, NULL);
    else if (writer.joinable)
        pthread_detach(writer.thread);
    writer.joinable = false;
}

static void submit_event(ow_log_event *event, size_t capacity) {
    int saved_errno = errno;
    if (!emit_event(event, capacity))
        count_drop();
    else if (is_writer_stopped())
        report_dropped();
    errno = saved_errno;
}

void ow_log_write(ow_log_level level, uint64_t request_id, const char *message,
                  const ow_log_field *fields, size_t count) {
    if (level >= min_level)
        submit_event(
            &(ow_log_event){0, OW_MIN(level, OW_LOG_ERROR), request_id, message, fields, count},
            RING_SIZE - NOTICE_RESERVE);
}

void ow_log_write_access(uint64_t request_id, const ow_log_field *fields, size_t count) {
    submit_event(&(ow_log_event){0, OW_LOG_INFO, request_id, "request", fields, count},
                 ACCESS_LOG_CAPACITY);
}

void ow_log_flush_for_crash(void) {
    if (is_writer_stopped())
        return;
    int saved_errno = errno;
    sem_post(&writer.wake); /* the crash may have come between a line and its wake-up */
    queued_at_crash = queued;
    await_writer(is_flushed_to_crash);
    errno = saved_errno;
}

void ow_log_write_for_crash(uint64_t request_id, const char *message, const ow_log_field *fields,
                            size_t count) {
    static char buffer[16 * OW_LOG_TEXT_LIMIT]; /* two values, with every byte escaped */
    ow_buf line = OW_BUF_FROM_ARRAY(buffer);
    ow_log_event event = {
        (uint64_t)ow_wall_clock_now_ms(), OW_LOG_ERROR, request_id, message, fields, count};
    ow_log_add_line(&line, line_format, &event);
    int fd = ow_log_file_get_fd();
    is_writing_crash_report = true;
    if (!write_if_ready(fd, ow_buf_as_str(&line), CRASH_WRITE_TIMEOUT_MS) && fd != STDERR_FILENO)
        (void)write_if_ready(STDERR_FILENO, ow_buf_as_str(&line), 0);
    is_writing_crash_report = false;
}
