/* Runs code in a child process: code that is meant to crash, or that changes process-wide state.
 */
#pragma once

typedef struct child_result {
    int exit_code;          /* 1 if a CHECK failed, and -1 after a signal */
    int signal;             /* 0 if it exited */
    char errors[16 * 1024]; /* the start of its standard error */
} child_result;

/* Returns when the child has ended. The result is valid until the next call. */
const child_result *run_forked(void (*body)(void));

/* Asserts that `body` returns, and that its checks hold. */
void assert_forked(void (*body)(void));
