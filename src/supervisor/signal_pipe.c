/* The signal pipe. Each signal is one byte: its number. */
#include "supervisor/signal_pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

static _Atomic int write_fd = -1;

static void on_signal(int number) {
    int saved_errno = errno;
    uint8_t byte = (uint8_t)number;
    /* It fails only if the pipe is full, and a handler must not wait for the reader. */
    [[maybe_unused]] ssize_t written = write(write_fd, &byte, sizeof byte);
    errno = saved_errno;
}

int ow_signal_pipe_open(const int *signal_numbers, size_t count) {
    int fds[2];
    if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) != 0)
        return -1;
    write_fd = fds[1];
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask); /* a nested handler would reorder the signals */
    for (size_t i = 0; i < count; i++)
        (void)sigaction(signal_numbers[i], &action, NULL);
    return fds[0];
}

int ow_signal_pipe_read(int fd) {
    uint8_t byte = 0;
    return read(fd, &byte, sizeof byte) > 0 ? byte : 0;
}
