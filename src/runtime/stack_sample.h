/* Samples another thread's stack, without changing what its system calls return. */
#pragma once

#include "runtime/backtrace.h"

#include <sys/types.h>
#include <time.h>

typedef struct ow_thread {
    pid_t id;
    clockid_t cpu_clock;
} ow_thread;

typedef struct ow_stack_sample {
    ow_backtrace trace;
    uint64_t request_id; /* 0 if it is not known */
} ow_stack_sample;

ow_thread ow_thread_self(void);
int64_t ow_thread_get_cpu_ms(ow_thread thread);

/* Whether `thread` is blocked in a system call, as opposed to running or waiting for a
 * processor. */
bool ow_thread_is_in_syscall(ow_thread thread);

/* Captures the stack of `thread`. A thread in a system call that a signal would interrupt gives
 * only that frame, and a thread that does not respond gives none. Blocks for up to about 500 ms.
 * One caller at a time. */
void ow_thread_sample_stack(ow_thread thread, ow_stack_sample *sample);
