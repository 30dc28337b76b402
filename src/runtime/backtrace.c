/* Walks the stack with the platform ABI's unwinder, which does not allocate once it is set up. */
#include "runtime/backtrace.h"

#include <ucontext.h>
#include <unwind.h>

static _Unwind_Reason_Code stop_unwinding(struct _Unwind_Context *, void *) {
    return _URC_END_OF_STACK;
}

void ow_backtrace_prepare(void) {
    _Unwind_Backtrace(stop_unwinding, NULL); /* the unwinder initializes itself on first use */
}

uintptr_t ow_get_interrupted_pc(const void *context) {
    const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    return (uintptr_t)registers->gregs[REG_RIP];
#else
    return registers->pc;
#endif
}

/* The signal handler's own frames come first, and are skipped. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *self) {
    ow_backtrace *trace = self;
    int is_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (!address)
        return _URC_END_OF_STACK;
    if (!is_interrupted) /* a return address, which may belong to the next line or function */
        address--;
    if (trace->count || address == trace->frames[0])
        trace->frames[trace->count++] = address;
    return trace->count < OW_ARRAY_SIZE(trace->frames) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void ow_backtrace_capture(ow_backtrace *trace, const void *context) {
    trace->count = 0;
    trace->frames[0] = ow_get_interrupted_pc(context);
    /* The unwinder reads the instructions of a frame that has no unwind table, which would fault at
     * address 0. */
    if (trace->frames[0])
        _Unwind_Backtrace(add_frame, trace);
    trace->count = OW_MAX(trace->count, 1);
}
