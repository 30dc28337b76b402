/* Execution contexts, each with its own stack, that can be suspended and resumed. Every switch is
 * reported to the sanitizers, which would otherwise treat it as stack corruption. */
#pragma once

#include "base/common.h"

#if OW_ASAN
#include <sanitizer/common_interface_defs.h>
#endif
#if OW_TSAN
#include <sanitizer/tsan_interface.h>
#endif

/* In context.S. `entry` must not return. */
void *ow_context_prepare(void *stack_top, void (*entry)(void *arg), void *arg);
void ow_context_swap(void **save, void *resume);

/* A zeroed context can represent the thread's own stack. */
typedef struct ow_context {
    void *stack_pointer;
#if OW_ASAN
    const void *bottom;
    size_t size;
    void *fake_stack;
#endif
#if OW_TSAN
    void *fiber;
#endif
} ow_context;

static inline void ow_context_init(ow_context *context, [[maybe_unused]] char *bottom, char *top,
                                   void (*entry)(void *), void *arg) {
    *context = (ow_context){.stack_pointer = ow_context_prepare(top, entry, arg)};
#if OW_ASAN
    context->bottom = bottom;
    context->size = (size_t)(top - bottom);
#endif
#if OW_TSAN
    context->fiber = __tsan_create_fiber(0);
#endif
}

static inline void ow_context_destroy([[maybe_unused]] ow_context *context) {
#if OW_TSAN
    __tsan_destroy_fiber(context->fiber);
#endif
}

/* An entry function must call this first. */
static inline void ow_context_finish_switch([[maybe_unused]] ow_context *current,
                                            [[maybe_unused]] ow_context *from) {
#if OW_ASAN
    __sanitizer_finish_switch_fiber(current->fake_stack, &from->bottom, &from->size);
#endif
}

/* Suspends `current` and resumes `target`. Only `target` may resume `current`. With `is_final`,
 * `current` is never resumed. */
static inline void ow_context_switch(ow_context *current, ow_context *target,
                                     [[maybe_unused]] bool is_final) {
#if OW_ASAN
    __sanitizer_start_switch_fiber(is_final ? NULL : &current->fake_stack, target->bottom,
                                   target->size);
#endif
#if OW_TSAN
    current->fiber = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(target->fiber, 0);
#endif
    ow_context_swap(&current->stack_pointer, target->stack_pointer);
    ow_context_finish_switch(current, target);
}
