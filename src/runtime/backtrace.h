/* Captures the addresses of a thread's frames. symbolizer.h resolves them. */
#pragma once

#include "base/log/line.h"

typedef struct ow_backtrace {
    size_t count;
    uintptr_t frames[48]; /* innermost first; each is an address inside its instruction */
    char text[OW_LOG_TEXT_LIMIT];
} ow_backtrace;

/* Call it before ow_backtrace_capture, outside any handler. Any thread, any number of times. */
void ow_backtrace_prepare(void);

/* In a signal handler, given its `context`: the frames of the code that it interrupted. */
void ow_backtrace_capture(ow_backtrace *trace, const void *context);

/* The program counter of a signal handler's `context`. */
uintptr_t ow_get_interrupted_pc(const void *context);
