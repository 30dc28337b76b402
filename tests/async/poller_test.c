/* The poller, on pipes. */
#include "async/poller.h"
#include "base/check.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    ow_watch watch;
    int peer_fd, event_count;
    unsigned events;
} pipe_watch;

static ow_poller poller;

static void record_events(ow_watch *watch, unsigned events) {
    ((pipe_watch *)watch)->event_count++;
    ((pipe_watch *)watch)->events = events;
}

static pipe_watch *watch_pipe(unsigned events, ow_watch_callback *on_ready) {
    int fds[2];
    pipe_watch *self = calloc(1, sizeof *self);
    assert_int_equal(pipe(fds), 0);
    self->peer_fd = fds[events == OW_READABLE];
    assert_true(
        ow_watch_start(&poller, &self->watch, fds[events != OW_READABLE], events, on_ready));
    return self;
}

static void free_watch(pipe_watch *self) {
    ow_watch_stop(&poller, &self->watch);
    close(self->watch.fd);
    if (self->peer_fd >= 0)
        close(self->peer_fd);
    free(self);
}

static void close_peer(pipe_watch *self) {
    close(self->peer_fd);
    self->peer_fd = -1;
}

/* Whether epoll_wait would return immediately. */
static bool has_pending_events(void) {
    return epoll_wait(poller.fd, &(struct epoll_event){0}, 1, 0) > 0;
}

static void a_hang_up_with_no_interest_neither_spins_nor_is_lost(void **) {
    assert_true(ow_poller_open(&poller));
    pipe_watch *reader = watch_pipe(OW_READABLE, record_events);
    ow_watch_set_interest(&poller, &reader->watch, 0);
    close_peer(reader);
    ow_poller_poll(&poller, 0);
    ow_poller_poll(&poller, 0);
    assert_int_equal(reader->event_count, 0);
    assert_false(has_pending_events());

    ow_watch_set_interest(&poller, &reader->watch, OW_READABLE);
    ow_poller_poll(&poller, 0);
    ow_poller_poll(&poller, 0);
    assert_int_equal(reader->event_count, 2);
    assert_int_equal(reader->events, OW_READABLE);
    free_watch(reader);
    ow_poller_close(&poller);
}

static void an_error_is_reported_with_the_requested_events(void **) {
    assert_true(ow_poller_open(&poller));
    pipe_watch *writer = watch_pipe(OW_WRITABLE, record_events);
    close_peer(writer);
    ow_poller_poll(&poller, 0);
    assert_int_equal(writer->events, OW_WRITABLE | OW_POLL_ERROR);
    free_watch(writer);
    ow_poller_close(&poller);
}

static pipe_watch *batch_watches[2];
static int callback_count;

static void free_both_watches(ow_watch *, unsigned) {
    callback_count++;
    free_watch(batch_watches[0]);
    free_watch(batch_watches[1]);
}

static void a_watch_that_is_stopped_within_a_batch_receives_no_event(void **) {
    assert_true(ow_poller_open(&poller));
    batch_watches[0] = watch_pipe(OW_WRITABLE, free_both_watches);
    batch_watches[1] = watch_pipe(OW_WRITABLE, free_both_watches);
    ow_poller_poll(&poller, 0);
    assert_int_equal(callback_count, 1);
    ow_poller_close(&poller);
}

static void a_stopped_watch_is_unregistered_while_its_file_is_open_elsewhere(void **) {
    assert_true(ow_poller_open(&poller));
    pipe_watch *writer = watch_pipe(OW_WRITABLE, record_events);
    int copy = dup(writer->watch.fd);
    assert_true(has_pending_events());
    free_watch(writer);
    assert_false(has_pending_events());
    close(copy);
    ow_poller_close(&poller);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hang_up_with_no_interest_neither_spins_nor_is_lost),
        cmocka_unit_test(an_error_is_reported_with_the_requested_events),
        cmocka_unit_test(a_watch_that_is_stopped_within_a_batch_receives_no_event),
        cmocka_unit_test(a_stopped_watch_is_unregistered_while_its_file_is_open_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
