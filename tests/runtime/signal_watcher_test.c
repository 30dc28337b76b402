/* Delivery of signals to a loop. */
#include "async/fixture.h"
#include "runtime/signal_watcher.h"

#include <signal.h>

static int watcher_call_count, handler_call_count;

static void on_watcher_signal(ow_signal_watcher *) {
    watcher_call_count++;
}

static void on_signal(int) {
    handler_call_count++;
}

TASK_TEST(each_signal_is_delivered_and_the_programs_handler_is_kept) {
    ow_signal_watcher watcher;
    (void)signal(SIGUSR2, on_signal);
    CHECK_INT(ow_signal_watcher_start(&watcher, ow_current.loop, SIGUSR2, on_watcher_signal), 0);
    (void)raise(SIGUSR2);
    (void)raise(SIGUSR2);
    for (int iteration = 0; iteration < 3; iteration++)
        CHECK_OK(ow_sleep(1));
    CHECK_INT(watcher_call_count, 2);
    CHECK_INT(handler_call_count, 2);

    ow_signal_watcher_restore(&watcher);
    CHECK(signal(SIGUSR2, SIG_DFL) == on_signal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_signal_is_delivered_and_the_programs_handler_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
